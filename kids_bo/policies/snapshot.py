"""What a policy believes in one round: all that a gap or a gain may depend on."""

from functools import cached_property

import torch
from torch import Generator, Tensor

from kids_bo.ids import directed_gain
from kids_bo.ids.gaps import upper_bounds
from kids_bo.ids.sampling import argmax, pick
from kids_bo.policies.estimator import LinearEstimator


class Snapshot:
    """The argument of a gain or gap of your own, which returns `runs x k` values. Read it only.

    Attributes:
        beta: The squared confidence radius, a number or `runs x 1`.
        covariance: `runs x d x d`.
        rewards: `runs x k` estimates.
        greedy: `(runs,)` actions of the largest estimate.
    """

    def __init__(
        self, estimator: LinearEstimator, beta: Tensor | float, generator: Generator
    ) -> None:
        self._estimator, self._generator, self.beta = estimator, generator, beta
        self.covariance, self.rewards = estimator.covariance, estimator.rewards
        self.greedy = self.argmax(self.rewards)

    @property
    def mean(self) -> Tensor:
        """`runs x d` estimate of the parameter. On a game with drift, the bias comes last."""
        return self._estimator.mean

    @property
    def features(self) -> Tensor:
        """`runs x k x d`."""
        return self._estimator.features.expand(len(self.rewards), -1, -1)

    @property
    def reward_variance(self) -> Tensor:
        """`runs x k`, with the bias if there is one."""
        return self._estimator.biased_reward_variance().clamp_min(0)

    @cached_property
    def difference_variance(self) -> Tensor:
        """`runs x k` variances of each reward less the greedy one."""
        return self._estimator.difference_variance(self.greedy)

    @cached_property
    def relative_bounds(self) -> Tensor:
        """`runs x k` upper bounds on the rewards, if the greedy one is as estimated."""
        bounds = upper_bounds(self.rewards, self.difference_variance, self.beta)
        return self._estimator.capped(bounds, self.greedy)

    @cached_property
    def upper_bounds(self) -> Tensor:
        """`runs x k` upper bounds on the rewards, as UCB takes them."""
        return upper_bounds(self.rewards, self.reward_variance, self.beta)

    @property
    def rival(self) -> Tensor:
        """`(runs,)` actions, other than the greedy ones, of the largest relative bound."""
        return self.argmax(self.without_greedy(self.relative_bounds))

    @property
    def feedback_covariance(self) -> Tensor:
        """`runs x k x m x m`, of each action's noise-free feedback."""
        return self._estimator.feedback_covariance

    @property
    def noise_var(self) -> Tensor:
        """`[runs x] k x 1`."""
        return self._estimator.noise_column

    def feedback_under(self, parameters: Tensor) -> Tensor:
        """Return each action's noise-free feedback, `runs x j x d -> runs x k x m x j`."""
        return self._estimator.feedback_under(parameters)

    def features_of(self, actions: Tensor) -> Tensor:
        """Return the `runs x d` features of one action per run."""
        return self._estimator.features_of(actions).squeeze(-2)

    def information_about(self, direction: Tensor) -> Tensor:
        """Return each action's information about `direction @ θ`, `runs x d -> runs x k`."""
        return self._information(direction.to(self.covariance).unsqueeze(-2))

    def information_between(self, actions: Tensor, others: Tensor) -> Tensor:
        """Return the same about the difference between the rewards of two actions per run."""
        rows = self._estimator.features_of
        return self._information(rows(actions) - rows(others))

    def _information(self, direction: Tensor) -> Tensor:
        moved = direction.bmm(self.covariance)
        variance = moved.bmm(direction.mT)
        cross = self.feedback_under(moved)
        return directed_gain(self.feedback_covariance, self.noise_var, cross, variance).squeeze(-1)

    def largest(self, directions: Tensor) -> Tensor:
        """Return the exact maxima of `runs x j x d` directions over all plausible parameters."""
        return self._estimator.largest(directions, self.beta)

    def argmax(self, scores: Tensor) -> Tensor:
        """Return the `(runs,)` best actions, with ties broken by the policy's generator."""
        return argmax(scores, self._generator)

    def without_greedy(self, scores: Tensor) -> Tensor:
        """Return `runs x k` scores in which the greedy action has minus infinity."""
        return scores.scatter(-1, self.greedy.unsqueeze(-1), -torch.inf)

    @cached_property
    def pairwise_variance(self) -> Tensor:
        """`runs x k x k` variances of the differences between rewards."""
        features = self.features - self.features_of(self.greedy).unsqueeze(-2)
        covariance = features @ self.covariance @ features.mT
        variance = covariance.diagonal(dim1=-2, dim2=-1)
        return (variance.unsqueeze(-1) + variance.unsqueeze(-2) - 2 * covariance).clamp_min(0)

    @cached_property
    def pairwise_bounds(self) -> Tensor:
        """`runs x k` upper bounds on each action's regret, from its differences to all others."""
        return self._pairwise(+1).amax(dim=-1)

    @cached_property
    def plausible(self) -> Tensor:
        """`runs x k` flags of the actions that no other one surely beats."""
        return self._pairwise(-1).amax(dim=-1) <= 0

    def _pairwise(self, side: int) -> Tensor:
        """Bound each lead of action `b` over `a`, at `[:, a, b]`, from above (+1) or below (-1)."""
        lead = self.rewards.unsqueeze(-2) - self.rewards.unsqueeze(-1)
        beta = self.beta.unsqueeze(-1) if isinstance(self.beta, Tensor) else self.beta
        return side * upper_bounds(side * lead, self.pairwise_variance, beta)


class DuelSnapshot(Snapshot):
    """Each action stands for its duel with the greedy one, whose noise the policy sets."""

    duel_noise: Tensor

    @property
    def feedback_covariance(self) -> Tensor:
        return self.difference_variance[..., None, None]

    @property
    def noise_var(self) -> Tensor:
        return self.duel_noise.unsqueeze(-1)

    def feedback_under(self, parameters: Tensor) -> Tensor:
        rewards = self._estimator.rewards_under(parameters)
        greedy = self.greedy.unsqueeze(-1).expand(rewards.shape[:-1])
        return (rewards - pick(rewards, greedy)).mT.unsqueeze(-2)
