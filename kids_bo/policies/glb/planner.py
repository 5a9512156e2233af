"""The most that each arm may be worth, over a convex confidence set.

A barrier method climbs for all runs and arms at once. Each arm carries a point of the set, which
bounds its value from below. The set's tangent there bounds it from above, and the arm retires when
the two have met.

| Symbol | Shape | Meaning |
|---|---|---|
| `j` | | The most arms that any run still has open |
| `units` | `runs x j x d` | The arms, at length 1 |
| `theta` | `runs x j x d` | Their points |
| `own`, `ball` | `runs x j x 1` | The slacks of the loss and of the norm |
| `weight` | `runs x j x 1` | A point seeks the largest `weight * unit @ θ + log(own * ball)` |
"""

from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.policies.glb.loss import Loss, solved, steadied

PRECISION, PASSES = 5e-4, 100
# An arm is beaten once its bound lies this far below the value of another.
BEATEN = 1e-6
# The weight grows by this factor whenever Newton's squared decrement is below the second number.
GROWTH, CENTRED = 10, 0.5
HALVINGS = 30


class Sublevel(NamedTuple):
    """For each row, the `θ` with `‖θ‖ <= bound` and `loss(θ) <= level`."""

    loss: Loss
    level: Tensor  # rows
    bound: float

    def slacks(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        """Return the slacks of both limits, `... x d -> ... x 1`."""
        ball = (self.bound**2 - theta.square().sum(dim=-1, keepdim=True)) / 2
        return (self.level - self.loss(theta)).unsqueeze(-1), ball

    def select(self, rows: Tensor) -> "Sublevel":
        return Sublevel(self.loss.select(rows), self.level.index_select(0, rows), self.bound)


class Climbers(NamedTuple):
    """Every field begins with `runs x j`."""

    places: Tensor  # Among the `runs * k` arms.
    units: Tensor
    theta: Tensor
    weight: Tensor
    own: Tensor
    ball: Tensor


def optimistic_values(region: Sublevel, inside: Tensor, arms: Tensor, only_best: bool) -> Tensor:
    """Return `runs x k` upper bounds on the largest `arm @ θ`.

    Args:
        region: One set for each run.
        inside: `runs x d` points of the sets, with some slack in the loss.
        arms: `runs x k x d`.
        only_best: Whether to retire an arm as soon as another is sure to be better.
    """
    region = Sublevel(region.loss.widened(), region.level.unsqueeze(-1), region.bound)
    lengths = arms.norm(dim=-1).clamp_min(1e-300)
    now = _at_start(region, inside, arms / lengths.unsqueeze(-1))
    upper = region.bound * lengths
    # An arm whose own direction reaches the ball's surface inside the set is done.
    reached = region.slacks(region.bound * now.units)[0].squeeze(-1) >= 0
    lower = torch.where(reached, upper, -upper)
    for _ in range(PASSES):
        gradient, length = region.loss.gradient(now.theta), lengths.take(now.places)
        value = length * _dot(now.units, now.theta).squeeze(-1)
        bound = length * _under_tangent(now.units, now.theta, gradient, now.own, region.bound)
        below, above = lower.take(now.places).maximum(value), upper.take(now.places).fmin(bound)
        lower.put_(now.places, below)
        upper.put_(now.places, above)
        is_open = above - below > PRECISION
        if only_best:
            leaders = lower.amax(dim=-1).take(now.places[:, :1] // arms.shape[1])
            is_open &= above >= leaders - BEATEN
        if not is_open.any():
            break
        runs, kept = _open_first(is_open)
        region, now = region.select(runs), Climbers._make(_kept(each, kept) for each in now)
        now = _stepped(region, now, _kept(gradient, kept), _kept(is_open, kept))
    return upper


def _at_start(region: Sublevel, inside: Tensor, units: Tensor) -> Climbers:
    runs, k, _ = units.shape
    theta = _interior(region, inside.unsqueeze(1))
    own, ball = (slack.expand(runs, k, 1) for slack in region.slacks(theta))
    places = torch.arange(runs * k, device=units.device).view(runs, k)
    return Climbers(places, units, theta.expand_as(units), torch.ones_like(own), own, ball)


def _open_first(is_open: Tensor) -> tuple[Tensor, Tensor]:
    """Return the runs with an open arm, and flat indices of `j` arms of each: all that are open."""
    counts = is_open.sum(dim=-1)
    runs = counts.nonzero()[:, 0]
    columns = is_open[runs].byte().topk(int(counts.max()), sorted=False).indices
    return runs, is_open.shape[-1] * runs.unsqueeze(-1) + columns


def _kept(field: Tensor, indices: Tensor) -> Tensor:
    return field.flatten(0, 1).index_select(0, indices.flatten()).unflatten(0, indices.shape)


def _stepped(region: Sublevel, now: Climbers, gradient: Tensor, is_open: Tensor) -> Climbers:
    """Move the open arms' points by one damped Newton step."""
    pushes = gradient / now.own, now.theta / now.ball
    push = pushes[0] + pushes[1]
    # The solves cost most, so the retired arms are left out of them.
    active = is_open.flatten().nonzero()[:, 0]
    curvature = _kept(region.loss.hessian(now.theta), active).div_(_kept(now.own, active)[:, None])
    curvature.diagonal(dim1=-2, dim2=-1).add_(1 / _kept(now.ball, active))
    for each in (_kept(each, active) for each in pushes):
        curvature.addcmul_(each.unsqueeze(-1), each.unsqueeze(-2))
    sides = torch.stack([now.units, push], dim=-1)
    solutions = solved(steadied(curvature), _kept(sides, active))
    sides.flatten(0, 1).index_copy_(0, active, solutions)
    along, back = sides.unbind(-1)

    is_centred = _dot(now.weight * now.units - push, now.weight * along - back) < CENTRED
    is_open = is_open.unsqueeze(-1)
    weight = torch.where(is_centred & is_open, GROWTH * now.weight, now.weight)
    pull, step = weight * now.units, is_open * (weight * along - back).nan_to_num(0, 0, 0)
    rise = _dot(pull - push, step).relu()
    theta, own, ball = _climb(region, now.theta, now.own * now.ball, pull, step, rise)
    return now._replace(theta=theta, weight=weight, own=own, ball=ball)


def _interior(region: Sublevel, theta: Tensor) -> Tensor:
    """Move toward 0, for at most half of the loss's slack. Convexity says how far that is."""
    slack, at_zero = region.slacks(theta)[0], region.slacks(0 * theta)[0]
    return theta * (1 - (slack / 2 / (slack - at_zero).clamp_min(1e-300)).clamp(1e-12, 0.1))


def _under_tangent(
    units: Tensor, theta: Tensor, gradient: Tensor, slack: Tensor, bound: float
) -> Tensor:
    """Return the largest `units @ x` on the part of the ball below the loss's tangent."""
    size = _dot(gradient, gradient).sqrt().clamp_min(1e-300)
    cosine = _dot(units, gradient) / size
    height = ((slack + _dot(gradient, theta)) / size).clamp(-bound, bound)
    rim = height * cosine + ((bound**2 - height.square()) * (1 - cosine.square())).relu().sqrt()
    return torch.where(bound * cosine > height, rim, bound).squeeze(-1)


def _climb(
    region: Sublevel, theta: Tensor, room: Tensor, pull: Tensor, step: Tensor, rise: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Halve each step until it raises `pull @ θ + log(room)` enough. Return the slacks too."""
    gain, size = _dot(pull, step) - rise / 4, (2 / rise.sqrt()).clamp_max(1)
    for halving in range(HALVINGS + 1):
        own, ball = region.slacks(trial := theta.addcmul(size, step))
        good = (ball > 0) & (size * gain + (own * ball / room).log() >= -1e-9)
        if good.all():
            break
        size = torch.where(good, size, size * (0.5 if halving < HALVINGS - 1 else 0))
    return trial, own, ball


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(dim=-1, keepdim=True)
