"""Information-directed sampling on a linear game (Kirschner 2021, Algorithm 6)."""

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import LinearGame
from kids_bo.ids import directed_gain, logdet_gain, relaxed_gaps
from kids_bo.ids.distribution import METHODS, minimize_ratio
from kids_bo.ids.gains import GAINS
from kids_bo.ids.gaps import upper_bounds
from kids_bo.ids.sampling import argmax, draw, pick
from kids_bo.policies.base import Beta, ConfidencePolicy


class IDS(ConfidencePolicy):
    """Draws each action from the distribution of least information ratio.

    Args:
        game: What the learner knows. Pass `game.with_drift()` to model a bias in the readings.
        runs: The number of independent runs.
        seed: Seeds the policy's own generator. `None` draws a seed from torch's global one.
        beta: The squared confidence radius, or a function from the round (counted from 1) to it.
            The default is 4, and grows like `log t` after 3,000 rounds.
        gain: `"directed"` values what an action teaches about the difference between the greedy
            action and its most optimistic rival. `"logdet"` values all that it teaches.
        method: The rule of `ids_distribution`.
        exponent: The power of the gap in the ratio.

    Attributes:
        gaps, gains, distribution: `runs x k` values behind the last `ask`, or `None` before it.
    """

    def __init__(
        self,
        game: LinearGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        beta: Beta | None = None,
        gain: str = "directed",
        method: str = "approximate",
        exponent: float = 2.0,
    ) -> None:
        super().__init__(game, runs, seed, beta=beta)
        self._gain = checks.one_of("gain", gain, GAINS)
        self._method = checks.one_of("method", method, METHODS)
        self._exponent = checks.number("exponent", exponent, 1, strict=True)
        self.gaps: Tensor | None = None
        self.gains: Tensor | None = None
        self.distribution: Tensor | None = None

    def ask(self) -> Tensor:
        return self._decide()[1]

    def _decide(self) -> tuple[Tensor, Tensor]:
        """Return each run's greedy action, and a draw from its IDS distribution."""
        estimator, beta = self._estimator, self._beta()
        mean = estimator.rewards()
        greedy = argmax(mean, self._generator)
        variance = estimator.difference_variance(greedy)
        gaps = self._action_gaps(relaxed_gaps(mean, variance, beta), greedy)
        covariance, noise_var = self._feedback(greedy, variance)
        if self._gain == "logdet":
            gains = logdet_gain(covariance, noise_var)
        else:
            bounds = upper_bounds(mean, variance, beta)
            rival = argmax(bounds.scatter(-1, greedy.unsqueeze(-1), -torch.inf), self._generator)
            target = estimator.features_of(rival) - estimator.features_of(greedy)
            cross, doubt = self._feedback_cross(greedy, target), pick(variance, rival).unsqueeze(-1)
            gains = directed_gain(covariance, noise_var, cross, doubt).squeeze(-1)
        distribution = minimize_ratio(gaps, gains, self._method, self._exponent, self._generator)
        self.gaps, self.gains, self.distribution = gaps, gains, distribution
        return greedy, draw(distribution, self._generator)

    def _action_gaps(self, gaps: Tensor, greedy: Tensor) -> Tensor:
        return gaps

    def _feedback(self, greedy: Tensor, difference_variance: Tensor) -> tuple[Tensor, Tensor]:
        """Return the covariance of each action's feedback, and its noise variance."""
        return self._estimator.feedback_covariance, self._estimator.noise_var.unsqueeze(-1)

    def _feedback_cross(self, greedy: Tensor, target: Tensor) -> Tensor:
        return self._estimator.feedback_cross(target)
