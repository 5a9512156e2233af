"""Information-directed sampling for generalized linear bandits. It has no regret proof."""

from typing import Any

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import GLBGame
from kids_bo.ids import directed_gain, logdet_gain
from kids_bo.ids.gains import GAIN_NAMES
from kids_bo.ids.gaps import gaps_below
from kids_bo.ids.sampling import argmax, pick
from kids_bo.policies.glb.base import SetPolicy
from kids_bo.policies.glb.loss import inverse, projections
from kids_bo.policies.rule import RatioPolicy

# Where the link is flat, rounding can make a gap 0, and that arm would be played for good.
LEAST_GAP = 1e-9


class GeneralizedIDS(SetPolicy, RatioPolicy):
    """What `IDS` is on a `GLBGame`.

    A gap runs up to the best optimistic value. The gain is that of Laplace's approximation, in
    which a reward is a Gaussian reading of `arm @ θ` whose precision is the link's slope. It is
    directed at the optimistic arm, whose uncertainty sets the gaps.
    """

    def __init__(
        self,
        game: GLBGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        gain: str = "directed",
        method: str = "approximate",
        **options: Any,
    ) -> None:
        known = "gain", "method", "confidence", "horizon", "delta", "discount"
        checks.named("IDS on a GLBGame", options, (), known)
        if callable(gain):
            raise checks.InputError(
                "A gain of your own needs a linear game, but this is a GLBGame. Choose from: "
                f"{', '.join(GAIN_NAMES)}."
            )
        super().__init__(game, runs, seed, **options)
        self._gain = checks.one_of("gain", gain, GAIN_NAMES)
        self._set_rule(method)

    def _choose(self) -> Tensor:
        arms, link = self._arms_in(self._context), self.game.link
        bounds = self._optimistic(arms)
        z = projections(arms, self._theta)
        gaps = gaps_below(link.mean(bounds), link.mean(z)).clamp_min(LEAST_GAP)
        return self._draw(gaps, self._gains(arms, z, bounds))

    def _gains(self, arms: Tensor, z: Tensor, bounds: Tensor) -> Tensor:
        moved = arms @ inverse(self._curvature())
        variance = (moved * arms).sum(dim=-1)
        covariance = variance[..., None, None]
        noise_var = 1 / self.game.link.slope(z).clamp_min(1e-100).unsqueeze(-1)
        if self._gain == "logdet":
            return logdet_gain(covariance, noise_var)
        best = argmax(bounds, self._generator)
        cross = projections(arms, moved[torch.arange(self.runs, device=best.device), best])
        best_variance = pick(variance, best).unsqueeze(-1)
        gains = directed_gain(covariance, noise_var, cross[..., None, None], best_variance)
        return gains.squeeze(-1)
