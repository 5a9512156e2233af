"""A multi-start Newton search on the unit box.

On a small GP, a call of the objective costs nearly the same for ten points as for a hundred. So we
buy Hessians with wider calls, and need a fifth as many calls as L-BFGS-B does.

| Symbol | Shape | Meaning |
|---|---|---|
| `points` | `n x d` | Where each start has got to |
| `values`, `gradients`, `hessians` | `n`, `n x d`, `n x d x d` | The objective's, there |
| `radii` | `n` | How far each start may step along an axis of its Hessian |
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

MAX_STEPS = 40
FIRST_RADIUS = 0.1
# After a step, the radius is so many times its length: if it went uphill, and if it did not.
WIDENING, NARROWING = 2, 1 / 4
DIFFERENCE_STEP = 1e-5
# A start goes on while this many of its next steps, as predicted, would take it past the leader.
PATIENCE = 4


def newton_ascent(
    objective: Callable[[Tensor], Tensor], starts: Tensor, tolerance: float
) -> Tensor:
    """Climb from `n x d` starts, until none promises to beat the best value by `tolerance`."""
    points = starts.numpy(force=True).copy()
    values, gradients, hessians = _derivatives(objective, points, starts.device)
    radii = np.full(len(points), FIRST_RADIUS)
    for _ in range(MAX_STEPS):
        steps = _steps(points, gradients, hessians, radii)
        hopes = values + PATIENCE * (gradients * steps).sum(axis=-1)
        alive = np.flatnonzero(hopes > values.max() + tolerance)
        if not len(alive):
            break
        trials = (points + steps)[alive].clip(0, 1)
        new_values, new_gradients, new_hessians = _derivatives(objective, trials, starts.device)
        rose = new_values > values[alive]
        lengths = np.linalg.norm(steps[alive], axis=-1)
        wider = np.clip(WIDENING * lengths, radii[alive], 1)
        radii[alive] = np.where(rose, wider, NARROWING * lengths)
        moved = alive[rose]
        points[moved], values[moved] = trials[rose], new_values[rose]
        gradients[moved], hessians[moved] = new_gradients[rose], new_hessians[rose]
    return torch.from_numpy(points).to(starts)


def _derivatives(
    objective: Callable[[Tensor], Tensor], points: np.ndarray, device: torch.device
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return values, gradients, and Hessians from differences of gradients, in one call."""
    n, d = points.shape
    inward = np.where(points < 0.5, DIFFERENCE_STEP, -DIFFERENCE_STEP)
    stencil = points[:, None] + np.eye(d + 1, d, k=-1) * inward[:, None]
    X = torch.as_tensor(stencil.reshape(-1, d), device=device).requires_grad_()
    values = objective(X)
    gradients = torch.autograd.grad(values.sum(), X)[0].numpy(force=True).reshape(n, d + 1, d)
    hessians = (gradients[:, 1:] - gradients[:, :1]) / inward[..., None]
    return values.numpy(force=True)[:: d + 1], gradients[:, 0], (hessians + hessians.mT) / 2


def _steps(
    points: np.ndarray, gradients: np.ndarray, hessians: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """Take Newton's step along each eigenvector, but always uphill and at most one radius long."""
    # A column that its gradient presses against the box stays where it is.
    free = np.where(gradients > 0, points < 1, points > 0)
    curvatures, axes = np.linalg.eigh(hessians * free[:, None] * free[..., None])
    slopes = ((gradients * free)[:, None] @ axes)[:, 0]
    resistance = np.maximum(-curvatures, np.abs(slopes) / radii[:, None])
    return (axes @ (slopes / resistance.clip(1e-300))[..., None])[..., 0] * free
