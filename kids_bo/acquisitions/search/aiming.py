"""Maximizes a formula of smooth quantities by Gauss-Newton steps, from many starts at once.

The formula may have kinks, as a distance from a target has. So it is not differentiated. Each
quantity is varied alone, to find the change `wanted` of it, and the `weight` of a parabola that
rises as much. For an absolute error, that is iteratively reweighted least squares. A start's moves
keep within a radius that shrinks, and none is taken back, so it can cut the bends of a valley.

| Symbol | Shape | Meaning |
|---|---|---|
| `X` | `s x d` | The present point of each start |
| `values` | `s x q` | The quantities there |
| `slopes` | `s x q x d` | Their derivatives |
"""

from collections.abc import Callable

import torch
from torch import Tensor

# Each start takes so many moves, and its radius shrinks by this factor with each.
STEPS, SHRINKING = 8, 0.65
# The length of the finite differences.
NUDGE = 1e-5
# The changes that are tried, as shares of what a move of length 1 could do.
CHANGES = torch.logspace(-5, 0.5, 28, dtype=torch.float64)
# The dampings that are tried, as shares of one that surely keeps the radius.
DAMPINGS = torch.logspace(-7, 0, 29, dtype=torch.float64)


def aimed(
    X: Tensor,
    radii: Tensor,
    box: Tensor,
    quantities: Callable[[Tensor], Tensor],
    formula: Callable[[Tensor], Tensor],
) -> Tensor:
    """Return the `STEPS x s x d` points that the starts pass within a `2 x d` box, or one each.

    Args:
        radii: The `s` lengths of the first moves, at most.
        quantities: Maps `k x d` points to `k x q` values.
        formula: Maps `... x q` values to `...` results.
    """
    path = []
    for step in range(STEPS):
        values, slopes = _linearized(X, box, quantities)
        wanted, weights = _aims(values, slopes.norm(dim=-1), formula)
        rows, wanted = weights.sqrt()[..., None] * slopes, weights.sqrt() * wanted
        radius = radii * SHRINKING**step
        move = _damped(rows, wanted, radius)
        is_blocked = torch.where(move > 0, box[1] <= X, box[0] >= X)
        if is_blocked.any():
            move = _damped(rows * ~is_blocked.unsqueeze(-2), wanted, radius)
        path.append(X := (X + move).clamp(*box))
    return torch.stack(path)


def _linearized(
    X: Tensor, box: Tensor, quantities: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    inward = NUDGE * (2 * (box.mean(dim=0) > X).to(X) - 1)
    points = torch.cat([X.unsqueeze(-2), X.unsqueeze(-2) + inward.diag_embed()], dim=-2)
    values = quantities(points.flatten(end_dim=-2)).unflatten(0, points.shape[:2])
    return values[:, 0], (values[:, 1:] - values[:, :1]).mT / inward.unsqueeze(-2)


def _aims(
    values: Tensor, sizes: Tensor, formula: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """Return the `s x q` wanted changes and weights. A quantity at its best resists any change."""
    changes = torch.cat([CHANGES, -CHANGES])[:, None, None] * sizes
    results = formula(values.unsqueeze(-2) + changes.diag_embed())
    rises = (results - formula(values).unsqueeze(-1)).nan_to_num(-torch.inf)
    rise, best = rises.max(dim=0, keepdim=True)
    change = changes.gather(0, best)
    weights = (rise.abs() / change.square()).nan_to_num(0, 0, 0)
    return (change * (rise > 0))[0], weights[0]


def _damped(rows: Tensor, wanted: Tensor, radius: Tensor) -> Tensor:
    """Return the `s x d` moves within a radius that come nearest to `rows @ move = wanted`."""
    curvatures, axes = torch.linalg.eigh(rows.mT @ rows)
    pulls = (wanted.unsqueeze(-2) @ rows @ axes).squeeze(-2)
    dampings = DAMPINGS[:, None] * pulls.norm(dim=-1) / radius
    moves = (pulls / (curvatures.relu() + dampings.unsqueeze(-1))).nan_to_num(0, 0, 0)
    # Moves shorten with the damping, so this is the first that keeps the radius.
    first = (moves.norm(dim=-1) > radius).sum(dim=0).clamp_max(len(DAMPINGS) - 1)
    return (axes @ moves[first, torch.arange(len(first))].unsqueeze(-1)).squeeze(-1)
