"""The baselines, which take each reward to be observed directly."""

import copy

from torch import Tensor

from kids_bo.games.linear import LinearGame, checked_game
from kids_bo.ids.gaps import upper_bounds
from kids_bo.ids.improvement import expected_improvement
from kids_bo.ids.sampling import argmax
from kids_bo.policies.linear import ConfidencePolicy, LinearPolicy
from kids_bo.policies.radius import Beta, Schedule


class UCB(ConfidencePolicy):
    """Plays the largest upper confidence bound.

    On a game `with_drift`, the bound's width is that of the predicted reading, bias included.

    Args:
        beta: The squared confidence radius: a number, a function from the round `t` (counted from
            1) to one, or a name. `"practical"`, the default, is 4 and grows like `log t` after
            3,000 rounds. `"logarithmic"` is `max(4, 2 log t)`. `"provable"` holds the true
            parameter with probability `1 - delta`, if its norm is within the game's bound.
        delta: For the provable radius: a number or a function of `t`, by default `1 / (t log t)`.
        weighted: `False` takes every action to be as noisy as the noisiest.
    """

    _takes_contexts = True

    def __init__(
        self,
        game: LinearGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        beta: Beta | None = None,
        delta: Schedule | None = None,
        weighted: bool = True,
    ) -> None:
        if not weighted:
            game = copy.copy(checked_game(game))
            game.noise_var = game.noise_var.max().expand_as(game.noise_var)
        super().__init__(game, runs, seed, beta=beta, delta=delta)

    def _choose(self) -> Tensor:
        belief = self._belief()
        bounds = upper_bounds(belief.rewards, belief.biased_reward_variance(), self._beta())
        return argmax(bounds, self._generator)


class EI(LinearPolicy):
    """Plays the largest expected improvement over the best estimated reward."""

    _takes_contexts = True

    def _choose(self) -> Tensor:
        belief = self._belief()
        improvements = expected_improvement(belief.rewards, belief.biased_reward_variance())
        return argmax(improvements, self._generator)
