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
from kids_bo.policies.base import RatioPolicy
from kids_bo.policies.glb.base import SetPolicy
from kids_bo.policies.glb.loss import inverse, projections


class GeneralizedIDS(SetPolicy, RatioPolicy):
    """What `IDS` is on a `GLBGame`.

    A gap runs up to the best optimistic value. The gain is that of Laplace's approximation, in
    which a reward is a Gaussian reading of `arm @ θ` whose precision is the link's slope. It is
    directed at the optimistic arm, whose doubt sets the gaps.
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
        bounds, z = self._optimistic(arms), projections(arms, self._theta)
        gaps = gaps_below(link.mean(bounds), link.mean(z)).clamp_min(1e-9)
        moved = arms @ inverse(self._curvature())
        variance, noise_var = (moved * arms).sum(dim=-1), 1 / link.slope(z).clamp_min(1e-100)
        reading = variance[..., None, None], noise_var.unsqueeze(-1)
        if self._gain == "logdet":
            return self._draw(gaps, logdet_gain(*reading))
        best = argmax(bounds, self._generator)
        cross = projections(arms, moved[torch.arange(self.runs, device=best.device), best])
        gains = directed_gain(*reading, cross[..., None, None], pick(variance, best).unsqueeze(-1))
        return self._draw(gaps, gains.squeeze(-1))
