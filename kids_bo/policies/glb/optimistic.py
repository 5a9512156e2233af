"""The optimistic policies. All take `delta` and `discount`, as `OFUGLB` does."""

import math

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import GLBGame
from kids_bo.games.links import Logistic
from kids_bo.ids.gaps import upper_bounds
from kids_bo.ids.improvement import expected_improvement
from kids_bo.ids.sampling import argmax
from kids_bo.policies.glb.base import LikelihoodPolicy, SetPolicy
from kids_bo.policies.glb.loss import projections, variances

RADII = ("practical", "provable")


class OFUGLB(SetPolicy):
    """Plays the arm that is worth most under any parameter of a confidence set.

    Args:
        game: What the learner knows.
        runs: The number of independent runs.
        seed: Seeds the policy's own generator. `None` draws a seed from torch's global one.
        confidence: The set. `"mixture"`, `"likelihood-ratio"` and `"convex-provable"` are provable,
            and `"laplace"` and `"convex"` practical. `"variance-sensitive"` is provable too, but
            only for `contains`.
        horizon: The number of rounds that the last two provable sets are regularized for.
        delta: The chance that a provable set ever loses the true parameter.
        discount: Each round multiplies all earlier readings' weights by this. For a parameter that
            changes, try 0.99. Below 1, no set is provable.
    """

    def _choose(self) -> Tensor:
        return argmax(self._optimistic(self._arms_in(self._context)), self._generator)


class EllipsoidUCB(LikelihoodPolicy):
    """The shortcut without a planner: optimism over the Hessian's ellipsoid. It has no proof."""

    def _choose(self) -> Tensor:
        arms = self._arms_in(self._context)
        mean, variance = projections(arms, self._theta), variances(arms, self._curvature())
        return argmax(self._scores(mean, variance), self._generator)

    def _scores(self, mean: Tensor, variance: Tensor) -> Tensor:
        return upper_bounds(mean, variance, self._evidence().log_rounds)


class EllipsoidEI(EllipsoidUCB):
    """The expected improvement of `arm @ θ`, under Laplace's approximation."""

    def _scores(self, mean: Tensor, variance: Tensor) -> Tensor:
        return expected_improvement(mean, variance)


class GLMUCB(LikelihoodPolicy):
    """Adds a linear bandit's bonus to the mean (Filippi, Cappé, Garivier and Szepesvári 2010).

    Args:
        beta: `"practical"`, or `"provable"`, which grows with the game's `kappa`.
    """

    def __init__(
        self,
        game: GLBGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        beta: str = "practical",
        delta: float = 0.05,
        discount: float = 1.0,
    ) -> None:
        super().__init__(game, runs, seed, delta=delta, discount=discount)
        self._provable = checks.one_of("beta", beta, RADII) == "provable"
        self._slopes = game.link.slope_range(self._bound)
        if self._provable:
            self._loss = self._loss._replace(ridge=self._slopes[0])

    def _choose(self) -> Tensor:
        arms = self._arms_in(self._context)
        design = self._loss.design(self._loss.counts, 1.0)
        mean = self.game.link.mean(projections(arms, self._theta))
        bounds = upper_bounds(mean, variances(arms, design), self._beta(design))
        return argmax(bounds, self._generator)

    def _beta(self, design: Tensor) -> Tensor | float:
        now, link = self._evidence(), self.game.link
        least, largest = self._slopes
        if not self._provable:
            return now.log_rounds * float(link.slope(design.new_zeros(1))) ** 2
        noise: Tensor | float = largest**0.5 * now.noise_bound(largest)
        if isinstance(link, Logistic):
            noise = (torch.logdet(design) - 2 * math.log(self._delta)).relu().sqrt()[:, None] / 2
        return (largest * (noise / least + self._bound)) ** 2
