"""Baselines for confounded bandits, which centre the features on the mean of their own draw."""

import copy
import math
from abc import abstractmethod

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import LinearGame
from kids_bo.ids.sampling import draw
from kids_bo.policies.linear import LinearPolicy
from kids_bo.policies.snapshot import Snapshot


class _Centred(LinearPolicy):
    """A bias that is fixed before the draw cancels, and acts as noise of a reading's own size."""

    def __init__(self, game: LinearGame, runs: int, seed: int | None, delta: float) -> None:
        super().__init__(game, runs, seed)
        self._require_bandit()
        self._delta = checks.probability("delta", delta)
        plain = copy.copy(game)
        plain.drift_var, plain.prior_var = None, game.norm_bound**2
        self._estimator = type(self._estimator)(plain, self.runs)
        self._noise_var = game.noise_var.max().clamp_min(game.reading_var).view(1)
        self._features = game.features.expand(self.runs, -1, -1)
        self.distribution: Tensor | None = None
        self._asked: Tensor | None = None

    def _choose(self) -> Tensor:
        if self._asked is None:
            self.distribution = self._distribution()
            self._asked = draw(self.distribution, self._generator)
        return self._asked

    @abstractmethod
    def _distribution(self) -> Tensor: ...

    @abstractmethod
    def _update(self, played: Tensor, centre: Tensor, observations: Tensor) -> None:
        """Learn from the `runs x 1 x d` centred features of the actions played."""

    def _learn(self, actions: Tensor, observations: Tensor) -> None:
        self._require_asked(actions, self._asked, "only its draw cancels the bias")
        assert self.distribution is not None
        centre = self.distribution.unsqueeze(-2) @ self._features
        self._update(self._estimator.features_of(actions) - centre, centre, observations)
        self._asked = None


class BOSE(_Centred):
    """Spreads its draw over the plausible maximizers (Krishnamurthy, Wu and Syrgkanis 2018).

    Args:
        delta: The confidence level of its radius.

    Attributes:
        distribution: `runs x k` probabilities behind the last `ask`, or `None` before it.
    """

    def __init__(
        self, game: LinearGame, runs: int = 1, seed: int | None = None, *, delta: float = 0.05
    ) -> None:
        super().__init__(game, runs, seed, delta)

    def _distribution(self) -> Tensor:
        """Find the centre of the smallest ball around those actions, by Frank-Wolfe steps."""
        t, d = self._round, self._features.shape[-1]
        radius = 1 + math.sqrt(d * math.log1p(t / d) + 2 * math.log(t / self._delta))
        now = Snapshot(self._estimator, radius**2, self._generator)
        plausible, squares = now.plausible, now.pairwise_variance
        # The ball moves little in a round, so the last answer is a good start.
        weights = plausible * (
            1e-9 + (squares[:, 0] * 0 if self.distribution is None else self.distribution)
        )
        weights = weights / weights.sum(dim=-1, keepdim=True)
        for _ in range(1000):
            spread = (squares @ weights.unsqueeze(-1)).squeeze(-1)
            average = (spread * weights).sum(dim=-1, keepdim=True) / 2
            farthest, index = ((spread - average) * plausible).max(dim=-1, keepdim=True)
            if not (loose := farthest > 1.01 * average).any():
                break
            step = torch.where(loose, (1 - average / farthest) / 2, 0)
            weights = (weights * (1 - step)).scatter_add(-1, index, step)
        return weights

    def _update(self, played: Tensor, centre: Tensor, observations: Tensor) -> None:
        self._estimator.update(played, observations, self._noise_var)


class SemiTS(_Centred):
    """Thompson sampling with a centred estimator (Kim and Paik 2019).

    Args:
        delta: Its draws are widened by `sqrt(2 log(2 / delta))`.
        samples: The draws from which each action's probability is counted.

    Attributes:
        distribution: `runs x k` probabilities behind the last `ask`, or `None` before it.
    """

    def __init__(
        self,
        game: LinearGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        delta: float = 0.05,
        samples: int = 1000,
    ) -> None:
        super().__init__(game, runs, seed, delta)
        self._samples = checks.integer("samples", samples, 1)

    def _distribution(self) -> Tensor:
        normal = math.sqrt(2 * math.log(2 / self._delta)) * self._normal(
            self._estimator.mean, self._samples
        )
        rewards = self._estimator.rewards_under(self._estimator.sample(normal))
        winners = rewards.max(dim=-1).indices
        wins = torch.zeros_like(rewards[:, 0]).scatter_add(
            -1, winners, torch.ones_like(rewards[..., 0])
        )
        return wins / self._samples

    def _update(self, played: Tensor, centre: Tensor, observations: Tensor) -> None:
        assert self.distribution is not None
        spread = self.distribution.sqrt().unsqueeze(-1) * (self._features - centre)
        # The draw's covariance enters as readings of 0, in no more rows than it needs.
        rows = torch.linalg.qr(spread, mode="r").R
        readings = torch.cat([2 * observations, torch.zeros_like(rows[..., 0])], dim=-1)
        self._estimator.update(torch.cat([played, rows], dim=-2), readings, self._noise_var)
