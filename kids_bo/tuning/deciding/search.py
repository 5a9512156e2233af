"""Random search for the settings that are worth scoring."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from kids_bo.models.beliefs.drift import DriftGP, Values
from kids_bo.tuning.model.beliefs import Beliefs

# From the candidates so far, the `k x d` points near which to look next.
Promising = Callable[[Values], Tensor]


class Search(NamedTuple):
    """Looks within a `2 x d` box, wherever the limits hold by `deviations`."""

    beliefs: Beliefs
    model: DriftGP
    box: Tensor
    deviations: float
    generator: Generator

    def allowed(self, X: Tensor) -> Values:
        X = X.clamp(*self.box)
        return self.model.at(X[self.beliefs.margin(X, self.deviations) >= 0])

    def near(self, centres: Tensor, count: int, radius: float) -> Tensor:
        """Draw points at distances up to `radius` in the kernel's metric, even on a log scale."""
        d = centres.shape[-1]
        sizes = radius * (-3 * uniform(count, 1, self.generator)).exp() / d**0.5
        moves = sizes * torch.randn(count, d, generator=self.generator, dtype=centres.dtype)
        moves = moves @ self.model.inverse_metric
        return (centres[torch.arange(count) % len(centres)] + moves).clamp(*self.box)

    def refined(self, found: Values, promising: Promising, radii: tuple[float, ...]) -> Values:
        """Add a round of candidates for each radius."""
        for radius in radii:
            found = found.joined(self.allowed(self.near(promising(found), 150, radius)))
        return found


def uniform(count: int, d: int, generator: Generator) -> Tensor:
    return torch.rand(count, d, generator=generator, dtype=torch.float64)


def anywhere(box: Tensor, count: int, generator: Generator) -> Tensor:
    return box[0].lerp(box[1], uniform(count, box.shape[-1], generator))
