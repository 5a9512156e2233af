"""The Gaussian belief about a linear game's parameter.

| Symbol | Shape | Meaning |
|---|---|---|
| `μ`, `C` | `runs x d`, `runs x d x d` | The parameter's mean and covariance |
| `_moments` | `runs x (d + 1) x d` | `C` with `μ` as a last row, so one product serves both |
| `M`, `y` | `runs x m x d`, `runs x m` | One round's feedback maps, and what they showed |
| `L` | `runs x m x m` | The Cholesky factor of `M C Mᵀ` plus the noise's variances |
| `directions` | `runs x m x d` | `L⁻¹ M C`. The round lowers `C` by `directionsᵀ directions`. |
| `errors` | `runs x m x 1` | `L⁻¹ (M μ - y)`. The round lowers `μ` by `directionsᵀ errors`. |
"""

import copy
import warnings
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from kids_bo.games import LinearGame
from kids_bo.ids.gains import logdet_gain, whiten
from kids_bo.ids.gaps import upper_bounds

# The least noise variance, as a share of a reading's prior variance. With less noise, rounding
# would make variances negative.
NOISE_FLOOR = 1e-13


class LinearEstimator:
    """Weighted least squares as a Kalman filter, for many runs at once.

    Each action's variances are updated along with the covariance, so a round costs
    `O(k m² d + m d²)` whatever came before. A drifting bias is one more coordinate of the
    parameter, which every reading includes and no reward does.

    Attributes:
        rewards: `runs x k` estimates.
        reward_variance: `runs x k`.
        information: `runs x 1` sums of the log-det gains so far, if they are counted.
    """

    def __init__(self, game: LinearGame, runs: int) -> None:
        self.features, self.feedback, self.drift_var = game.features, game.feedback, game.drift_var
        self.noise_var = _floored_noise(game)
        mean, prior, self.prior_radius = game.prior()
        if self.drift_var is not None:
            # The bias is a last coordinate, in every row of the feedback that reads anything.
            reads = (self.feedback != 0).any(dim=-1, keepdim=True) | game.is_bandit
            self.features = pad(self.features, (0, 1))
            self.feedback = torch.cat([self.feedback, reads], dim=-1)
            mean, prior = pad(mean, (0, 1)), pad(prior, (0, 1, 0, 1))
            prior[-1, -1] = game.reading_var
        k, m, _ = self.feedback.shape[-3:]
        self._moments = torch.vstack([prior, mean]).repeat(runs, 1, 1)
        self.rewards = (self.features @ mean).expand(runs, k).clone()
        variance = ((self.features @ prior) * self.features).sum(dim=-1)
        self.reward_variance = variance.expand(runs, k).clone()
        # A plain bandit's feedback is its reward, so it needs no variances of its own.
        self._feedback_covariance: Tensor | None = None
        if not game.is_bandit or self.drift_var is not None:
            covariance = self.feedback @ prior @ self.feedback.mT
            self._feedback_covariance = covariance.expand(runs, k, m, m).clone()
        self.information: Tensor | None = None
        self._lay_out()

    def _lay_out(self) -> None:
        """Keep the views that every round needs."""
        self._reward_map, self._feedback_map = self.features.mT, self.feedback.flatten(-3, -2).mT
        self._reward_rows = self.features.unsqueeze(-2)
        self.noise_column = self.noise_var.unsqueeze(-1)
        self._runs = torch.arange(len(self.rewards), device=self.rewards.device)

    def restricted(self, runs: Tensor, actions: Tensor) -> Self:
        """Return a copy to read, whose row `i` is the belief of `runs[i]` about `actions[i]`."""
        part = copy.copy(self)
        place, count = (runs.unsqueeze(-1), actions), len(self._runs)
        part.features = self.features.expand(count, -1, -1)[place]
        part.feedback = self.feedback.expand(count, -1, -1, -1)[place]
        part.noise_var, part._moments = self.noise_var[actions], self._moments[runs]
        part.rewards, part.reward_variance = self.rewards[place], self.reward_variance[place]
        part._feedback_covariance = self.feedback_covariance[place]
        part._lay_out()
        return part

    def capped(self, bounds: Tensor, greedy: Tensor) -> Tensor:
        """Lower `runs x k` bounds relative to the greedy reward, by what else is known."""
        return bounds

    @property
    def mean(self) -> Tensor:
        """`runs x d` estimate of the parameter."""
        return self._moments.select(1, -1)

    @property
    def covariance(self) -> Tensor:
        """`runs x d x d`."""
        return self._moments[:, :-1]

    @property
    def feedback_covariance(self) -> Tensor:
        """`runs x k x m x m`, of the noise-free feedback."""
        if self._feedback_covariance is None:
            return self.reward_variance[..., None, None]
        return self._feedback_covariance

    def largest(self, directions: Tensor, beta: Tensor | float) -> Tensor:
        """Return the maxima of `runs x j x d` directions over the confidence sets."""
        variance = ((directions @ self.covariance) * directions).sum(dim=-1)
        return upper_bounds((directions * self.mean.unsqueeze(-2)).sum(dim=-1), variance, beta)

    def features_of(self, actions: Tensor) -> Tensor:
        """Return the `runs x 1 x d` reward features of one action per run."""
        return self._of(self._reward_rows, actions)

    def feedback_of(self, actions: Tensor) -> Tensor:
        """Return the `runs x m x d` feedback maps of one action per run."""
        return self._of(self.feedback, actions)

    def _of(self, maps: Tensor, actions: Tensor) -> Tensor:
        return maps.index_select(0, actions) if maps.ndim == 3 else maps[self._runs, actions]

    def difference_variance(self, actions: Tensor) -> Tensor:
        """Return the `runs x k` variances of each reward less that of one action per run."""
        index = actions.unsqueeze(-1)
        cross = self.rewards_under(self.features_of(actions).bmm(self.covariance)).squeeze(-2)
        # Var(a - b) = Var(a) - 2 Cov(a, b) + Var(b)
        variance = self.reward_variance.sub(cross, alpha=2).add_(cross.gather(-1, index))
        return variance.relu_().scatter_(-1, index, 0.0)

    def biased_reward_variance(self) -> Tensor:
        """Return the `runs x k` variances of each reward plus the bias, if there is one.

        Under a bias the level of the rewards is never learned, so their own variance never shrinks.
        """
        if self.drift_var is None:
            return self.reward_variance
        bias = self.covariance[:, -1:]
        return self.reward_variance + 2 * self.rewards_under(bias).squeeze(-2) + bias[..., -1]

    def count_information(self) -> None:
        """Keep `information` up to date from now on, which only the provable radius needs."""
        self.information = torch.zeros_like(self.rewards[:, :1])

    def sample(self, normal: Tensor) -> Tensor:
        """Turn `[runs x] j x d` standard normal numbers into `runs x j x d` parameters."""
        return self.mean.unsqueeze(-2) + normal @ square_root(self.covariance).mT

    def learn(self, actions: Tensor, observations: Tensor, used: Tensor | None = None) -> None:
        """Learn from the `runs x m` feedback of actions, in all runs or where `used` is set."""
        maps = self.feedback_of(actions)
        if used is not None:
            maps = maps * used[:, None, None]
        self.update(maps, observations, self.noise_column.index_select(0, actions))

    def update(self, maps: Tensor, observations: Tensor, noise_var: Tensor) -> None:
        """Learn from `runs x m` observations through `runs x m x d` maps, then move the bias."""
        # One tensor holds `M C`, and `M μ - y` as its last column.
        seen = maps.bmm(self._moments.mT)
        seen.select(-1, -1).sub_(observations)
        covariance = seen[..., :-1].bmm(maps.mT)
        if self.information is not None:
            self.information += logdet_gain(covariance, noise_var).unsqueeze(-1)

        whitened = whiten(covariance, noise_var, seen)
        directions, errors = whitened[..., :-1].contiguous(), whitened[..., -1:]
        # Both branches subtract `whitenedᵀ directions`. The first is faster for one reading.
        if maps.shape[-2] == 1:
            self._moments.addcmul_(whitened.mT, directions, value=-1)
        else:
            self._moments.baddbmm_(whitened.mT, directions, alpha=-1)

        self._update_rewards(directions, errors)
        if self._feedback_covariance is not None:
            self._update_feedback(directions)
        if self.drift_var is not None:
            self._move_bias(self.drift_var)

    def _update_rewards(self, directions: Tensor, errors: Tensor) -> None:
        """Update each action's estimate and variance, by one whitened reading after another."""
        shifts = self.rewards_under(directions)
        for shift, error in zip(shifts.unbind(1), errors.unbind(1), strict=True):
            self.rewards.addcmul_(shift, error, value=-1)
            self.reward_variance.addcmul_(shift, shift, value=-1)

    def _update_feedback(self, directions: Tensor) -> None:
        for shift in self.feedback_under(directions).split(1, dim=-1):
            self.feedback_covariance.addcmul_(shift, shift.mT, value=-1)

    def _move_bias(self, drift_var: float) -> None:
        """Add the variance of one step of the bias, to it and to every reading that includes it."""
        reads = self.feedback[..., -1:]
        self.covariance[:, -1, -1] += drift_var
        self.feedback_covariance.addcmul_(reads, reads.mT, value=drift_var)

    def rewards_under(self, parameters: Tensor) -> Tensor:
        """Return each action's reward, `runs x j x d -> runs x j x k`."""
        return parameters @ self._reward_map

    def feedback_under(self, parameters: Tensor) -> Tensor:
        """Return each action's noise-free feedback, `runs x j x d -> runs x k x m x j`."""
        readings = parameters @ self._feedback_map
        return readings.mT.view(-1, *self.feedback.shape[-3:-1], parameters.shape[-2])


def _floored_noise(game: LinearGame) -> Tensor:
    noise_var = game.noise_var.clamp_min(NOISE_FLOOR * game.reading_var)
    if (noise_var > game.noise_var).any():
        warnings.warn(
            f"noise_var is below {NOISE_FLOOR:g} of a reading's prior variance, where float64 "
            f"fails, so {noise_var.min():g} is used. Lower norm_bound or the features.",
            stacklevel=3,
        )
    return noise_var


def square_root(covariance: Tensor) -> Tensor:
    """Return a triangular factor of `... x d x d` covariances, which rounding may have spoilt."""
    factor, failed = torch.linalg.cholesky_ex(covariance)
    if not failed.any():
        return factor
    values, vectors = torch.linalg.eigh(covariance)
    values = values.abs().clamp_min(1e-14 * values[..., -1:])
    return torch.linalg.cholesky((vectors * values.unsqueeze(-2)) @ vectors.mT)
