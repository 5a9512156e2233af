"""The Gaussian belief about a linear game's parameter."""

import warnings

import torch
from torch import Tensor
from torch.nn.functional import pad

from kids_bo.games import LinearGame
from kids_bo.ids.gains import whiten

# As a share of the prior variance. With less noise, rounding would make variances negative.
NOISE_FLOOR = 1e-13


class LinearEstimator:
    """Weighted least squares as a Kalman filter, for many runs at once.

    Each action's variances are updated along with the covariance, so a round costs
    `O(k m² d + m d²)` whatever came before. A drifting bias is one more coordinate of the
    parameter, which every reading includes and no reward does.

    Attributes:
        mean: `runs x d` estimate.
        covariance: `runs x d x d`.
        reward_variance: `runs x k`.
        feedback_covariance: `runs x k x m x m`, of the noise-free feedback.
    """

    def __init__(self, game: LinearGame, runs: int) -> None:
        self.features, self.feedback, self.drift_var = game.features, game.feedback, game.drift_var
        self.noise_var = game.noise_var.clamp_min(NOISE_FLOOR * game.reading_var)
        if (self.noise_var > game.noise_var).any():
            warnings.warn(
                f"noise_var is below {NOISE_FLOOR:g} of a reading's prior variance, where float64 "
                f"fails, so {self.noise_var.min():g} is used. Lower norm_bound or the features.",
                stacklevel=2,
            )
        prior = torch.full_like(self.features.flatten(end_dim=-2)[0], game.norm_bound**2)
        if self.drift_var is not None:
            reads = (self.feedback != 0).any(dim=-1, keepdim=True) | game.is_bandit
            self.features = pad(self.features, (0, 1))
            self.feedback = torch.cat([self.feedback, reads], dim=-1)
            prior = pad(prior, (0, 1), value=game.reading_var)
        k, m, d = self.feedback.shape[-3:]
        self.mean = prior.new_zeros(runs, d)
        self.covariance = prior.diag().repeat(runs, 1, 1)
        self.reward_variance = (self.features.square() @ prior).expand(runs, k).clone()
        covariance = (self.feedback * prior) @ self.feedback.mT
        self.feedback_covariance = covariance.expand(runs, k, m, m).clone()
        self._runs = torch.arange(runs, device=prior.device)

    def features_of(self, actions: Tensor) -> Tensor:
        """Return the `runs x 1 x d` reward features of one action per run."""
        return self.features.expand(len(actions), -1, -1)[self._runs, actions].unsqueeze(-2)

    def feedback_of(self, actions: Tensor) -> Tensor:
        """Return the `runs x m x d` feedback maps of one action per run."""
        return self.feedback.expand(len(actions), -1, -1, -1)[self._runs, actions]

    def rewards(self) -> Tensor:
        """Return the `runs x k` estimated rewards."""
        return self._rewards_under(self.mean.unsqueeze(-2)).squeeze(-2)

    def reward_cross(self, direction: Tensor) -> Tensor:
        """Return the `runs x k` covariances of the rewards with a `runs x 1 x d` direction."""
        return self._rewards_under(direction @ self.covariance).squeeze(-2)

    def feedback_cross(self, direction: Tensor) -> Tensor:
        """Return the `runs x k x m x 1` covariances of the feedback with such a direction."""
        return self._feedback_under(direction @ self.covariance)

    def difference_variance(self, actions: Tensor) -> Tensor:
        """Return the `runs x k` variances of each reward less that of one action per run."""
        own = self.reward_variance[self._runs, actions].unsqueeze(-1)
        variance = self.reward_variance + own - 2 * self.reward_cross(self.features_of(actions))
        return variance.clamp_min(0).scatter(-1, actions.unsqueeze(-1), 0.0)

    def biased_reward_variance(self) -> Tensor:
        """Return the `runs x k` variances of each reward plus the bias, if there is one.

        Under a bias the level of the rewards is never learned, so their own variance never shrinks.
        """
        if self.drift_var is None:
            return self.reward_variance
        bias = self.covariance[:, -1:]
        return self.reward_variance + 2 * self._rewards_under(bias).squeeze(-2) + bias[..., -1]

    def update(self, maps: Tensor, observations: Tensor, noise_var: Tensor) -> None:
        """Learn from `runs x m` observations through `runs x m x d` maps, then move the bias."""
        cross = maps @ self.covariance
        surprise = observations.unsqueeze(-1) - maps @ self.mean.unsqueeze(-1)
        whitened = whiten(cross @ maps.mT, noise_var, torch.cat([cross, surprise], dim=-1))
        directions, surprise = whitened[..., :-1].contiguous(), whitened[..., -1:]
        self.mean += (directions * surprise).sum(dim=-2)
        self.covariance.baddbmm_(directions.mT, directions, alpha=-1)
        self.reward_variance -= self._rewards_under(directions).square().sum(dim=-2)
        for moved in self._feedback_under(directions).split(1, dim=-1):
            self.feedback_covariance.addcmul_(moved, moved.mT, value=-1)
        if self.drift_var is not None:
            reads = self.feedback[..., -1:]
            self.covariance[:, -1, -1] += self.drift_var
            self.feedback_covariance.addcmul_(reads, reads.mT, value=self.drift_var)

    def _rewards_under(self, parameters: Tensor) -> Tensor:
        """`runs x j x d -> runs x j x k`"""
        return parameters @ self.features.mT

    def _feedback_under(self, parameters: Tensor) -> Tensor:
        """`runs x j x d -> runs x k x m x j`"""
        readings = parameters @ self.feedback.flatten(-3, -2).mT
        return readings.mT.unflatten(-2, self.feedback.shape[-3:-1])
