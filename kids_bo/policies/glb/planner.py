"""The most that each arm may be worth, over a convex confidence set.

A barrier method climbs for all runs and arms at once. Each arm carries a point of the set, which
bounds its value from below. The set's tangent there bounds it from above, and the arm retires when
the two have met.

| Symbol | Shape | Meaning |
|---|---|---|
| `j` | | The most arms that any run still has open |
| `units` | `runs x j x d` | The arms, at length 1 |
| `theta` | `runs x j x d` | Their points |
| `loss_slack` | `runs x j x 1` | How far a point's loss is below the set's level |
| `ball_slack` | `runs x j x 1` | `(bound² - ‖θ‖²) / 2` |
| barrier | | `-log(loss_slack) - log(ball_slack)` |
| `weight` | `runs x j x 1` | A point seeks the largest `weight * unit @ θ - barrier` |
| `pull`, `push` | `runs x j x d` | The gradients of `weight * unit @ θ` and of the barrier |
"""

from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.policies.glb.loss import Loss, solved, steadied

# An arm retires once its two bounds are this close.
PRECISION = 5e-4
MAX_PASSES = 100
# An arm is beaten once its bound lies this far below the value of another.
BEATEN = 1e-6
# A point is near the best for its weight once Newton's squared decrement is below this.
CENTRED = 0.5
# Its weight then grows by this factor.
GROWTH = 10
# A step that still fails after this many tries is not taken.
MAX_TRIES = 30


class Sublevel(NamedTuple):
    """For each row, the `θ` with `‖θ‖ <= bound` and `loss(θ) <= level`."""

    loss: Loss
    level: Tensor  # rows
    bound: float

    def slacks(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        """Return the slacks of the loss and of the ball, `... x d -> ... x 1`."""
        ball = (self.bound**2 - theta.square().sum(dim=-1, keepdim=True)) / 2
        return (self.level - self.loss(theta)).unsqueeze(-1), ball

    def select(self, rows: Tensor) -> "Sublevel":
        return Sublevel(self.loss.select(rows), self.level.index_select(0, rows), self.bound)


class Climbers(NamedTuple):
    """The arms that still climb, and their points. Every field begins with `runs x j`."""

    places: Tensor  # Among the `runs * k` arms.
    units: Tensor
    theta: Tensor
    weight: Tensor
    loss_slack: Tensor
    ball_slack: Tensor


class Brackets:
    """The `runs x k` lower and upper bounds on the arms' values, as far as they are known."""

    def __init__(self, region: Sublevel, units: Tensor, lengths: Tensor) -> None:
        self._lengths, self._bound = lengths, region.bound
        self.upper = region.bound * lengths
        # An arm whose own direction reaches the ball's surface inside the set is done.
        loss_slack, _ = region.slacks(region.bound * units)
        self.lower = torch.where(loss_slack.squeeze(-1) >= 0, self.upper, -self.upper)

    def narrow(self, now: Climbers, gradient: Tensor, only_best: bool) -> Tensor:
        """Take in what the points and their tangents prove, and return which arms stay open."""
        lengths = self._lengths.take(now.places)
        reached = lengths * _dot(now.units, now.theta).squeeze(-1)
        possible = lengths * _under_tangent(now, gradient, self._bound)
        lower = self.lower.take(now.places).maximum(reached)
        upper = self.upper.take(now.places).fmin(possible)
        self.lower.put_(now.places, lower)
        self.upper.put_(now.places, upper)
        is_open = upper - lower > PRECISION
        if only_best:
            runs = now.places[:, :1] // self.lower.shape[-1]
            is_open &= upper >= self.lower.amax(dim=-1).take(runs) - BEATEN
        return is_open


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
    brackets = Brackets(region, now.units, lengths)
    for _ in range(MAX_PASSES):
        gradient = region.loss.gradient(now.theta)
        is_open = brackets.narrow(now, gradient, only_best)
        if not is_open.any():
            break
        runs, kept = _open_first(is_open)
        region = region.select(runs)
        now = Climbers._make(_kept(field, kept) for field in now)
        now = _stepped(region, now, _kept(gradient, kept), _kept(is_open, kept))
    return brackets.upper


def _at_start(region: Sublevel, inside: Tensor, units: Tensor) -> Climbers:
    runs, k, _ = units.shape
    theta = _interior(region, inside.unsqueeze(1))
    loss_slack, ball_slack = (slack.expand(runs, k, 1) for slack in region.slacks(theta))
    places = torch.arange(runs * k, device=units.device).view(runs, k)
    weight = torch.ones_like(loss_slack)
    return Climbers(places, units, theta.expand_as(units), weight, loss_slack, ball_slack)


def _interior(region: Sublevel, theta: Tensor) -> Tensor:
    """Move points off the ball's surface, toward 0, for at most half of the loss's slack."""
    slack, _ = region.slacks(theta)
    slack_at_zero, _ = region.slacks(0 * theta)
    # The loss is convex, so a share of the way costs at most that share of the difference.
    share = slack / 2 / (slack - slack_at_zero).clamp_min(1e-300)
    return theta * (1 - share.clamp(1e-12, 0.1))


def _open_first(is_open: Tensor) -> tuple[Tensor, Tensor]:
    """Return the runs with an open arm, and flat indices of `j` arms of each: all that are open."""
    counts = is_open.sum(dim=-1)
    runs = counts.nonzero()[:, 0]
    columns = is_open[runs].byte().topk(int(counts.max()), sorted=False).indices
    return runs, is_open.shape[-1] * runs.unsqueeze(-1) + columns


def _kept(field: Tensor, indices: Tensor) -> Tensor:
    """Return the entries of a `runs x j x ...` field at flat indices of any shape."""
    return field.flatten(0, 1).index_select(0, indices.flatten()).unflatten(0, indices.shape)


def _stepped(region: Sublevel, now: Climbers, gradient: Tensor, is_open: Tensor) -> Climbers:
    """Move the open arms' points by one damped Newton step."""
    loss_push, ball_push = gradient / now.loss_slack, now.theta / now.ball_slack
    push = loss_push + ball_push
    # Newton's step is `weight * along - back` for any weight, so one solve serves old and new.
    sides = torch.stack([now.units, push], dim=-1)
    # The solves cost most, so the retired arms are left out of them.
    active = is_open.flatten().nonzero()[:, 0]
    hessian = _barrier_hessian(region, now, (loss_push, ball_push), active)
    solutions = solved(steadied(hessian), _kept(sides, active))
    sides.flatten(0, 1).index_copy_(0, active, solutions)
    along, back = sides.unbind(-1)

    decrement = _dot(now.weight * now.units - push, now.weight * along - back)
    is_open = is_open.unsqueeze(-1)
    weight = torch.where((decrement < CENTRED) & is_open, GROWTH * now.weight, now.weight)
    step = is_open * (weight * along - back).nan_to_num(0, 0, 0)
    return _climbed(region, now._replace(weight=weight), push, step)


def _barrier_hessian(
    region: Sublevel, now: Climbers, pushes: tuple[Tensor, Tensor], active: Tensor
) -> Tensor:
    """Return the `n x d x d` Hessians at `n` flat indices, given both parts of the gradient."""
    hessian = _kept(region.loss.hessian(now.theta), active)
    hessian.div_(_kept(now.loss_slack, active)[:, None])
    hessian.diagonal(dim1=-2, dim2=-1).add_(1 / _kept(now.ball_slack, active))
    for push in pushes:
        part = _kept(push, active)
        hessian.addcmul_(part.unsqueeze(-1), part.unsqueeze(-2))
    return hessian


def _climbed(region: Sublevel, now: Climbers, push: Tensor, step: Tensor) -> Climbers:
    """Halve each step until it stays in the set and gains a quarter of what its slope promises."""
    pull = now.weight * now.units
    slope = _dot(pull - push, step).relu()
    spare_rise = _dot(pull, step) - slope / 4
    room = now.loss_slack * now.ball_slack
    # The first try has a length of at most 2, in the norm of the barrier's Hessian.
    size = (2 / slope.sqrt()).clamp_max(1)
    for tries in range(1, MAX_TRIES + 2):
        theta = now.theta.addcmul(size, step)
        loss_slack, ball_slack = region.slacks(theta)
        barrier_fall = (loss_slack * ball_slack / room).log()
        good = (ball_slack > 0) & (size * spare_rise + barrier_fall >= -1e-9)
        if good.all():
            break
        size = torch.where(good, size, size * (0.5 if tries < MAX_TRIES else 0))
    return now._replace(theta=theta, loss_slack=loss_slack, ball_slack=ball_slack)


def _under_tangent(now: Climbers, gradient: Tensor, bound: float) -> Tensor:
    """Return the largest `unit @ x` on the part of the ball below the loss's tangent.

    That part ends at a plane across the gradient, at some height above the ball's centre. If the
    arm's best point of the ball lies beyond the plane, its best point of the part is on the rim.
    """
    size = _dot(gradient, gradient).sqrt().clamp_min(1e-300)
    cosine = _dot(now.units, gradient) / size
    height = ((now.loss_slack + _dot(gradient, now.theta)) / size).clamp(-bound, bound)
    sideways = ((bound**2 - height.square()) * (1 - cosine.square())).relu().sqrt()
    on_rim = height * cosine + sideways
    return torch.where(bound * cosine > height, on_rim, bound).squeeze(-1)


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(dim=-1, keepdim=True)
