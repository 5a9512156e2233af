"""Policies that draw parameters from the Gaussian posterior."""

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import LinearGame
from kids_bo.ids.sampling import argmax
from kids_bo.policies.estimator import LinearEstimator
from kids_bo.policies.linear import LinearPolicy
from kids_bo.policies.mutual import mutual_information
from kids_bo.policies.rule import RatioPolicy


class ThompsonSampling(LinearPolicy):
    """Plays the best action for one draw from the posterior."""

    _takes_contexts = True

    def _choose(self) -> Tensor:
        belief = self._belief()
        parameter = belief.sample(self._normal(self._estimator.mean, self.runs, 1))
        return argmax(belief.rewards_under(parameter).squeeze(-2), self._generator)


class BayesianIDS(LinearPolicy, RatioPolicy):
    """IDS with the posterior's expected regret (Kirschner 2021, §2.3).

    Args:
        samples: The posterior draws per round. An action less likely than `1 / samples` to be
            optimal is seldom tested, so very long runs need more.
        method: The rule of `ids_distribution`.
        gain: `"variance"` (Eq. 5.15), or the `"mutual"` information with the best action, which
            takes some 60 times as long.

    Attributes:
        gaps, gains, distribution: `runs x k` values behind the last `ask`, or `None` before it.
    """

    _takes_contexts = True

    def __init__(
        self,
        game: LinearGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        samples: int = 1000,
        method: str = "approximate",
        gain: str = "variance",
    ) -> None:
        super().__init__(game, runs, seed)
        self._samples = checks.integer("samples", samples, 2)
        self._gain = checks.one_of("gain", gain, ("variance", "mutual"))
        self._set_rule(method)

    def _choose(self) -> Tensor:
        normal = self._normal(self._estimator.mean, self._samples)
        return self._draw(*sampled_scores(self._belief(), normal, self._gain))


def sampled_scores(
    estimator: LinearEstimator, normal: Tensor, gain: str = "variance"
) -> tuple[Tensor, Tensor]:
    """Return `runs x k` gaps and gains, from `samples x d` standard normal numbers."""
    parameters = estimator.sample(normal)
    rewards = estimator.rewards_under(parameters)
    best, winners = rewards.max(dim=-1, keepdim=True)
    gains = _variance_gains if gain == "variance" else _mutual_gains
    return (best - rewards).mean(dim=-2), gains(estimator, parameters, winners)


def _variance_gains(estimator: LinearEstimator, parameters: Tensor, winners: Tensor) -> Tensor:
    """Return how much each action's mean feedback varies with the best action (Eq. 5.15)."""
    runs, count, d = parameters.shape
    k = estimator.rewards.shape[-1]
    centred = parameters - parameters.mean(dim=-2, keepdim=True)
    sums = centred.new_zeros(runs, k, d).scatter_add(1, winners.expand_as(centred), centred)
    ones = torch.ones_like(centred[..., :1])
    wins = torch.zeros_like(sums[..., :1]).scatter_add(1, winners, ones)
    # Each row is the shift of the mean if that action is optimal, times the root of that chance.
    shifts = sums / (wins.clamp_min(1) * count).sqrt()
    return estimator.feedback_under(shifts).square().sum(dim=(-2, -1)) / estimator.noise_var


def _mutual_gains(estimator: LinearEstimator, parameters: Tensor, winners: Tensor) -> Tensor:
    signals = estimator.feedback_under(parameters) / estimator.noise_var.sqrt()[..., None, None]
    k = signals.shape[1]
    gains = [mutual_information(each.mT, winners.squeeze(-1), k) for each in signals.unbind(1)]
    return torch.stack(gains, dim=-1)
