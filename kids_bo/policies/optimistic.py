"""The baselines, which take each reward to be observed directly."""

from torch import Tensor

from kids_bo.ids.gaps import upper_bounds
from kids_bo.ids.improvement import expected_improvement
from kids_bo.ids.sampling import argmax
from kids_bo.policies.base import ConfidencePolicy, LinearPolicy


class UCB(ConfidencePolicy):
    """Plays the largest upper confidence bound.

    On a game `with_drift`, the bound's width is that of the predicted reading, bias included.
    """

    def ask(self) -> Tensor:
        variance = self._estimator.biased_reward_variance()
        return argmax(upper_bounds(self.estimated_rewards, variance, self._beta()), self._generator)


class EI(LinearPolicy):
    """Plays the largest expected improvement over the best estimated reward."""

    def ask(self) -> Tensor:
        mean = self.estimated_rewards
        variance = self._estimator.biased_reward_variance()
        return argmax(expected_improvement(mean, variance), self._generator)
