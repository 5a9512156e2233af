"""Polyhedral cones `rows @ x >= 0`, by linear programmes."""

import numpy as np
from scipy import sparse
from scipy.linalg import null_space, orth
from scipy.optimize import linprog

# Among numbers of size 1, a smaller one counts as 0.
TOLERANCE = 1e-9
# The solver loses its digits on larger coordinates.
MAX_REACH = 1e7


def tight_rows(rows: np.ndarray, tolerance: float = TOLERANCE) -> tuple[np.ndarray, np.ndarray]:
    """Return which `n x d` rows are 0 on all of the cone, and a point inside it.

    On a cone, a row that can be positive can be made 1, and all such rows at once.
    """
    rows = unit_rows(rows)
    basis = orth(rows.T, rcond=tolerance)
    n, d = len(rows), basis.shape[1]
    # A cone that is thinner than about `1 / reach` counts as flat, and rounding may not cut it.
    reach = min(MAX_REACH, 1 / ((d + 1) * tolerance))
    # The unknowns are the point, and for each row a number up to 1 that its value must reach.
    result = linprog(
        np.repeat([0.0, -1.0], [d, n]),
        A_ub=sparse.hstack([sparse.csr_array(-rows @ basis), sparse.eye_array(n)]),
        b_ub=np.full(n, reach * (tolerance - TOLERANCE) / 10),
        bounds=[(-reach, reach)] * d + [(0, 1)] * n,
    )
    return result.x[d:] < 0.5, basis @ result.x[:d]


def unread_directions(feedback: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
    """Return a `d x j` basis of the null space of `... x d` rows, however their sizes differ."""
    d = feedback.shape[-1]
    rows = unit_rows(feedback.reshape(feedback.size // max(d, 1), d))
    return null_space(np.linalg.qr(np.vstack([rows, np.zeros(d)])).R, rcond=tolerance)


def within(vectors: np.ndarray, basis: np.ndarray, error: float) -> np.ndarray:
    """Return `vectors @ basis`, with 0 for those of which only the relative `error` is left."""
    coordinates = vectors @ basis
    sizes = np.linalg.norm(coordinates, axis=-1, keepdims=True)
    # Rounding errors are relative to the size that the sums would have if no terms cancelled.
    uncancelled = np.abs(vectors) @ np.abs(basis).max(axis=-1, initial=0)[:, None]
    return coordinates * (sizes > 4 * error * uncancelled)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-300)
