"""IDS that uses the distribution of the contexts (Kirschner 2021, §8.1.2)."""

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import ContextualGame
from kids_bo.ids import directed_gain, logdet_gain
from kids_bo.ids.contextual import METHODS, best_marginals
from kids_bo.ids.gains import GAIN_NAMES
from kids_bo.ids.sampling import draw
from kids_bo.policies.linear import ConfidencePolicy
from kids_bo.policies.radius import Beta, Schedule
from kids_bo.policies.scores import relaxed_gap
from kids_bo.policies.snapshot import Snapshot


class ContextualIDS(ConfidencePolicy):
    """Minimizes one information ratio over all contexts, and so learns where it is cheapest.

    `IDS` on the same game is conditional IDS, which looks at the present context alone.

    Args:
        beta, delta: As for `UCB`.
        gain: `"directed"` is the information about each context's closest contest, weighted by that
            context's part of the mean gap. `"logdet"` is Eq. 8.2.
        method, steps: As for `contextual_distribution`.

    Attributes:
        gaps, gains, distribution: `runs x z x k` values behind the last `ask`, or `None` before it.
    """

    _takes_contexts = True

    def __init__(
        self,
        game: ContextualGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        beta: Beta | None = None,
        delta: Schedule | None = None,
        gain: str = "directed",
        method: str = "exact",
        steps: int = 1000,
    ) -> None:
        super().__init__(game, runs, seed, beta=beta, delta=delta)
        if not isinstance(game, ContextualGame):
            raise self._cannot_play("a ContextualGame", "has no contexts")
        self._probabilities = game.probabilities
        self._gain = checks.one_of("gain", gain, GAIN_NAMES)
        self._method = checks.one_of("method", method, METHODS)
        self._steps = checks.integer("steps", steps, 1)
        # The contexts are scored all at once, as a batch with one row for each run and context.
        rows = torch.arange(self.runs * game.contexts, device=game.features.device)
        self._row_runs, self._row_contexts = rows // game.contexts, rows % game.contexts
        self.gaps: Tensor | None = None
        self.gains: Tensor | None = None
        self.distribution: Tensor | None = None

    def _choose(self) -> Tensor:
        beta = self._beta()
        if isinstance(beta, Tensor):
            beta = beta[self._row_runs]
        now = Snapshot(self._belief_in(self._row_runs, self._row_contexts), beta, self._generator)
        by_context = self.runs, self.game.contexts, -1
        self.gaps = relaxed_gap(now).view(by_context)
        contests = (now.features_of(now.rival) - now.features_of(now.greedy)).view(by_context)
        stakes = self.gaps.amin(dim=-1) * self._probabilities
        self.gains = self._gains(contests, stakes).view(by_context)
        self.distribution = best_marginals(
            self.gaps, self.gains, self._probabilities, self._method, self._steps, self._generator
        )
        runs = self._row_runs[:: self.game.contexts]
        return draw(self.distribution[runs, self._context], self._generator)

    def _gains(self, contests: Tensor, stakes: Tensor) -> Tensor:
        """Return all gains, for `runs x z x d` differences with `runs x z` weights."""
        belief = self._estimator
        if self._gain == "logdet":
            return logdet_gain(belief.feedback_covariance, belief.noise_column)
        moved = contests @ belief.covariance
        cross = belief.feedback_under(moved)
        variance = (moved * contests).sum(dim=-1).unsqueeze(-2)
        gains = directed_gain(belief.feedback_covariance, belief.noise_column, cross, variance)
        weights = stakes / stakes.sum(dim=-1, keepdim=True).clamp_min(1e-300)
        return (gains * weights.unsqueeze(-2)).sum(dim=-1)
