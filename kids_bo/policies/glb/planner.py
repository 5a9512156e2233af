"""The most that each arm may be worth, over a convex confidence set."""

from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.policies.glb.loss import Loss, solved, steadied

PRECISION, PASSES = 5e-4, 100


class Sublevel(NamedTuple):
    """For each row, the `θ` with `‖θ‖ <= bound` and `loss(θ) <= level`."""

    loss: Loss
    level: Tensor  # rows
    bound: float

    def slacks(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        """Return the `rows x 1` slacks of both limits."""
        ball = (self.bound**2 - theta.square().sum(dim=-1, keepdim=True)) / 2
        return (self.level - self.loss(theta)).unsqueeze(-1), ball

    def select(self, rows: Tensor) -> "Sublevel":
        return Sublevel(self.loss.select(rows), self.level.index_select(0, rows), self.bound)


def optimistic_values(region: Sublevel, inside: Tensor, arms: Tensor, only_best: bool) -> Tensor:
    """Bound the largest `arm @ θ` from above, by a barrier method for all runs and arms at once.

    Each pair of a run and an arm carries a point of the set, which bounds its value from below. The
    set's tangent there bounds it from above, and the pair retires when the two have met.

    Args:
        region: One set for each run.
        inside: `runs x d` points of the sets, with some slack in the loss.
        arms: `runs x k x d`.
        only_best: Whether to retire an arm as soon as another is sure to be better.

    Returns:
        `runs x k` bounds.
    """
    (runs, k, _), lengths = arms.shape, arms.norm(dim=-1).flatten()
    pairs = torch.arange(runs * k, device=arms.device)
    region = region._replace(loss=region.loss.compact())
    theta = _interior(region, inside).repeat_interleave(k, dim=0)
    region, lengths = region.select(pairs // k), lengths.clamp_min(1e-300)
    units = arms.flatten(0, 1) / lengths.unsqueeze(-1)
    upper = region.bound * lengths
    # An arm whose own direction reaches the ball's surface inside the set is done.
    reached = region.slacks(region.bound * units)[0].squeeze(-1) >= 0
    lower, weight = torch.where(reached, upper, -upper), torch.ones_like(theta[:, :1])
    own, ball = region.slacks(theta)
    for _ in range(PASSES):
        gradient, hessian = region.loss.derivatives(theta)
        length = lengths[pairs]
        below = lower[pairs].maximum(length * (units * theta).sum(dim=-1))
        above = upper[pairs].fmin(
            length * _under_tangent(units, theta, gradient, own, region.bound)
        )
        lower[pairs], upper[pairs] = below, above
        open_ = above - below > PRECISION
        if only_best:
            open_ &= above >= lower.view(runs, k).amax(dim=-1)[pairs // k] - 1e-6
        if not len(rows := open_.nonzero()[:, 0]):
            break
        state = pairs, units, theta, weight, own, ball, gradient, hessian
        pairs, units, theta, weight, own, ball, gradient, hessian = (
            each.index_select(0, rows) for each in state
        )
        region, pushes = region.select(rows), (gradient / own, theta / ball)
        curvature = hessian / own.unsqueeze(-1)
        curvature.diagonal(dim1=-2, dim2=-1).add_(1 / ball)
        for push in pushes:
            curvature.addcmul_(push.unsqueeze(-1), push.unsqueeze(-2))
        push = pushes[0] + pushes[1]
        along, back = solved(steadied(curvature), torch.stack([units, push], dim=-1)).unbind(-1)
        # The barrier weakens only once its present optimum is near.
        near = _dot(weight * units - push, weight * along - back) < 0.5
        weight = torch.where(near, 10 * weight, weight)
        step = (weight * along - back).nan_to_num(0, 0, 0)
        rise = _dot(weight * units - push, step).relu()
        theta, own, ball = _climb(region, theta, own * ball, weight * units, step, rise)
    return upper.view(runs, k)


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
    for halving in range(31):
        own, ball = region.slacks(trial := theta.addcmul(size, step))
        good = (ball > 0) & (size * gain + (own * ball / room).log() >= -1e-9)
        if good.all():
            break
        size = torch.where(good, size, size * (0.5 if halving < 29 else 0))
    return trial, own, ball


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(dim=-1, keepdim=True)
