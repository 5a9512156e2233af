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

# BOSE's ball is found once no action's squared distance from its centre is this many times the
# mean of those that are drawn.
BALL_TOLERANCE = 1.01
MAX_BALL_STEPS = 1000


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
    def _distribution(self) -> Tensor:
        """Return the `runs x k` probabilities of this round."""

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
        t, d = self._round, self._features.shape[-1]
        radius = 1 + math.sqrt(d * math.log1p(t / d) + 2 * math.log(t / self._delta))
        now = Snapshot(self._estimator, radius**2, self._generator)
        # The ball moves little in a round, so the last answer is a good start.
        last = torch.zeros_like(now.rewards) if self.distribution is None else self.distribution
        return _ball_centre(now.pairwise_variance, now.plausible, last)

    def _update(self, played: Tensor, centre: Tensor, observations: Tensor) -> None:
        self._estimator.update(played, observations, self._noise_var)


def _ball_centre(squares: Tensor, included: Tensor, start: Tensor) -> Tensor:
    """Return the weights whose mean is the centre of the smallest ball around some actions.

    Each Frank-Wolfe step moves weight to the action that is farthest from the mean.

    Args:
        squares: `runs x k x k` squared distances between the actions.
        included: `runs x k` flags of those that the ball must hold.
        start: `runs x k` weights to start from, which may all be 0.
    """
    weights = included * (1e-9 + start)
    weights = weights / weights.sum(dim=-1, keepdim=True)
    for _ in range(MAX_BALL_STEPS):
        mean_squares = (squares @ weights.unsqueeze(-1)).squeeze(-1)
        variance = (mean_squares * weights).sum(dim=-1, keepdim=True) / 2
        from_centre = mean_squares - variance
        farthest, index = (from_centre * included).max(dim=-1, keepdim=True)
        loose = farthest > BALL_TOLERANCE * variance
        if not loose.any():
            break
        step = torch.where(loose, (1 - variance / farthest) / 2, 0)
        weights = (weights * (1 - step)).scatter_add(-1, index, step)
    return weights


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
        widening = math.sqrt(2 * math.log(2 / self._delta))
        normal = widening * self._normal(self._estimator.mean, self._samples)
        rewards = self._estimator.rewards_under(self._estimator.sample(normal))
        winners = rewards.max(dim=-1).indices
        ones = torch.ones_like(rewards[..., 0])
        wins = torch.zeros_like(rewards[:, 0]).scatter_add(-1, winners, ones)
        return wins / self._samples

    def _update(self, played: Tensor, centre: Tensor, observations: Tensor) -> None:
        assert self.distribution is not None
        spread = self.distribution.sqrt().unsqueeze(-1) * (self._features - centre)
        # The draw's covariance enters as readings of 0, in no more rows than it needs.
        rows = torch.linalg.qr(spread, mode="r").R
        readings = torch.cat([2 * observations, torch.zeros_like(rows[..., 0])], dim=-1)
        self._estimator.update(torch.cat([played, rows], dim=-2), readings, self._noise_var)
