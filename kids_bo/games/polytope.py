"""A constraint from linear inequalities, which is kept by its vertices.

| Symbol | Shape | Meaning |
|---|---|---|
| `A`, `b` | `j x d`, `j` | The polytope is `A @ θ <= b` |
| `tight` | `j` | The rows that hold as equalities on all of it |
| `basis` | `d x r` | The directions that those rows leave free |
"""

import math
from typing import Any

import numpy as np
import torch
from scipy.optimize import linprog
from scipy.spatial import HalfspaceIntersection
from torch import Tensor

from kids_bo import checks
from kids_bo.games.cones import tight_rows, unread_directions
from kids_bo.games.constraints import Polyhedral

MAX_VERTICES = 100_000


class Polytope(Polyhedral):
    """The parameters with `normals @ θ <= limits`, for `j x d` normals. They must be bounded.

    Two opposite rows make an equality.
    """

    def __init__(self, normals: Any, limits: Any) -> None:
        A = checks.tensor("normals", normals, ("j", "d")).numpy(force=True)
        checks.integer("Each size of normals", min(A.shape), 1)
        b = checks.tensor("limits", limits, (len(A),)).numpy(force=True)
        sizes = np.where(A.any(axis=-1), np.abs(A).max(axis=-1), 1)
        A, b = A / sizes[:, None], b / sizes
        tight, inside, basis = _affine_hull(A, b)
        corners = _vertices(A[~tight] @ basis, (b - A @ inside)[~tight])
        reach = np.linalg.norm(corners - corners.mean(axis=0), axis=-1).max()
        self.vertices = torch.as_tensor(inside + corners @ basis.T)
        tensors = map(torch.as_tensor, (reach * basis, A[~tight], b[~tight]))
        super().__init__(self.vertices.mean(dim=0), *tensors)

    def support(self, directions: Tensor) -> Tensor:
        parts = [(directions @ part.T).amax(dim=-1) for part in self.vertices.split(256)]
        return torch.stack(parts).amax(dim=0)


def _affine_hull(A: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the tight rows, a point that meets all other rows with room, and the basis."""
    lower, upper = _bounding_box(A, b)
    middle, halves = (lower + upper) / 2, (upper - lower) / 2
    # With `θ = middle + units @ x`, the box is [-1, 1] in each coordinate that is not fixed.
    units = np.diag(halves)[:, halves > 1e-12 * np.abs(middle)]
    normals = A @ units
    room = (b - A @ middle) * normals.any(axis=-1)
    # The polytope is where the cone `rows @ (x, t) >= 0` with `t >= 0` has `t = 1`.
    rows = np.column_stack([-normals, room])
    tight, point = tight_rows(np.vstack([rows, np.eye(rows.shape[1])[-1]]))
    tight = tight[:-1]
    inside = middle + units @ point[:-1] / point[-1]
    return tight, inside, units @ unread_directions(rows[tight, :-1])


def _bounding_box(A: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # The solver's tolerances are absolute, so it gets limits whose typical size is 1.
    unit = np.median(np.abs(b[b != 0])) if b.any() else 1
    b = b / unit
    _refuse_empty(A, b)
    return unit * _extremes(A, b, 1), unit * _extremes(A, b, -1)


def _refuse_empty(A: np.ndarray, b: np.ndarray) -> None:
    j, d = A.shape
    if linprog(np.zeros(d), A, b, bounds=(None, None)).success:
        return
    # The least total violation singles out the rows that clash.
    costs = np.repeat([0.0, 1.0], [d, j])
    ranges = [(None, None)] * d + [(0, None)] * j
    duals = linprog(costs, np.hstack([A, -np.eye(j)]), b, bounds=ranges).ineqlin.marginals
    raise checks.InputError(
        "normals @ θ <= limits must hold for some θ, but the set is empty: rows "
        f"{np.flatnonzero(duals).tolist()} contradict each other. Loosen their limits."
    )


def _extremes(A: np.ndarray, b: np.ndarray, sign: int) -> np.ndarray:
    """Return each coordinate's least value or, with the sign -1, its largest."""
    results = [linprog(sign * axis, A, b, bounds=(None, None)) for axis in np.eye(A.shape[1])]
    for column, result in enumerate(results):
        if not result.success:
            raise checks.InputError(
                f"The polytope must be bounded, but θ[{column}] has no "
                f"{'lower' if sign > 0 else 'upper'} limit. Add a row that gives it one."
            )
    return sign * np.array([result.fun for result in results])


def _vertices(normals: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Return the vertices of a polytope that has 0 in its interior."""
    j, r = normals.shape
    if r == 0:
        return np.zeros((1, 0))
    if r == 1:
        # The ends of an interval are its nearest limits on either side.
        nearness = normals / room[:, None]
        return 1 / np.stack([nearness.min(axis=0), nearness.max(axis=0)])
    # McMullen's upper bound theorem limits the number of vertices.
    most = math.comb(j - (r + 1) // 2, r // 2) + math.comb(j - r // 2 - 1, (r - 1) // 2)
    if most > MAX_VERTICES:
        raise checks.InputError(
            f"A polytope may have at most {MAX_VERTICES:,} vertices, but {j} rows in {r} "
            f"dimensions allow {most:,}. Use fewer rows, or a Box, Ball or Simplex around it."
        )
    return HalfspaceIntersection(np.column_stack([normals, -room]), np.zeros(r)).intersections
