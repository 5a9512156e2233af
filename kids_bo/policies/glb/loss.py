"""The negative log-likelihood, and its minimizer on a convex set.

| Symbol | Shape | Meaning |
|---|---|---|
| `rows` | | The number of losses in a batch, usually one for each run |
| `arms` | `[rows x] n x d` | The arms that a loss lists, whether or not they were played |
| `counts`, `sums` | `rows x n` | Each arm's discounted number of readings, and their sum |
| `fall` | `rows` | How much a step would lower the loss if that were linear |
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.games import Link

# From `rows x d` points and `rows x d x d` metrics to the nearest points of a set.
Projection = Callable[[Tensor, Tensor], Tensor]
# Under discounting, a reading of less weight is dropped.
FORGOTTEN = 1e-6
MAX_NEWTON_STEPS = 100
MAX_HALVINGS = 40
# Once the fall is below this, one more full step ends within rounding of the minimum.
LAST_FALL = 1e-5
# A step must lower the loss by this share of its fall (Armijo's rule).
SUFFICIENT_SHARE = 1e-4


class Loss(NamedTuple):
    """A batch of losses `Σ counts cumulant(z) - sums z + ridge ‖θ‖² / 2`, for `z = arms @ θ`."""

    link: Link
    arms: Tensor
    counts: Tensor
    sums: Tensor
    ridge: float

    def __call__(self, theta: Tensor) -> Tensor:
        """`rows x d -> rows`"""
        z = projections(self.arms, theta)
        total = (self.counts * self.link.cumulant(z)).addcmul_(self.sums, z, value=-1).sum(dim=-1)
        return total + self.ridge / 2 * theta.square().sum(dim=-1) if self.ridge else total

    def gradient(self, theta: Tensor) -> Tensor:
        """`rows x d -> rows x d`"""
        residuals = self.counts * self.link.mean(projections(self.arms, theta)) - self.sums
        return projections(self.arms.mT, residuals).add_(theta, alpha=self.ridge)

    def hessian(self, theta: Tensor) -> Tensor:
        """`rows x d -> rows x d x d`"""
        return self.design(self.counts * self.link.slope(projections(self.arms, theta)), self.ridge)

    def derivatives(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        return self.gradient(theta), self.hessian(theta)

    def design(self, weights: Tensor, ridge: float) -> Tensor:
        """Return `Σ weights a aᵀ + ridge I`, for `rows x n` weights."""
        arms, d = self.arms, self.arms.shape[-1]
        if arms.ndim == weights.ndim:
            outer_products = (arms.unsqueeze(-1) * arms.unsqueeze(-2)).flatten(-2)
            result = (weights @ outer_products).unflatten(-1, (d, d))
        else:
            result = arms.mT @ (weights.unsqueeze(-1) * arms)
        result.diagonal(dim1=-2, dim2=-1).add_(ridge)
        return result

    def select(self, rows: Tensor) -> "Loss":
        arms = self.arms if self.arms.ndim == 2 else self.arms.index_select(0, rows)
        counts, sums = (each.index_select(0, rows) for each in (self.counts, self.sums))
        return self._replace(arms=arms, counts=counts, sums=sums)

    def discounted(self, factor: float, fixed: int) -> "Loss":
        """Lower all weights. Rows after the first `fixed` ones are dropped once forgotten."""
        loss = self._replace(counts=factor * self.counts, sums=factor * self.sums)
        kept = loss.counts.amax(dim=0) > FORGOTTEN
        kept[:fixed] = True
        if kept.all():
            return loss
        arms, counts, sums = loss.arms[..., kept, :], loss.counts[:, kept], loss.sums[:, kept]
        return loss._replace(arms=arms, counts=counts, sums=sums)

    def widened(self) -> "Loss":
        """Return the same losses for `rows x j x d` points. Each row lists the arms it played."""
        most = int(self.counts.count_nonzero(dim=-1).max())
        counts, played = self.counts.topk(most, sorted=False)
        arms = self.arms.expand(len(counts), -1, -1).take_along_dim(played.unsqueeze(-1), dim=1)
        sums = self.sums.gather(-1, played)
        return self._replace(arms=arms, counts=counts.unsqueeze(1), sums=sums.unsqueeze(1))

    def counted(self, places: Tensor, rewards: Tensor, weights: Tensor) -> "Loss":
        """Add one weighted reward for each row, at an arm that is already listed."""
        places, weights = places.unsqueeze(-1), weights.unsqueeze(-1)
        return self._replace(
            counts=self.counts.scatter_add(-1, places, weights),
            sums=self.sums.scatter_add(-1, places, weights * rewards.unsqueeze(-1)),
        )

    def extended(self, arms: Tensor) -> "Loss":
        """List one more of the `rows x d` arms for each row."""
        listed, zeros = self.arms.expand(len(arms), -1, -1), torch.zeros_like(arms[:, :1])
        counts, sums = (torch.cat([each, zeros], dim=-1) for each in (self.counts, self.sums))
        return self._replace(
            arms=torch.cat([listed, arms.unsqueeze(-2)], 1), counts=counts, sums=sums
        )


class Anchored(NamedTuple):
    """A loss plus `‖θ - anchor‖² / 2`, in the norms of `rows x d x d` matrices."""

    loss: Loss
    anchor: Tensor
    stiffness: Tensor

    def __call__(self, theta: Tensor) -> Tensor:
        offset = theta - self.anchor
        return self.loss(theta) + (projections(self.stiffness, offset) * offset).sum(dim=-1) / 2

    def derivatives(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        gradient, hessian = self.loss.derivatives(theta)
        return gradient + projections(self.stiffness, theta - self.anchor), hessian + self.stiffness


def minimizer(loss: Loss | Anchored, theta: Tensor, project: Projection) -> Tensor:
    """Take damped Newton steps from `rows x d` points of the set."""
    value = loss(theta)
    for _ in range(MAX_NEWTON_STEPS):
        gradient, hessian = loss.derivatives(theta)
        hessian = steadied(hessian)
        step = project(theta - solved(hessian, gradient), hessian) - theta
        fall = -(gradient * step).sum(dim=-1)
        rounding = 1e-13 * value.abs()
        # The comparisons are negated so that NaN counts as converged, and as too long a step.
        converged = ~(fall > LAST_FALL + rounding)
        if converged.all():
            return theta + step.nan_to_num(0)
        for _ in range(MAX_HALVINGS):
            trial = loss(theta + step)
            too_long = ~(trial <= value - SUFFICIENT_SHARE * fall + rounding) & ~converged
            if not too_long.any():
                break
            divisor = 1 + too_long
            step, fall = step / divisor.unsqueeze(-1), fall / divisor
        theta, value = theta + step.nan_to_num(0), trial
    return theta


def projections(arms: Tensor, theta: Tensor) -> Tensor:
    """Return `arms @ θ` for each row.

    The shapes are `[rows x] n x d, rows x d -> rows x n`, or with `j` parameters in each row,
    `rows x n x d, rows x j x d -> rows x j x n`.
    """
    if arms.ndim == theta.ndim:
        return theta @ arms.mT
    return theta.unsqueeze(-2).bmm(arms.mT).squeeze(-2)


def variances(arms: Tensor, precision: Tensor) -> Tensor:
    """Return the `rows x k` squared lengths of `[rows x] k x d` arms, under inverse matrices."""
    return ((arms @ inverse(precision)) * arms).sum(dim=-1).relu()


def inverse(matrices: Tensor) -> Tensor:
    return torch.linalg.inv_ex(steadied(matrices)).inverse


def solved(matrices: Tensor, vectors: Tensor) -> Tensor:
    return torch.linalg.solve_ex(matrices, vectors).result


def steadied(matrices: Tensor) -> Tensor:
    """Add what rounding may have taken from the least eigenvalue."""
    result = matrices.clone()
    diagonal = result.diagonal(dim1=-2, dim2=-1)
    diagonal.add_(diagonal.amax(dim=-1, keepdim=True), alpha=1e-14)
    return result
