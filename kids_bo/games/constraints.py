"""Convex sets in which the parameter is known to lie (Kirschner 2021, §7.1)."""

import copy
import math
from abc import ABC, abstractmethod
from typing import Any, Self

import torch
from scipy.linalg import helmert
from torch import Tensor

from kids_bo import checks
from kids_bo.ids.projection import multipliers, onto_ball

# Each projection goes on from the one before, so a few passes keep up with the estimate.
PASSES = 2


class Constraint(ABC):
    """The set lies within `centre + spread @ z` for `‖z‖ <= reach`, and fills those directions.

    Attributes:
        centre: `(d,)`, inside the set.
        spread: `d x r`. Policies start from the prior with standard normal `z`.
    """

    centre: Tensor
    spread: Tensor
    reach: float = 1.0

    @abstractmethod
    def support(self, directions: Tensor) -> Tensor:
        """Return the largest `directions @ θ` on the set, `... x d -> ...`."""

    @abstractmethod
    def slack(self, theta: Tensor) -> Tensor:
        """Return smooth concave functions of `(d,)` parameters that are not negative on the set."""

    @abstractmethod
    def project(self, mean: Tensor, covariance: Tensor, hint: Any) -> tuple[Tensor, Any]:
        """Move `runs x d` estimates toward the set, in the norms of their inverse covariances.

        It also returns a `hint`, from which the next call starts. The first call gets `None`.
        """

    def to(self, device: torch.device) -> Self:
        moved = copy.copy(self)
        tensors = {name: each for name, each in vars(self).items() if isinstance(each, Tensor)}
        vars(moved).update({name: each.to(device) for name, each in tensors.items()})
        return moved


class Ball(Constraint):
    """The parameters within `radius` of a `(d,)` centre."""

    def __init__(self, centre: Any, radius: float) -> None:
        self.centre = _vector("centre", centre)
        self.radius = checks.number("radius", radius, strict=True)
        self.spread = torch.full_like(self.centre, self.radius).diag()

    def support(self, directions: Tensor) -> Tensor:
        return directions @ self.centre + self.radius * directions.norm(dim=-1)

    def slack(self, theta: Tensor) -> Tensor:
        return 1 - ((theta - self.centre) / self.radius).square().sum(dim=-1, keepdim=True)

    def project(self, mean: Tensor, covariance: Tensor, hint: None) -> tuple[Tensor, None]:
        if (self.slack(mean) >= 0).all():
            return mean, None
        return self.centre + onto_ball(mean - self.centre, covariance.inverse(), self.radius), None


class Polyhedral(Constraint):
    """Within its affine hull, the set is `normals @ θ <= limits`. Its centre has a slack of 1."""

    def __init__(self, centre: Tensor, spread: Tensor, normals: Tensor, limits: Tensor) -> None:
        self.centre, self.spread = centre, spread
        room = limits - normals @ centre
        self.normals = normals / room.unsqueeze(-1)

    def slack(self, theta: Tensor) -> Tensor:
        return 1 - (theta - self.centre) @ self.normals.T

    def project(
        self, mean: Tensor, covariance: Tensor, hint: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        slack = self.slack(mean)
        if (slack >= 0).all():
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
        self._halves = (upper - lower) / 2
        free = upper > lower
        axes = torch.ones_like(lower).diag()[free]
        sides, limits = torch.cat([axes, -axes]), torch.cat([upper[free], -lower[free]])
        super().__init__((lower + upper) / 2, self._halves.diag()[:, free], sides, limits)
        self.reach = math.sqrt(len(axes))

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


def _vector(name: str, value: Any) -> Tensor:
    result = checks.tensor(name, value, ("d",)).detach().clone()
    checks.integer(f"The length of {name}", len(result), 1)
    return result
