"""Games whose actions depend on a context (Kirschner 2021, §8.1)."""

from typing import Any

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games.linear import LinearGame


class ContextualGame(LinearGame):
    """In the context `c`, action `a` earns `features[c, a] @ θ` and shows `feedback[c, a] @ θ`.

    It is kept as a `LinearGame` in which that is action `c * k + a`. To give a context fewer
    actions, repeat one of them.

    Args:
        features: `[runs x] z x k x d`.
        feedback: `[runs x] z x k x m x d`, or `None` for a bandit.
        noise_var: One number, `k` or `z x k`.
        norm_bound, options: As for `LinearGame`.
        probabilities: `(z,)`, of the contexts, for `ContextualIDS`. By default they are equal.
    """

    def __init__(
        self,
        features: Tensor,
        feedback: Tensor | None = None,
        noise_var: float | Tensor = 0.1,
        norm_bound: float = 1.0,
        *,
        probabilities: Any = None,
        **options: Any,
    ) -> None:
        features = checks.tensor("features", features, ("z", "k", "d"), ("runs", "z", "k", "d"))
        *runs, z, k, d = features.shape
        if feedback is not None:
            shapes = (z, k, "m", d), (runs[0] if runs else "runs", z, k, "m", d)
            feedback = checks.tensor("feedback", feedback, *shapes).flatten(-4, -3)
        noise_var = checks.tensor("noise_var", noise_var, (), (k,), (z, k))
        checks.refuse("noise_var", noise_var, noise_var <= 0, "be positive")
        noise_var = noise_var.expand(z, k).flatten()
        super().__init__(features.flatten(-3, -2), feedback, noise_var, norm_bound, **options)
        if probabilities is None:
            probabilities = torch.full((z,), 1 / z, dtype=torch.float64)
        self.probabilities = checks.distribution("probabilities", probabilities, z).to(features)
        self.contexts = z
