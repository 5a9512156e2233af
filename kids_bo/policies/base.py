"""What all policies share: the checks at their door, and the draw of IDS."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import GLBGame, LinearGame
from kids_bo.ids.distribution import METHODS, Mixture, best_mixture

Game = TypeVar("Game", LinearGame, GLBGame)


class Policy(ABC, Generic[Game]):
    """Plays `runs` independent copies of a game.

    Args:
        game: What the learner knows.
        runs: The number of runs.
        seed: Seeds the policy's own generator. `None` draws a seed from torch's global one.
    """

    def __init__(self, game: Game, runs: int, seed: int | None) -> None:
        self.game: Game = game
        self.runs = checks.integer("runs", runs, 1)
        if game.runs not in (None, self.runs):
            raise checks.InputError(
                f"The game holds actions for {game.runs} runs, but runs is {runs}. "
                f"Pass runs={game.runs}."
            )
        self._round = 1
        self._generator = torch.Generator(game.features.device).manual_seed(_own(checks.seed(seed)))
        self._context: Tensor | None = None

    def ask(self, context: Any = None) -> Tensor:
        """Return the next action of each run, as a long tensor of shape `(runs,)`.

        Args:
            context: On a `ContextualGame`, one index or `(runs,)`. On a `GLBGame`, this round's
                `[runs x] k x d` arms, if they change.
        """
        self._context = self._checked_context(context)
        # A round is many small operations, a fifth of whose time is autograd's bookkeeping.
        with torch.inference_mode():
            actions = self._choose()
        return actions.clone()

    def tell(self, actions: Tensor, observations: Tensor, context: Any = None) -> None:
        """Learn from one round. Refused input leaves the policy unchanged.

        Args:
            actions: `(runs,)` indices of the actions played.
            observations: `(runs, m)` readings, or `(runs,)` if `m` is 1. On a `FiniteGame`,
                `(runs,)` signals.
            context: By default that of this round's `ask`.
        """
        context = self._checked_context(self._context if context is None else context)
        with torch.inference_mode():
            actions = checks.indices("actions", actions, self._count(context), (self.runs,))
            actions = actions.to(self.game.features.device)
            self._record(actions, self.game.readings(actions, observations), context)
        self._round, self._context = self._round + 1, None

    def recommend(self, context: Any = None) -> Tensor:
        """Return each run's action of the best estimated reward. It changes nothing."""
        return self._estimates(self._checked_context(context)).argmax(dim=-1)

    @abstractmethod
    def _estimates(self, context: Tensor | None) -> Tensor:
        """Return `runs x k` numbers that are ordered as the estimated rewards are."""

    @abstractmethod
    def _checked_context(self, context: Any) -> Tensor | None: ...

    @abstractmethod
    def _choose(self) -> Tensor: ...

    @abstractmethod
    def _record(self, actions: Tensor, readings: Tensor, context: Tensor | None) -> None: ...

    def _count(self, context: Tensor | None) -> int:
        """Return the number of actions in a context."""
        return self.game.num_actions

    def _normal(self, like: Tensor, *shape: int) -> Tensor:
        """Draw `shape x d` standard normal numbers, for `... x d` parameters."""
        return like.new_empty(*shape, like.shape[-1]).normal_(generator=self._generator)


def _own(seed: int) -> int:
    """Move the seeds that people type, since they may give the same one to their simulation.

    A policy whose draws are the very numbers behind the noise would get biased readings.
    """
    return seed + 2**31 if seed < 10**8 else seed


class RatioPolicy:
    """Lets a policy draw from the distribution of least information ratio, and show its work."""

    _generator: torch.Generator
    _scores: tuple[Tensor, Tensor] | None = None
    _mixture: Mixture

    @property
    def gaps(self) -> Tensor | None:
        """The `runs x k` gaps behind the last `ask`."""
        return None if self._scores is None else self._scores[0].clone()

    @property
    def gains(self) -> Tensor | None:
        """The `runs x k` gains behind it."""
        return None if self._scores is None else self._scores[1].clone()

    @property
    def distribution(self) -> Tensor | None:
        """The `runs x k` probabilities from which it drew."""
        if self._scores is None:
            return None
        return self._mixture.probabilities(self._scores[0].shape[-1])

    def _set_rule(self, method: str, exponent: float = 2.0) -> None:
        self._rule = checks.one_of("method", method, METHODS), exponent

    def _draw(self, gaps: Tensor, gains: Tensor) -> Tensor:
        self._scores = gaps, gains
        self._mixture = best_mixture(gaps, gains, *self._rule, self._generator)
        return self._mixture.draw(self._generator)
