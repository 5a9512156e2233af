"""Convex sets in which the parameter is known to lie (Kirschner 2021, §7.1)."""

import copy
import math
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import torch
from scipy.linalg import helmert
from scipy.optimize import linprog
from scipy.spatial import HalfspaceIntersection
from torch import Tensor

from kids_bo import checks
from kids_bo.games.cones import tight_rows, unread_directions
from kids_bo.ids.projection import multipliers, onto_ball

MAX_VERTICES = 100_000
# Each projection goes on from the one before, so a few passes keep up with the estimate.
PASSES = 2


class Constraint(ABC):
    """The set lies within `centre + spread @ z` for `‖z‖ <= radius`, and fills those directions.

    Attributes:
        centre: `(d,)`, inside the set.
        spread: `d x r`. Policies start from the prior with standard normal `z`.
    """

    centre: Tensor
    spread: Tensor
    radius: float = 1.0

    @abstractmethod
    def support(self, directions: Tensor) -> Tensor:
        """Return the largest `directions @ θ` on the set, `... x d -> ...`."""

    @abstractmethod
    def slack(self, theta: Tensor) -> Tensor:
        """Return smooth concave functions of `(d,)` parameters that are not negative on the set."""

    @abstractmethod
    def project(self, mean: Tensor, covariance: Tensor, hint: Any) -> tuple[Tensor, Any]:
        """Move `runs x d` estimates toward the set, in their own norms. Pass on the hint."""

    def to(self, device: torch.device) -> Self:
        moved = copy.copy(self)
        tensors = {name: each for name, each in vars(self).items() if isinstance(each, Tensor)}
        vars(moved).update({name: each.to(device) for name, each in tensors.items()})
        return moved


class Ball(Constraint):
    """The parameters within `radius` of a `(d,)` centre."""

    def __init__(self, centre: Any, radius: float) -> None:
        self.centre = _vector("centre", centre)
        self.size = checks.number("radius", radius, strict=True)
        self.spread = torch.full_like(self.centre, self.size).diag()

    def support(self, directions: Tensor) -> Tensor:
        return directions @ self.centre + self.size * directions.norm(dim=-1)

    def slack(self, theta: Tensor) -> Tensor:
        return 1 - ((theta - self.centre) / self.size).square().sum(dim=-1, keepdim=True)

    def project(self, mean: Tensor, covariance: Tensor, hint: None) -> tuple[Tensor, None]:
        if (self.slack(mean) >= 0).all():
            return mean, None
        return self.centre + onto_ball(mean - self.centre, covariance.inverse(), self.size), None


class Polyhedral(Constraint):
    """Within its affine hull, the set is `normals @ θ <= limits`. Its centre has a slack of 1."""

    def __init__(self, centre: Tensor, spread: Tensor, normals: Tensor, limits: Tensor) -> None:
        self.centre, self.spread, room = centre, spread, limits - normals @ centre
        self.normals = normals / room.unsqueeze(-1)

    def slack(self, theta: Tensor) -> Tensor:
        return 1 - (theta - self.centre) @ self.normals.T

    def project(
        self, mean: Tensor, covariance: Tensor, hint: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        if ((slack := self.slack(mean)) >= 0).all():
            return mean, None
        # With contiguous operands, each of these is one large product and not many small ones.
        moves = (covariance.contiguous() @ self.normals.T).mT.contiguous()
        weights = multipliers(moves @ self.normals.T, -slack, hint, PASSES)
        return mean - weights.unsqueeze(-2).bmm(moves).squeeze(-2), weights


class Box(Polyhedral):
    """The parameters between `(d,)` lower and upper bounds. Equal bounds fix a coordinate."""

    def __init__(self, lower: Any, upper: Any) -> None:
        lower = _vector("lower", lower)
        upper = checks.tensor("upper", upper, tuple(lower.shape)).to(lower).detach()
        checks.refuse("upper", upper, upper < lower, "be at least lower, or the box is empty")
        self._halves, free = (upper - lower) / 2, upper > lower
        axes = torch.ones_like(lower).diag()[free]
        sides, limits = torch.cat([axes, -axes]), torch.cat([upper[free], -lower[free]])
        super().__init__((lower + upper) / 2, self._halves.diag()[:, free], sides, limits)
        self.radius = math.sqrt(len(axes))

    def support(self, directions: Tensor) -> Tensor:
        return directions @ self.centre + directions.abs() @ self._halves


class Simplex(Polyhedral):
    """The probability distributions over `d` outcomes."""

    def __init__(self, d: int) -> None:
        centre = torch.full((checks.integer("d", d, 1),), 1 / d, dtype=torch.float64)
        spread = math.sqrt(1 - 1 / d) * torch.as_tensor(helmert(d).T)
        super().__init__(centre, spread, -torch.ones_like(centre).diag(), 0 * centre)

    def support(self, directions: Tensor) -> Tensor:
        return directions.amax(dim=-1)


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
        unit = np.median(np.abs(b[b != 0])) if b.any() else 1
        lower, upper = (unit * _extremes(A, b / unit, sign) for sign in (1, -1))
        middle, halves = (lower + upper) / 2, (upper - lower) / 2
        # From here to the vertices, the bounding box is [-1, 1] in each free coordinate.
        units = np.diag(halves)[:, halves > 1e-12 * np.abs(middle)]
        rows = np.column_stack([-A @ units, (b - A @ middle) * (A @ units).any(axis=-1)])
        tight, point = tight_rows(np.vstack([rows, np.eye(rows.shape[1])[-1]]))
        tight, inside = tight[:-1], middle + units @ point[:-1] / point[-1]
        basis = units @ unread_directions(rows[tight, :-1])
        corners = _vertices(A[~tight] @ basis, (b - A @ inside)[~tight])
        reach = np.linalg.norm(corners - corners.mean(axis=0), axis=-1).max()
        self.vertices = torch.as_tensor(inside + corners @ basis.T)
        tensors = map(torch.as_tensor, (reach * basis, A[~tight], b[~tight]))
        super().__init__(self.vertices.mean(dim=0), *tensors)

    def support(self, directions: Tensor) -> Tensor:
        parts = [(directions @ part.T).amax(dim=-1) for part in self.vertices.split(256)]
        return torch.stack(parts).amax(dim=0)


def _vector(name: str, value: Any) -> Tensor:
    result = checks.tensor(name, value, ("d",)).detach().clone()
    checks.integer(f"The length of {name}", len(result), 1)
    return result


def _extremes(A: np.ndarray, b: np.ndarray, sign: int) -> np.ndarray:
    """Return each coordinate's least value or, with the sign -1, its largest."""
    if not linprog(np.zeros(A.shape[1]), A, b, bounds=(None, None)).success:
        # The least total violation singles out the rows that clash.
        costs = np.repeat([0.0, 1.0], A.shape[::-1])
        ranges = [(None, None)] * A.shape[1] + [(0, None)] * len(A)
        duals = linprog(costs, np.hstack([A, -np.eye(len(A))]), b, bounds=ranges).ineqlin.marginals
        raise checks.InputError(
            "normals @ θ <= limits must hold for some θ, but the set is empty: rows "
            f"{np.flatnonzero(duals).tolist()} contradict each other. Loosen their limits."
        )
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
    if r < 2:
        pulls = normals[:, :1] / room[:, None]
        return 1 / np.stack([pulls.min(axis=0), pulls.max(axis=0)]) if r else np.zeros((1, 0))
    # McMullen's upper bound theorem.
    most = math.comb(j - (r + 1) // 2, r // 2) + math.comb(j - r // 2 - 1, (r - 1) // 2)
    if most > MAX_VERTICES:
        raise checks.InputError(
            f"A polytope may have at most {MAX_VERTICES:,} vertices, but {j} rows in {r} "
            f"dimensions allow {most:,}. Use fewer rows, or a Box, Ball or Simplex around it."
        )
    return HalfspaceIntersection(np.column_stack([normals, -room]), np.zeros(r)).intersections
