"""Bias-robust IDS, which turns biased readings into duels (Kirschner 2021, §8.2.3 and §8.2.4)."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import LinearGame
from kids_bo.ids.sampling import draw, pick
from kids_bo.policies.ids import IDS


class _Reduction(IDS):
    """Algorithm 9: scores the `k` duels against the greedy action, and reads one in random order.

    `gaps`, `gains` and `distribution` are indexed by the challenger.
    """

    def __init__(self, game: LinearGame, runs: int, seed: int | None, **options: Any) -> None:
        super().__init__(game, runs, seed, **options)
        if not game.is_bandit:
            raise checks.InputError(
                f"{type(self).__name__} needs a game whose readings are its rewards, but this one "
                "has feedback maps. Pass feedback=None, or play it with IDS(game.with_drift())."
            )
        self._duel: Tensor | None = None

    @abstractmethod
    def _duel_noise(self, noise_var: Tensor, other_noise_var: Tensor) -> Tensor:
        """Return the noise variance of a duel, from those of its two actions' readings."""

    def _current_duel(self) -> Tensor:
        if self._duel is None:
            duel = torch.stack(self._decide(), dim=-1)
            swap = draw(torch.ones_like(duel), self._generator).bool().unsqueeze(-1)
            self._duel = torch.where(swap, duel.flip(-1), duel)
        return self._duel

    def _settle(self, first: Tensor, second: Tensor, difference: Tensor) -> None:
        estimator = self._estimator
        noise_var = self._duel_noise(estimator.noise_var[first], estimator.noise_var[second])
        maps = estimator.features_of(first) - estimator.features_of(second)
        estimator.update(maps, difference, noise_var.unsqueeze(-1))
        self._duel = None

    def _action_gaps(self, gaps: Tensor, greedy: Tensor) -> Tensor:
        return gaps + pick(gaps, greedy)

    def _feedback(self, greedy: Tensor, difference_variance: Tensor) -> tuple[Tensor, Tensor]:
        noise_var = self._estimator.noise_var
        noise_var = self._duel_noise(noise_var, noise_var[greedy].unsqueeze(-1))
        return difference_variance[..., None, None], noise_var.unsqueeze(-1)

    def _feedback_cross(self, greedy: Tensor, target: Tensor) -> Tensor:
        cross = self._estimator.reward_cross(target)
        return (cross - pick(cross, greedy))[..., None, None]


class TwoPointIDS(_Reduction):
    """Reads both sides of a duel in two rounds, and learns from their difference (Eq. 8.20).

    It withstands any bias that changes little from one round to the next.

    Args:
        game: A bandit game.
        runs: The number of independent runs.
        seed: Seeds the policy's own generator.
        bias_step: The most that the bias changes between two rounds, if that is not small beside
            the noise. Its square is added to a duel's noise variance.
        options: `beta`, `gain`, `method` and `exponent`, as for `IDS`.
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

    def ask(self) -> Tensor:
        return self._current_duel()[:, 0 if self._first_half is None else 1].clone()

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
        options: `beta`, `gain`, `method` and `exponent`, as for `IDS`.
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

    def ask(self) -> Tensor:
        return self._current_duel()[:, 0].clone()

    def _learn(self, actions: Tensor, observations: Tensor) -> None:
        if self._duel is None or not torch.equal(actions, self._duel[:, 0]):
            raise checks.InputError(
                "actions must be those that ask() has just returned, since only its coin flip "
                "cancels the bias. Call ask() and play its actions, or use TwoPointIDS."
            )
        self._settle(actions, self._duel[:, 1], 2 * observations)

    def _duel_noise(self, noise_var: Tensor, other_noise_var: Tensor) -> Tensor:
        return 2 * (noise_var + other_noise_var) + 4 * self._bias_var
