"""The one rule of IDS: from a belief and candidates to gaps, gains and a draw.

The acquisitions and the Tuner search in their own ways, and both decide by this. It knows nothing
of drift, instruments or prior means, which are all inside the belief.

| Word | Meaning |
|---|---|
| greedy | The point whose estimated reward is largest |
| bound | A reward's mean plus `sqrt(beta)` deviations of its difference from the greedy one |
| gap | How far a reward may lie below the best: the largest bound less its mean |
| rival | A point whose bound is among the largest, under `beta` or a share of it |
| gain | What a reading teaches, in nats |
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from kids_bo.ids import directed_gain, logdet_gain
from kids_bo.ids.distribution import minimize_ratio
from kids_bo.ids.gaps import upper_bounds
from kids_bo.models.beliefs.exact import Estimate
from kids_bo.models.beliefs.moments import Comparison, Moments, Predictor
from kids_bo.models.functionals.base import AtPoints, Functional


class Prices(NamedTuple):
    """For each kind of measurement, an action earns `earns * reward - cost`."""

    costs: Tensor
    earns: Tensor


class Rule:
    """Values actions, once a search has found the greedy point and the most optimistic ones.

    Args:
        reward: Maps points to the functional that they earn.
        greedy: The `(d,)` greedy point.
        points: `k x d` candidates, among which the largest bound is taken to be.
        comparison: Of their rewards with the greedy one.
        gain: `"directed"` or `"logdet"`.

    Attributes:
        rivals: `j x d` points.
    """

    # The rivals are so many of the most optimistic candidates under each of these shares of beta.
    # So the gain counts what a reading teaches about likely improvements, and not only long shots.
    RIVALS = 8
    OPTIMISM: tuple[float, ...] = (1.0, 0.3, 0.1)
    # The shares under which it needs the most optimistic points among its candidates.
    SEARCHED: tuple[float, ...] = (1.0,)

    def __init__(
        self,
        predictor: Predictor,
        reward: AtPoints,
        greedy: Tensor,
        points: Tensor,
        comparison: Comparison,
        beta: float,
        gain: str = "directed",
    ) -> None:
        self._greedy_mean = comparison.anchor_mean
        self._upper = optimism(comparison, beta).max().maximum(self._greedy_mean)
        rows = self._rival_rows(comparison, beta, is_greedy=(points == greedy).all(dim=-1))
        self.rivals, self._leads = points[rows], comparison.lead[rows]
        self._is_directed, self._nuisance = gain == "directed", predictor.nuisance
        self._moments: Callable[[Functional | Estimate], Moments] = predictor.against(None)
        if self._is_directed:
            leads = predictor.estimate((reward(self.rivals) - reward(greedy)).joined())
            self._moments = predictor.against(leads)
            self._lead_variances = predictor.against(None)(leads).covariance.diagonal()

    def gaps(self, means: Tensor, prices: Prices | None = None, kind: Tensor | int = 0) -> Tensor:
        """Bound the regret of actions whose rewards have these means (Kirschner 2021, Eq. 6.11)."""
        if prices is None:
            return (self._upper - means).clamp_min(0)
        best = (prices.earns * self._upper - prices.costs).max()
        return (best + prices.costs[kind] - prices.earns[kind] * means).clamp_min(0)

    def duel_gaps(self, means: Tensor) -> Tensor:
        """A duel against the greedy point pays for both of its points (Algorithm 9)."""
        return self.gaps(means) + self.gaps(self._greedy_mean)

    def means_and_gains(
        self, feedback: Functional | Estimate, noise_var: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the `... x m` means of a batch of feedback, and its `...` gains."""
        means, covariance, cross = self._moments(feedback)
        if self._is_directed:
            gains = directed_gain(covariance, noise_var, cross, self._lead_variances)
            return means, self._pooled(gains)
        gains = logdet_gain(covariance, noise_var)
        if self._nuisance is not None:
            # What a reading would teach even if the function were known is not about the function.
            unrelated = self._nuisance.against(None)(feedback).covariance
            gains = gains - logdet_gain(unrelated, noise_var)
        return means, gains.clamp_min(0)

    def _rival_rows(self, comparison: Comparison, beta: float, is_greedy: Tensor) -> Tensor:
        """A point may be a rival several times, and then counts for more."""
        shares = comparison.mean.new_tensor(self.OPTIMISM).unsqueeze(-1)
        bounds = upper_bounds(comparison.mean, shares * comparison.variance, beta)
        bounds = bounds.masked_fill(is_greedy, -torch.inf)
        return bounds.topk(min(self.RIVALS, len(is_greedy))).indices.flatten()

    def _pooled(self, gains: Tensor) -> Tensor:
        """Join the gains about each rival, `... x j -> ...`."""
        return gains.mean(dim=-1)


def optimism(comparison: Comparison, beta: float) -> Tensor:
    """Return the bounds of the rewards that were compared with the greedy one."""
    return upper_bounds(comparison.mean, comparison.variance, beta)


def duel(reward: AtPoints, greedy: Tensor, X: Tensor) -> Functional:
    """Return what a duel of the greedy point against each of `... x d` points reads."""
    return reward(greedy) - reward(X)


def mixture(
    gaps: Tensor, gains: Tensor, generator: Generator | None, method: str = "approximate"
) -> Tensor:
    """Return the `k` probabilities from which IDS draws, of which at most two are positive."""
    return minimize_ratio(gaps, gains, method, 2.0, generator)
