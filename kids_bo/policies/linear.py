"""What all policies on a linear game share: the estimator, the contexts and the radius."""

from typing import Any

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import ContextualGame, GLBGame
from kids_bo.games.classes import warn_if_hopeless
from kids_bo.games.linear import LinearGame, checked_game
from kids_bo.policies.base import Policy
from kids_bo.policies.constrained import ConstrainedEstimator
from kids_bo.policies.estimator import LinearEstimator
from kids_bo.policies.radius import Beta, Radius, Schedule


class LinearPolicy(Policy[LinearGame]):
    _takes_contexts = False

    def __init__(self, game: LinearGame, runs: int = 1, seed: int | None = None) -> None:
        if isinstance(game, GLBGame):
            raise checks.InputError(
                f"{type(self).__name__} needs a linear game. IDS, OFUGLB, GLMUCB, EllipsoidUCB and "
                "ECOLog can play a GLBGame."
            )
        super().__init__(checked_game(game), runs, seed)
        if isinstance(game, ContextualGame) and not self._takes_contexts:
            raise checks.InputError(
                f"{type(self).__name__} takes no contexts. ContextualIDS, IDS, BayesianIDS, UCB, "
                "EI, ThompsonSampling and Greedy can play a ContextualGame."
            )
        warn_if_hopeless(game)
        estimator = LinearEstimator if game.constraint is None else ConstrainedEstimator
        self._estimator = estimator(game, self.runs)

    @property
    def estimated_rewards(self) -> Tensor:
        """`runs x k` estimates of each action's reward, or `runs x contexts x k`."""
        rewards = self._estimator.rewards + self.game.level
        contextual = isinstance(self.game, ContextualGame)
        return rewards.unflatten(-1, (self.game.contexts, -1)) if contextual else rewards

    def _estimates(self, context: Tensor | None) -> Tensor:
        rewards = self._estimator.rewards
        if context is None:
            return rewards
        runs = torch.arange(self.runs, device=context.device)
        return rewards.unflatten(-1, (self.game.contexts, -1))[runs, context]

    def _checked_context(self, context: Any) -> Tensor | None:
        contextual = isinstance(self.game, ContextualGame)
        if context is None:
            if not contextual:
                return None
            raise checks.InputError(
                "A ContextualGame needs a context in each round, but none came. Call ask(context)."
            )
        if not contextual:
            raise checks.InputError(
                "Only a ContextualGame takes a context, and this is none. Leave it out."
            )
        context = checks.indices("context", context, self.game.contexts, (self.runs,), ())
        return context.to(self.game.features.device).expand(self.runs)

    def _belief(self) -> LinearEstimator:
        """Return the belief about the actions of this round."""
        if self._context is None:
            return self._estimator
        runs = torch.arange(self.runs, device=self._context.device)
        return self._belief_in(runs, self._context)

    def _belief_in(self, runs: Tensor, contexts: Tensor) -> LinearEstimator:
        """Return a belief whose row `i` is that of `runs[i]` about the actions of `contexts[i]`."""
        k = self.game.num_actions
        actions = k * contexts.unsqueeze(-1) + torch.arange(k, device=runs.device)
        return self._estimator.restricted(runs, actions)

    def _record(self, actions: Tensor, readings: Tensor, context: Tensor | None) -> None:
        if context is not None:
            actions = actions + self.game.num_actions * context
        self._learn(actions, readings)

    def _learn(self, actions: Tensor, observations: Tensor) -> None:
        """Learn from `runs x m` readings. The actions are numbered across all contexts."""
        self._estimator.learn(actions, observations)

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
