"""Linear partial monitoring (Kirschner 2021, chapter 6), with the linear bandit as a case."""

import copy
from typing import Self

from torch import Tensor

from kids_bo import checks

DRIFT_SHARE = 0.02


class LinearGame:
    """Action `a` earns `features[a] @ θ` and shows `feedback[a] @ θ` plus noise.

    Args:
        features: `[runs x] k x d` reward features. With `runs`, each run has its own actions.
        feedback: `[runs x] k x m x d` feedback maps. A row of zeros reads nothing, so it pads an
            action with fewer than `m` readings. `None` is a bandit, which shows its reward.
        noise_var: The variance of each reading's noise: one number, or `k`.
        norm_bound: The scale `B` of the unknown `θ`. Policies start from the prior `N(0, B² I)`.
    """

    def __init__(
        self,
        features: Tensor,
        feedback: Tensor | None = None,
        noise_var: float | Tensor = 0.1,
        norm_bound: float = 1.0,
    ) -> None:
        features = checks.tensor("features", features, ("k", "d"), ("runs", "k", "d"))
        checks.integer("Each size of features", min(features.shape), 1)
        *runs, k, d = features.shape
        self.features = features.detach().clone()
        self.is_bandit = feedback is None
        if feedback is None:
            self.feedback = self.features.unsqueeze(-2)
        else:
            shapes = (k, "m", d), (runs[0] if runs else "runs", k, "m", d)
            self.feedback = checks.tensor("feedback", feedback, *shapes).detach().clone()
            checks.integer("Each size of feedback", min(self.feedback.shape), 1)
        noise_var = checks.tensor("noise_var", noise_var, (), (k,)).detach()
        checks.refuse("noise_var", noise_var, noise_var <= 0, "be positive")
        self.noise_var = noise_var.to(features).expand(k).clone()
        self.norm_bound = checks.number("norm_bound", norm_bound, strict=True)
        self.drift_var: float | None = None

    @property
    def num_actions(self) -> int:
        return self.features.shape[-2]

    @property
    def reading_var(self) -> float:
        """The largest prior variance of a noise-free reading."""
        return self.norm_bound**2 * float(self.feedback.square().sum(dim=-1).max())

    def with_drift(self, drift_var: float | None = None) -> Self:
        """Return this game with an unknown bias, a random walk, added to every reading.

        Args:
            drift_var: The variance of the bias's step in one round. The default is 2% of
                `reading_var`, and 0 is a constant offset.
        """
        game = copy.copy(self)
        default = DRIFT_SHARE * self.reading_var
        game.drift_var = default if drift_var is None else checks.number("drift_var", drift_var)
        return game
