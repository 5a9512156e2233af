"""Bias-robust IDS, which turns biased readings into duels (Kirschner 2021, §8.2.3 and §8.2.4)."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import LinearGame
from kids_bo.ids.sampling import draw, pick
from kids_bo.policies.ids import IDS
from kids_bo.policies.snapshot import DuelSnapshot


class _Reduction(IDS):
    """Algorithm 9: scores the `k` duels against the greedy action, and reads one in random order.

    `gaps`, `gains` and `distribution` are indexed by the challenger.
    """

    _takes_contexts = False

    def __init__(self, game: LinearGame, runs: int, seed: int | None, **options: Any) -> None:
        super().__init__(game, runs, seed, **options)
        self._require_bandit()
        self._duel: Tensor | None = None

    def _reads_rewards(self) -> bool:
        return False

    @abstractmethod
    def _duel_noise(self, noise_var: Tensor, other_noise_var: Tensor) -> Tensor:
        """Return the noise variance of a duel, from those of its two actions' readings."""

    def _current_duel(self) -> Tensor:
        """Return the `runs x 2` actions of the duel under way, in the order of reading."""
        if self._duel is None:
            self._duel = self._new_duel()
        return self._duel

    def _new_duel(self) -> Tensor:
        now = DuelSnapshot(self._estimator, self._beta(), self._generator)
        gaps = self._variant.gap(now)
        noise_var = self._estimator.noise_var
        now.duel_noise = self._duel_noise(noise_var, noise_var[now.greedy].unsqueeze(-1))
        # A duel costs the gaps of both of its actions.
        challenger = self._draw(gaps + pick(gaps, now.greedy), self._variant.gain(now))
        duel = torch.stack([now.greedy, challenger], dim=-1)
        swap = draw(torch.ones_like(duel), self._generator).bool().unsqueeze(-1)
        return torch.where(swap, duel.flip(-1), duel)

    def _settle(self, first: Tensor, second: Tensor, difference: Tensor) -> None:
        """End the duel, and learn from a reading of the first action's lead over the second."""
        estimator = self._estimator
        noise_var = self._duel_noise(estimator.noise_var[first], estimator.noise_var[second])
        maps = estimator.features_of(first) - estimator.features_of(second)
        estimator.update(maps, difference, noise_var.unsqueeze(-1))
        self._duel = None


class TwoPointIDS(_Reduction):
    """Reads both sides of a duel in two rounds, and learns from their difference (Eq. 8.20).

    It withstands any bias that changes little from one round to the next.

    Args:
        game: A bandit game.
        runs: The number of independent runs.
        seed: Seeds the policy's own generator.
        bias_step: The most that the bias changes between two rounds, if that is not small beside
            the noise. Its square is added to a duel's noise variance.
        options: Those of `IDS`.
    """

    def __init__(
        self,
        game: LinearGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        bias_step: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(game, runs, seed, **options)
        self._bias_var = checks.number("bias_step", bias_step) ** 2
        self._first_half: tuple[Tensor, Tensor] | None = None

    def _choose(self) -> Tensor:
        return self._current_duel()[:, 0 if self._first_half is None else 1]

    def _learn(self, actions: Tensor, observations: Tensor) -> None:
        if self._first_half is None:
            self._first_half = actions, observations.clone()
        else:
            first, reading = self._first_half
            self._settle(first, actions, reading - observations)
            self._first_half = None

    def _duel_noise(self, noise_var: Tensor, other_noise_var: Tensor) -> Tensor:
        return noise_var + other_noise_var + self._bias_var


class OnePointIDS(_Reduction):
    """Reads one side of a duel at random, and takes twice that as the difference (Eq. 8.21).

    It withstands any bounded bias, however fast, and fails under a drift that grows without bound.

    Args:
        game: A bandit game.
        runs: The number of independent runs.
        seed: Seeds the policy's own generator.
        bias_bound: The size of a noise-free reading, bias included, all of which acts as noise on
            the duel. The default is a reading's prior standard deviation.
        options: Those of `IDS`.
    """

    def __init__(
        self,
        game: LinearGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        bias_bound: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(game, runs, seed, **options)
        self._bias_var = (
            game.reading_var if bias_bound is None else checks.number("bias_bound", bias_bound) ** 2
        )

    def _choose(self) -> Tensor:
        return self._current_duel()[:, 0]

    def _learn(self, actions: Tensor, observations: Tensor) -> None:
        asked = None if self._duel is None else self._duel[:, 0]
        self._require_asked(actions, asked, "only its coin flip cancels the bias")
        self._settle(actions, self._current_duel()[:, 1], 2 * observations)

    def _duel_noise(self, noise_var: Tensor, other_noise_var: Tensor) -> Tensor:
        return 2 * (noise_var + other_noise_var) + 4 * self._bias_var
