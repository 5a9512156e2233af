"""What all policies share: `ask`, `tell` and `recommend`, and the checks of their input."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import GLBGame, LinearGame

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
        self._generator = torch.Generator(game.features.device)
        self._generator.manual_seed(_private_seed(checks.seed(seed)))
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
        self._round += 1
        self._context = None

    def recommend(self, context: Any = None) -> Tensor:
        """Return each run's action of the best estimated reward. It changes nothing."""
        return self._estimates(self._checked_context(context)).argmax(dim=-1)

    @abstractmethod
    def _estimates(self, context: Tensor | None) -> Tensor:
        """Return `runs x k` numbers that are ordered as the estimated rewards are."""

    @abstractmethod
    def _checked_context(self, context: Any) -> Tensor | None:
        """Refuse a context that does not fit the game, and else return it as a tensor."""

    @abstractmethod
    def _choose(self) -> Tensor:
        """Return the `(runs,)` actions of this round, whose context is `_context`."""

    @abstractmethod
    def _record(self, actions: Tensor, readings: Tensor, context: Tensor | None) -> None:
        """Learn from a round whose input has been checked."""

    def _count(self, context: Tensor | None) -> int:
        """Return the number of actions in a context."""
        return self.game.num_actions

    def _normal(self, like: Tensor, *shape: int) -> Tensor:
        """Draw `shape x d` standard normal numbers, for `... x d` parameters."""
        return like.new_empty(*shape, like.shape[-1]).normal_(generator=self._generator)


def _private_seed(seed: int) -> int:
    """Move the seeds that people type, since they may give the same one to their simulation.

    A policy whose draws are the very numbers behind the noise would get biased readings.
    """
    return seed + 2**31 if seed < 10**8 else seed
