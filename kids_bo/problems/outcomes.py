"""Finite games, in which each round draws a hidden outcome."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Any

from torch import Tensor

from kids_bo import checks
from kids_bo.games import FiniteGame, classics
from kids_bo.ids.sampling import draw, pick
from kids_bo.problems.base import Named, ShiftedInside


class OutcomeProblem(ShiftedInside):
    """A finite game, played against a distribution of its outcomes.

    Args:
        theta: `[runs x] d` distributions. By default each run draws one uniformly.
        bits: If the outcomes are so many independent bits, a run draws the chance of each instead.
    """

    def __init__(
        self, runs: int, seed: int, game: FiniteGame, theta: Tensor | None = None, bits: int = 0
    ) -> None:
        super().__init__(runs, seed)
        if theta is None:
            theta = self._of_bits(bits) if bits else self._any_weights(len(game.outcome_names))
        self.game = game
        self.theta = (theta / theta.sum(dim=-1, keepdim=True)).expand(runs, -1)
        rewards = self.theta @ game.rewards.T
        self._gaps = rewards.amax(dim=-1, keepdim=True) - rewards

    def observe(self, actions: Tensor) -> Tensor:
        chances = self.theta
        if self._shift:
            logs = chances.log()
            logs[:, -1] += self._shift
            chances = logs.softmax(dim=-1)
        return self.game.signals[actions, draw(chances, self._generator)]

    def regret(self, actions: Tensor) -> Tensor:
        return pick(self._gaps, actions).squeeze(-1)

    def _of_bits(self, bits: int) -> Tensor:
        """Draw each bit's chance, and return the `runs x 2^bits` chances of all their patterns."""
        chances = self.uniform(bits, 1)
        # This is the chance where a pattern has a 1, and one less the chance where it has a 0.
        of_each_bit = (chances - 1 + classics.all_bits("bits", bits)).abs()
        return of_each_bit.prod(dim=-2)

    def _any_weights(self, outcomes: int) -> Tensor:
        """Draw exponential weights, whose shares are uniform over all distributions."""
        return -(1 - self.uniform(outcomes)).log()


def _maker(build: Callable[..., FiniteGame]) -> Callable[..., OutcomeProblem]:
    """Return a maker whose settings are `theta` and those of the game."""

    def make(runs: int, seed: int, theta: Any = None, **settings: Any) -> OutcomeProblem:
        game = build(**settings)
        return OutcomeProblem(runs, seed, game, _checked(theta, game))

    # `get` reads a problem's settings from this signature, so the game's replace `**settings`.
    *own, _settings = signature(make).parameters.values()
    of_game = (p.replace(kind=Parameter.KEYWORD_ONLY) for p in signature(build).parameters.values())
    make.__signature__ = Signature([*own, *of_game])  # type: ignore[attr-defined]
    return make


def _coin_maker(build: Callable[[int], FiniteGame]) -> Callable[..., OutcomeProblem]:
    def make(runs: int, seed: int, theta: Any = None, coins: int = 3) -> OutcomeProblem:
        game = build(coins)
        return OutcomeProblem(runs, seed, game, _checked(theta, game), bits=coins)

    return make


def _checked(theta: Any, game: FiniteGame) -> Tensor | None:
    return None if theta is None else checks.distribution("theta", theta, len(game.outcome_names))


NAMED = {
    "apple-tasting": Named("Sell an apple unseen, or taste it", _maker(classics.apple_tasting)),
    "label-efficient": Named("Guess a label blindly, or buy it", _maker(classics.label_efficient)),
    "dynamic-pricing": Named(
        "Three prices, and only whether each sale was made", _maker(classics.dynamic_pricing)
    ),
    "bernoulli-bandit": Named(
        "Three coins, as a finite game", _coin_maker(classics.bernoulli_bandit)
    ),
    "finite-dueling": Named(
        "Duels of three coins, as a finite game", _coin_maker(classics.finite_dueling)
    ),
    "blind-choice": Named(
        "No feedback, but one action that is always better", _maker(classics.blind_choice)
    ),
}
