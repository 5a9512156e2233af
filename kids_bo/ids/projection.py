"""Nearest points of polyhedra and balls, for whole batches at once.

| Symbol | Shape | Meaning |
|---|---|---|
| `n`, `d`, `j` | | The numbers of points, of dimensions and of a polyhedron's limits |
| `weights` | `n x j` | The limits' Lagrange multipliers `λ` |
| `active` | `n x j` | The limits that are held as equalities. The others have `λ = 0`. |
| `metric` | `n x d x d` | The squared length of a move `x` is `xᵀ metric x` |
"""

import torch
from torch import Tensor

# A limit counts as met if it is exceeded by less than this share of the largest excess.
LIMIT_TOLERANCE = 1e-9
# A point counts as on the ball if it is outside by less than this share of the radius.
RADIUS_TOLERANCE = 1e-10
MAX_NEWTON_STEPS = 50


def multipliers(
    gram: Tensor, excess: Tensor, start: Tensor | None = None, passes: int = 0
) -> Tensor:
    """Minimize `λᵀ gram λ / 2 - λᵀ excess` over `λ >= 0`, by Lawson and Hanson's active sets.

    This is the dual of a projection. If a point exceeds the limits of `A x <= b` by `excess`, and
    `gram` is `A C Aᵀ`, then the move `-C Aᵀ λ` is the shortest that mends it, in the norm of `C⁻¹`.

    Args:
        gram: `... x j x j`.
        excess: `... x j`.
        start: `... x j` multipliers of a similar problem.
        passes: The most to make, or 0 for as many as it takes. Each lowers the objective.
    """
    result = torch.zeros_like(excess) if start is None else start.clone()
    j = excess.shape[-1]
    gram, excess, weights = gram.reshape(-1, j, j), excess.reshape(-1, j), result.view(-1, j)
    rows = torch.arange(len(excess), device=excess.device)
    active = weights > 0
    # A row is settled while its weights are the best ones for its active limits.
    settled = ~active.any(dim=-1, keepdim=True)
    # A limit seldom enters more than once. This cap only keeps rounding from causing a cycle.
    enough = 5 * j + 20
    for _ in range(passes or enough):
        # A settled row takes on the limit that it exceeds most. If there is none, it is solved.
        remaining = excess - weights.unsqueeze(-2).bmm(gram).squeeze(-2)
        worst, index = remaining.masked_fill(active, -torch.inf).max(dim=-1, keepdim=True)
        broken = worst > LIMIT_TOLERANCE * excess.abs().amax(dim=-1, keepdim=True)
        active = active | torch.zeros_like(active).scatter(-1, index, settled & broken)
        unsolved = (broken | ~settled).nonzero()[:, 0]
        if not len(unsolved):
            break
        rows, gram, excess, weights, active = (
            each.index_select(0, unsolved) for each in (rows, gram, excess, weights, active)
        )
        # Move toward the best weights, but stop where the first reaches 0, and drop its limit.
        trial = _solved(gram, excess, active)
        shares = torch.where(active & (trial < 0), weights / (weights - trial), 1)
        share = shares.amin(dim=-1, keepdim=True)
        settled = share == 1
        active = active & (settled | (shares > share))
        weights = weights.lerp(trial, share) * active
        result.view(-1, j)[rows] = weights
    return result


def _solved(gram: Tensor, excess: Tensor, active: Tensor) -> Tensor:
    """Solve `n` systems for their active multipliers, which are often few. The others are 0."""
    most = max(int(active.sum(dim=-1).max()), 1)
    used, places = active.to(gram).topk(most, dim=-1)
    rows = gram.gather(1, places.unsqueeze(-1).expand(-1, -1, gram.shape[-1]))
    system = rows.gather(2, places.unsqueeze(-2).expand(-1, most, -1)) * used.unsqueeze(-1)
    # The factor keeps equal limits solvable. A row that only pads the system gets a 1.
    system.diagonal(dim1=-2, dim2=-1).mul_(1 + 1e-14).add_(1 - used)
    solution = torch.linalg.solve_ex(system, excess.gather(-1, places) * used).result
    return torch.zeros_like(excess).scatter(-1, places, solution * used)


def onto_ball(points: Tensor, metric: Tensor, radius: float) -> Tensor:
    """Return the nearest `n x d` points of a ball around 0, in `n x d x d` metrics."""
    outside = points.norm(dim=-1) > radius
    if not outside.any():
        return points
    values, vectors = torch.linalg.eigh(metric[outside])
    values = values.maximum(1e-15 * values[:, -1:])
    pull = values * (points[outside].unsqueeze(-2) @ vectors).squeeze(-2)
    # Along the eigenvectors the nearest point is `x = pull / (values + λ)`. Newton's method finds
    # `λ` from `1 / ‖x‖`, which is nearly linear in it, and adds each step to `values`.
    for _ in range(MAX_NEWTON_STEPS):
        nearest = pull / values
        size = nearest.norm(dim=-1, keepdim=True)
        if size.max() <= radius * (1 + RADIUS_TOLERANCE):
            break
        slope = (nearest.square() / values).sum(dim=-1, keepdim=True)
        values = values + (size / radius - 1).relu() * size.square() / slope
    nearest = (vectors @ (nearest * (radius / size)).unsqueeze(-1)).squeeze(-1)
    return points.index_put((outside,), nearest)
