"""What the policies on a `GLBGame` share: its units, changing arms, and the estimate."""

import math
from abc import abstractmethod
from functools import partial
from typing import Any

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import GLBGame
from kids_bo.ids.projection import onto_ball
from kids_bo.policies.base import Policy
from kids_bo.policies.glb.ball import fan
from kids_bo.policies.glb.loss import Loss, minimizer, projections
from kids_bo.policies.glb.planner import Sublevel, optimistic_values
from kids_bo.policies.glb.sets import CONVEX_SETS, Evidence, in_variance_sensitive


class GLBPolicy(Policy[GLBGame]):
    """Its arguments are those of `OFUGLB`."""

    def __init__(
        self,
        game: GLBGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        delta: float = 0.05,
        discount: float = 1.0,
    ) -> None:
        if not isinstance(game, GLBGame):
            raise checks.InputError(
                f"{type(self).__name__} needs a GLBGame, but got a {type(game).__name__}. Wrap the "
                "arms in GLBGame(features), or use IDS or UCB, which play a LinearGame."
            )
        super().__init__(game, runs, seed)
        self._delta = checks.probability("delta", delta)
        self._discount = checks.probability("discount", discount)
        # The discounted number of readings.
        self._weight = 0.0
        # The game's own arms, and whether the last `ask` brought others.
        self._fixed = game.features / game.longest
        self._changing = False
        # Within these limits, the bound's powers neither overflow nor vanish.
        self._bound = min(max(game.norm_bound * game.longest, 1e-30), 1e30)
        k, d = self._fixed.shape[-2:]
        self._theta = self._fixed.new_zeros(self.runs, d)
        zeros = self._fixed.new_zeros(self.runs, k)
        self._loss = Loss(game.link, self._fixed, zeros, zeros, ridge=d / self._bound**2)
        self._onto_ball = partial(onto_ball, radius=self._bound)

    @property
    def estimate(self) -> Tensor:
        """`runs x d` estimates of the parameter."""
        return self._theta / self.game.longest

    @property
    def estimated_rewards(self) -> Tensor:
        """`runs x k` estimates of the mean reward of each of the game's arms."""
        return self.game.link.mean(projections(self._fixed, self._theta))

    def ask(self, context: Any = None) -> Tensor:
        if self.game.is_ball:
            self._refuse_context(context)
            arms = fan(self._theta, self._curvature())
            return arms[torch.arange(self.runs, device=arms.device), super().ask(arms)]
        actions = super().ask(context)
        self._changing = context is not None
        return actions

    def tell(self, actions: Tensor, observations: Tensor, context: Any = None) -> None:
        if self.game.is_ball:
            self._refuse_context(context)
            arms = checks.tensor("actions", actions, tuple(self._theta.shape))
            lengths = arms.norm(dim=-1)
            checks.refuse("The lengths of actions", lengths, lengths > 1 + 1e-6, "be at most 1")
            # The arm that was played is told as the only one of its round.
            context = arms.unsqueeze(-2)
            actions = torch.zeros(self.runs, dtype=torch.long)
        if self._changing and context is None and self._context is None:
            raise checks.InputError(
                "The arms change from round to round, and those of the last ask have been told "
                "already. Pass the arms that these actions index as context=."
            )
        super().tell(actions, observations, context)

    def recommend(self, context: Any = None) -> Tensor:
        if self.game.is_ball:
            self._refuse_context(context)
            return fan(self._theta, self._curvature())[:, 0]
        return super().recommend(context)

    def _estimates(self, context: Tensor | None) -> Tensor:
        return projections(self._arms_in(context), self._theta)

    def _curvature(self) -> Tensor:
        """Return the `runs x d x d` precisions of the estimates."""
        return self._loss.hessian(self._theta)

    def _refuse_context(self, context: Any) -> None:
        if context is not None:
            raise checks.InputError(
                "The arms of this game are the unit ball, but others came as context. Leave it out."
            )

    def _checked_context(self, context: Any, name: str = "context") -> Tensor | None:
        if context is None:
            return None
        d = self._fixed.shape[-1]
        arms = checks.tensor(name, context, ("k", d), (self.runs, "k", d))
        checks.integer(f"The number of arms in {name}", arms.shape[-2], 1)
        return arms.detach().to(self._fixed, copy=True)

    def _count(self, context: Tensor | None) -> int:
        return self._arms_in(context).shape[-2]

    def _arms_in(self, context: Tensor | None) -> Tensor:
        """Return the `runs x k x d` arms."""
        arms = self._fixed if context is None else context / self.game.longest
        return arms.expand(self.runs, -1, -1)

    def _record(self, actions: Tensor, readings: Tensor, context: Tensor | None) -> None:
        played = self._arms_in(context)[torch.arange(self.runs, device=actions.device), actions]
        self._weight = self._discount * self._weight + 1
        self._learn(actions if context is None else None, played, readings)

    @abstractmethod
    def _learn(self, places: Tensor | None, played: Tensor, rewards: Tensor) -> None:
        """Learn from `runs x d` arms, which are at these places if they are the game's own."""

    def _remember(
        self, places: Tensor | None, played: Tensor, rewards: Tensor, weights: Tensor
    ) -> None:
        """Add readings to the loss. The game's own arms keep counts, and so take no more room."""
        if self._discount < 1:
            self._loss = self._loss.discounted(self._discount, self.game.num_actions)
        if places is None:
            if not weights.any():
                return
            self._loss = self._loss.extended(played)
            places = torch.full_like(rewards, self._loss.counts.shape[-1] - 1, dtype=torch.long)
        self._loss = self._loss.counted(places, rewards, weights)

    def _evidence(self) -> Evidence:
        return Evidence(self._loss, self._theta, self._bound, self._weight, self._delta)


class LikelihoodPolicy(GLBPolicy):
    """Keeps the regularized maximum-likelihood estimate on the ball."""

    def _learn(self, places: Tensor | None, played: Tensor, rewards: Tensor) -> None:
        self._remember(places, played, rewards, torch.ones_like(rewards))
        self._theta = minimizer(self._loss, self._theta, self._onto_ball)


class SetPolicy(LikelihoodPolicy):
    """Plans over a confidence set."""

    def __init__(
        self,
        game: GLBGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        confidence: str = "mixture",
        horizon: int = 1000,
        delta: float = 0.05,
        discount: float = 1.0,
    ) -> None:
        super().__init__(game, runs, seed, delta=delta, discount=discount)
        self._set = checks.one_of("confidence", confidence, [*CONVEX_SETS, "variance-sensitive"])
        horizon = checks.integer("horizon", horizon, 2)
        if self._set == "likelihood-ratio":
            # This set lies around the unpenalized minimum. A trace of a ridge keeps that unique.
            self._loss = self._loss._replace(ridge=1e-6)
        elif self._set in ("convex-provable", "variance-sensitive"):
            self._loss = self._loss._replace(ridge=game.features.shape[-1] * math.log(horizon))

    def ask(self, context: Any = None) -> Tensor:
        self._check_convex()
        return super().ask(context)

    def contains(self, theta: Any) -> Tensor:
        """Return whether the `[n x] runs` confidence sets hold `[[n x] runs x] d` parameters."""
        runs, d = self._theta.shape
        theta = checks.tensor("theta", theta, (d,), (runs, d), ("n", runs, d)).detach()
        shape = *theta.shape[:-2], runs
        theta = self.game.longest * theta.to(self._theta)
        # Each parameter becomes one row of a batch, with the set of its run.
        theta = theta.expand(*shape, d).reshape(-1, d)
        rows = torch.arange(len(theta), device=theta.device) % runs
        if self._set in CONVEX_SETS:
            loss_slack, _ = self._region().select(rows).slacks(theta)
            is_likely = loss_slack.squeeze(-1) >= 0
        else:
            now = self._evidence()._replace(loss=self._loss.select(rows))
            is_likely = in_variance_sensitive(now, theta)
        is_in_ball = theta.norm(dim=-1) <= self._bound * (1 + 1e-7)
        return (is_likely & is_in_ball).view(shape)

    def optimistic_values(self, arms: Any = None) -> Tensor:
        """Return the `runs x k` largest `arm @ θ` on the sets, for the game's arms or others.

        They are at most 0.0005 too large.
        """
        return self._optimistic(self._arms_in(self._checked_context(arms, "arms")), only_best=False)

    def _optimistic(self, arms: Tensor, only_best: bool = True) -> Tensor:
        self._check_convex()
        return optimistic_values(self._region(), self._theta, arms, only_best)

    def _check_convex(self) -> None:
        if self._set not in CONVEX_SETS:
            raise checks.InputError(
                f"The {self._set} set is not convex, so it serves only for contains(). To play, "
                "pass confidence='convex-provable', which holds it, or 'mixture'."
            )

    def _region(self) -> Sublevel:
        return CONVEX_SETS[self._set](self._evidence())
