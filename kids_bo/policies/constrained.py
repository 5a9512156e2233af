"""The belief about a parameter that lies in a known convex set (Kirschner 2021, §7.2)."""

from typing import Any, Self

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from kids_bo.games.constraints import Constraint
from kids_bo.games.linear import LinearGame
from kids_bo.ids.sampling import pick
from kids_bo.policies.estimator import LinearEstimator, square_root

# On the border a degenerate action may tie with the best, so the estimate keeps just off it.
INSET = 1e-6
# The solver's answer counts as inside the set if it breaks no limit by more than this.
FEASIBLE = 1e-5


class ConstrainedEstimator(LinearEstimator):
    """Its estimate is that of least squares, projected onto the set in the ellipsoid's own norm.

    That brings it nearer to every point of the set, so the ellipsoid around it stays valid.
    Readings update the estimate from before the projection.
    """

    def __init__(self, game: LinearGame, runs: int) -> None:
        super().__init__(game, runs)
        assert game.constraint is not None
        self._constraint, self._d = game.constraint, game.features.shape[-1]
        self._projected = super().mean.clone()
        self._hint = None

    @property
    def mean(self) -> Tensor:
        return self._projected

    def update(self, maps: Tensor, observations: Tensor, noise_var: Tensor) -> None:
        super().update(maps, observations, noise_var)
        # The constraint is on the first `d` coordinates. A bias, if there is one, comes after them.
        mean, d = super().mean, self._d
        covariance = self._moments[:, :d, :d]
        nearest, self._hint = self._constraint.project(mean[:, :d], covariance, self._hint)
        # A projection may stop short of the set. A move toward the centre makes up the rest.
        excess = self._constraint.slack(nearest).neg().relu().sum(dim=-1, keepdim=True)
        nearest = self._constraint.centre.lerp(nearest, (1 - INSET) / (1 + excess))
        if self.drift_var is not None:
            nearest = torch.cat([nearest, mean[:, d:]], dim=1)
        self._projected = nearest
        self.rewards = self.rewards_under(self._projected.unsqueeze(-2)).squeeze(-2)

    def restricted(self, runs: Tensor, actions: Tensor) -> Self:
        part = super().restricted(runs, actions)
        part._projected = self._projected[runs]
        return part

    def capped(self, bounds: Tensor, greedy: Tensor) -> Tensor:
        leads = (self.features - self.features_of(greedy))[..., : self._d]
        return bounds.minimum(pick(self.rewards, greedy) + self._constraint.support(leads))

    def largest(self, directions: Tensor, beta: Tensor | float) -> Tensor:
        d = self._d
        radii = (torch.zeros_like(self.rewards[:, :1]) + beta).sqrt()
        factors = radii.unsqueeze(-1) * square_root(self._moments[:, :d, :d])
        runs = zip(directions[..., :d], super().mean[:, :d], factors, self.mean[:, :d], strict=True)
        return torch.stack([_largest(self._constraint, *run) for run in runs])


def _largest(
    constraint: Constraint, directions: Tensor, mean: Tensor, factor: Tensor, inside: Tensor
) -> Tensor:
    """Maximize over the `mean + factor @ z` with `‖z‖ <= 1` that lie in the set.

    If there are none, as a practical radius allows, the projected estimate stands for them.
    """

    def slack(z: np.ndarray) -> np.ndarray:
        own = constraint.slack(mean + factor @ mean.new_tensor(z)).numpy(force=True)
        return np.append(own, 1 - z @ z)

    options: dict[str, Any] = {"constraints": {"type": "ineq", "fun": slack}, "tol": 1e-9}
    values = []
    for direction in directions:
        pull = (direction @ factor).numpy(force=True)
        pull = pull / (np.linalg.norm(pull) or 1)
        z = minimize(lambda z, pull=pull: (-pull @ z, -pull), 0 * pull, jac=True, **options).x
        best = mean + factor @ mean.new_tensor(z) if slack(z).min() > -FEASIBLE else inside
        values.append(direction @ best)
    return torch.stack(values)
