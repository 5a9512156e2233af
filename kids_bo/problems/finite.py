"""A problem with finitely many actions, which the learner is told is a linear game."""

import torch
from torch import Tensor

from kids_bo.games import LinearGame
from kids_bo.problems.base import Problem
from kids_bo.problems.biases import Bias


class GameProblem(Problem):
    """The truth is a table, so it need not lie in the span of the game's features.

    Args:
        game: What the learner is told. It also sets the noise.
        rewards: `[runs x] k` true rewards.
        readings: `[runs x] k x m` noise-free feedback. For a bandit, the default is the rewards.
        bias: Is applied to the noisy readings.
    """

    def __init__(
        self,
        runs: int,
        seed: int,
        game: LinearGame,
        rewards: Tensor,
        readings: Tensor | None = None,
        bias: Bias | None = None,
    ) -> None:
        super().__init__(runs, seed)
        self.game, self._bias = game, bias
        self.drifts = bias is not None
        self._gaps = (rewards.amax(dim=-1, keepdim=True) - rewards).expand(runs, -1)
        if readings is None and not game.is_bandit:
            raise ValueError("A game with feedback maps needs its readings, but none came.")
        readings = rewards.unsqueeze(-1) if readings is None else readings
        self._readings = readings.expand(runs, -1, -1)
        self._each_run = torch.arange(runs)

    def observe(self, actions: Tensor) -> Tensor:
        noise = self.game.noise_var[actions, None].sqrt() * self.normal(self._readings.shape[-1])
        readings = self._readings[self._each_run, actions] + noise
        return readings if self._bias is None else self._bias(readings)

    def regret(self, actions: Tensor) -> Tensor:
        return self._gaps[self._each_run, actions]
