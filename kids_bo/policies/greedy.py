"""The baselines that trust their estimate."""

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import LinearGame
from kids_bo.ids.sampling import argmax
from kids_bo.policies.linear import LinearPolicy


class Greedy(LinearPolicy):
    """Plays the best estimated reward."""

    _takes_contexts = True

    def _choose(self) -> Tensor:
        return argmax(self._belief().rewards, self._generator)


class ExploreThenCommit(LinearPolicy):
    """Plays the actions that read something in turn, and then the best estimate for good.

    Args:
        explore: The rounds before it commits. For `n` rounds in all, take about `n ** (2/3)`.
    """

    def __init__(
        self, game: LinearGame, runs: int = 1, seed: int | None = None, *, explore: int = 100
    ) -> None:
        super().__init__(game, runs, seed)
        self._reads = game.feedback.flatten(-2).any(dim=-1).expand(self.runs, -1)
        explore = checks.integer("explore", explore, 0)
        self._explore = explore if self._reads.any() else 0
        self._commitment: Tensor | None = None

    def _choose(self) -> Tensor:
        if self._round <= self._explore:
            return self._next_reader()
        if self._commitment is None:
            self._commitment = argmax(self._estimator.rewards, self._generator)
        return self._commitment

    def _next_reader(self) -> Tensor:
        """Return whose turn it is among the actions that read something, or 0 if none does."""
        counts = self._reads.cumsum(dim=-1)
        turn = (self._round - 1) % counts[:, -1:].clamp_min(1)
        return torch.searchsorted(counts, turn + 1).squeeze(-1) % counts.shape[-1]
