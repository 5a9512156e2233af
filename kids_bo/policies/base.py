"""What all policies on a linear game share: the checks, the estimator and the radius."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import LinearGame
from kids_bo.policies.estimator import LinearEstimator

Beta = float | Callable[[int], float]


def practical_beta(round_: int) -> float:
    """Return 4 for 3,000 rounds and then grow like `log t`, lest a long run lock onto a mistake."""
    return 4 * max(1.0, math.log(round_, 3000))


class LinearPolicy(ABC):
    """Plays `runs` independent copies of a game.

    Args:
        game: What the learner knows.
        runs: The number of runs.
        seed: Seeds the policy's own generator. `None` draws a seed from torch's global one.
    """

    def __init__(self, game: LinearGame, runs: int = 1, seed: int | None = None) -> None:
        if not isinstance(game, LinearGame):
            raise checks.InputError(
                f"game must be a LinearGame, but got a {type(game).__name__}. "
                "Wrap the features in LinearGame(features)."
            )
        self.game = game
        self.runs = checks.integer("runs", runs, 1)
        for own in (*game.features.shape[:-2], *game.feedback.shape[:-3]):
            if own != self.runs:
                raise checks.InputError(
                    f"The game holds actions for {own} runs, but runs is {runs}. Pass runs={own}."
                )
        self._round = 1
        self._estimator = LinearEstimator(game, self.runs)
        self._generator = torch.Generator(game.features.device).manual_seed(checks.seed(seed))

    @property
    def estimated_rewards(self) -> Tensor:
        """`runs x k` estimates of each action's reward."""
        return self._estimator.rewards()

    @abstractmethod
    def ask(self) -> Tensor:
        """Return the next action of each run, as a long tensor of shape `(runs,)`."""

    def tell(self, actions: Tensor, observations: Tensor) -> None:
        """Learn from one round. Refused input leaves the policy unchanged.

        Args:
            actions: `(runs,)` indices of the actions played.
            observations: `(runs, m)` readings, or `(runs,)` if `m` is 1.
        """
        k, m, _ = self.game.feedback.shape[-3:]
        actions = checks.indices("actions", actions, k, (self.runs,))
        shapes = [(self.runs, m), (self.runs,)] if m == 1 else [(self.runs, m)]
        observations = checks.tensor("observations", observations, *shapes).detach()
        device = self.game.features.device
        self._learn(actions.to(device), observations.to(device).reshape(self.runs, m))
        self._round += 1

    def _learn(self, actions: Tensor, observations: Tensor) -> None:
        estimator = self._estimator
        noise_var = estimator.noise_var[actions].unsqueeze(-1)
        estimator.update(estimator.feedback_of(actions), observations, noise_var)


class ConfidencePolicy(LinearPolicy):
    """A policy with a confidence radius.

    Args:
        beta: The squared radius, or a function from the round (counted from 1) to it. The default
            is 4, and grows like `log t` after 3,000 rounds.
    """

    def __init__(
        self, game: LinearGame, runs: int = 1, seed: int | None = None, *, beta: Beta | None = None
    ) -> None:
        super().__init__(game, runs, seed)
        self._schedule = practical_beta if beta is None else beta
        self._beta()

    def _beta(self) -> float:
        beta = self._schedule
        return checks.number("beta", beta(self._round) if callable(beta) else beta)
