"""The baseline for dueling games."""

import torch
from torch import Tensor

from kids_bo.games import LinearGame
from kids_bo.games.examples import DuelingGame
from kids_bo.ids.gaps import upper_bounds
from kids_bo.ids.sampling import argmax
from kids_bo.policies.linear import ConfidencePolicy
from kids_bo.policies.radius import Beta, Schedule


class MaxInP(ConfidencePolicy):
    """Plays the most uncertain duel between items that no other surely beats (Saha 2021)."""

    def __init__(
        self,
        game: LinearGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        beta: Beta | None = None,
        delta: Schedule | None = None,
    ) -> None:
        super().__init__(game, runs, seed, beta=beta, delta=delta)
        if not (isinstance(game, DuelingGame) and game.complete and game.drift_var is None):
            raise self._cannot_play("a game from dueling(items), without drift", "is another")
        self._pairs = game.pairs

    def _choose(self) -> Tensor:
        estimator = self._estimator
        first, second = self._pairs.T
        lead = estimator.feedback_under(estimator.mean.unsqueeze(-2))[..., 0, 0]
        variance = estimator.feedback_covariance[..., 0, 0]
        # Count the duels that each item surely loses, as the first of a pair and as the second.
        losses = lead.new_zeros(self.runs, int(second.max()) + 1)
        for items, sign in (first, 1), (second, -1):
            beaten = upper_bounds(sign * lead, variance, self._beta()) < 0
            losses.index_add_(-1, items, beaten.to(lead))
        both_unbeaten = (losses[:, first] == 0) & (losses[:, second] == 0)
        return argmax(torch.where(both_unbeaten, variance, -torch.inf), self._generator)
