"""What all policies on a linear game share: the checks, the estimator and the radius."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games.contextual import ContextualGame
from kids_bo.games.linear import LinearGame, checked_game
from kids_bo.ids.distribution import METHODS, Mixture, best_mixture
from kids_bo.policies.constrained import ConstrainedEstimator
from kids_bo.policies.estimator import LinearEstimator
from kids_bo.policies.radius import Beta, Radius, Schedule


class LinearPolicy(ABC):
    """Plays `runs` independent copies of a game.

    Args:
        game: What the learner knows.
        runs: The number of runs.
        seed: Seeds the policy's own generator. `None` draws a seed from torch's global one.
    """

    _takes_contexts = False

    def __init__(self, game: LinearGame, runs: int = 1, seed: int | None = None) -> None:
        self.game = checked_game(game)
        self.runs = checks.integer("runs", runs, 1)
        for own in (*game.features.shape[:-2], *game.feedback.shape[:-3]):
            if own != self.runs:
                raise checks.InputError(
                    f"The game holds actions for {own} runs, but runs is {runs}. Pass runs={own}."
                )
        if isinstance(game, ContextualGame) and not self._takes_contexts:
            raise checks.InputError(
                f"{type(self).__name__} takes no contexts. ContextualIDS, IDS, BayesianIDS, UCB, "
                "EI, ThompsonSampling and Greedy can play a ContextualGame."
            )
        self._round = 1
        estimator = LinearEstimator if game.constraint is None else ConstrainedEstimator
        self._estimator = estimator(game, self.runs)
        self._generator = torch.Generator(game.features.device).manual_seed(checks.seed(seed))
        self._context: Tensor | None = None

    @property
    def estimated_rewards(self) -> Tensor:
        """`runs x k` estimates of each action's reward, or `runs x contexts x k`."""
        rewards = self._estimator.rewards.clone()
        contextual = isinstance(self.game, ContextualGame)
        return rewards.unflatten(-1, (self.game.contexts, -1)) if contextual else rewards

    def ask(self, context: Any = None) -> Tensor:
        """Return the next action of each run, as a long tensor of shape `(runs,)`.

        Args:
            context: On a `ContextualGame`, one index or `(runs,)`.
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
        k = self.game.num_actions
        with torch.inference_mode():
            actions = checks.indices("actions", actions, k, (self.runs,))
            actions = actions.to(self.game.features.device)
            readings = self.game.readings(actions, observations)
            self._learn(actions if context is None else actions + k * context, readings)
        self._round, self._context = self._round + 1, None

    def _checked_context(self, context: Any) -> Tensor | None:
        contextual = isinstance(self.game, ContextualGame)
        if contextual == (context is None):
            raise checks.InputError(
                "A ContextualGame needs a context in each round, but none came. Call ask(context)."
                if contextual
                else "Only a ContextualGame takes a context, and this is none. Leave it out."
            )
        if context is None:
            return None
        context = checks.indices("context", context, self.game.contexts, (self.runs,), ())
        return context.to(self.game.features.device).expand(self.runs)

    def _belief(self) -> LinearEstimator:
        """Return the belief about the actions of this round."""
        if self._context is None:
            return self._estimator
        runs = torch.arange(self.runs, device=self._context.device)
        return self._belief_in(runs, self._context)

    def _belief_in(self, runs: Tensor, contexts: Tensor) -> LinearEstimator:
        own = torch.arange(k := self.game.num_actions, device=runs.device)
        return self._estimator.restricted(runs, k * contexts.unsqueeze(-1) + own)

    @abstractmethod
    def _choose(self) -> Tensor: ...

    def _learn(self, actions: Tensor, observations: Tensor) -> None:
        self._estimator.learn(actions, observations)

    def _normal(self, *shape: int) -> Tensor:
        """Draw `shape x d` standard normal numbers."""
        like = self._estimator.mean
        return like.new_empty(*shape, like.shape[-1]).normal_(generator=self._generator)

    def _cannot_play(self, need: str, fact: str) -> checks.InputError:
        return checks.InputError(
            f"{type(self).__name__} needs {need}, but this one {fact}. IDS, AsymptoticIDS, "
            "BayesianIDS, GCB and PEGE can play any linear game."
        )

    def _require_bandit(self) -> None:
        if not self.game.is_bandit:
            raise self._cannot_play("a game whose readings are its rewards", "has feedback maps")

    def _require_asked(self, actions: Tensor, asked: Tensor | None, reason: str) -> None:
        if asked is None or not torch.equal(actions, asked):
            raise checks.InputError(
                f"actions must be those that ask() has just returned, since {reason}. Call ask() "
                "and play its actions, or use IDS or TwoPointIDS, which learn from any."
            )


class ConfidencePolicy(LinearPolicy):
    """A policy with a confidence radius."""

    def __init__(
        self,
        game: LinearGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        beta: Beta | None = None,
        delta: Schedule | None = None,
    ) -> None:
        super().__init__(game, runs, seed)
        self._radius = Radius("practical" if beta is None else beta, delta, self._estimator)

    def _beta(self) -> Tensor | float:
        return self._radius.at(self._round)


class RatioPolicy(LinearPolicy):
    """A policy that draws from the distribution of least information ratio, and shows its work."""

    _scores: tuple[Tensor, Tensor] | None = None
    _mixture: Mixture | None = None

    @property
    def gaps(self) -> Tensor | None:
        return None if self._scores is None else self._scores[0].clone()

    @property
    def gains(self) -> Tensor | None:
        return None if self._scores is None else self._scores[1].clone()

    @property
    def distribution(self) -> Tensor | None:
        return None if self._mixture is None else self._mixture.probabilities(self.game.num_actions)

    def _set_rule(self, method: str, exponent: float = 2.0) -> None:
        self._rule = checks.one_of("method", method, METHODS), exponent

    def _draw(self, gaps: Tensor, gains: Tensor) -> Tensor:
        self._scores = gaps, gains
        self._mixture = best_mixture(gaps, gains, *self._rule, self._generator)
        return self._mixture.draw(self._generator)
