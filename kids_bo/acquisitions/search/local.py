"""A random search within a step's reach. It needs no gradients, so a few calls of the model do."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from kids_bo.models.beliefs.exact import Estimate, ExactBelief
from kids_bo.models.functionals.base import AtPoints

# Each round draws so many points.
CANDIDATES = 150
# Their distances from a centre are even on a log scale, over a range of `exp(SCALES)`.
SCALES = 3


class Candidates(NamedTuple):
    X: Tensor  # k x d
    rewards: Estimate

    @property
    def mean(self) -> Tensor:
        return self.rewards.mean[:, 0]

    @property
    def greedy(self) -> int:
        return int(self.mean.argmax())

    def select(self, rows: Tensor) -> "Candidates":
        return Candidates(self.X[rows], self.rewards.select(rows))

    def followed_by(self, other: "Candidates") -> "Candidates":
        return Candidates(torch.cat([self.X, other.X]), self.rewards.followed_by(other.rewards))


class LocalSearch(NamedTuple):
    belief: ExactBelief
    reward: AtPoints
    box: Tensor  # 2 x d
    admitted: Callable[[Tensor], Tensor]  # Moves or drops those of `k x d` points that are barred.
    axes: Tensor  # d x d. Its rows are moves of length 1 in the kernel's metric.
    generator: Generator

    def allowed(self, X: Tensor) -> Candidates:
        X = self.admitted(X.clamp(*self.box))
        return Candidates(X, self.belief.estimate(self.reward(X)))

    def near(self, centres: Tensor, radius: float) -> Tensor:
        return scattered(centres, radius, self.axes, self.generator).clamp(*self.box)

    def refined(
        self, found: Candidates, promising: Callable[[Candidates], Tensor], radii: tuple[float, ...]
    ) -> Candidates:
        """Add a round of candidates for each radius, around the points that are then promising."""
        for radius in radii:
            found = found.followed_by(self.allowed(self.near(promising(found), radius)))
        return found


def scattered(centres: Tensor, radius: float, axes: Tensor, generator: Generator) -> Tensor:
    """Draw points around each of some centres, up to a radius in units of the `d x d` axes."""
    d = centres.shape[-1]
    sizes = radius * (-SCALES * _uniform(CANDIDATES, 1, generator)).exp() / d**0.5
    moves = sizes * torch.randn(CANDIDATES, d, generator=generator, dtype=centres.dtype)
    return centres[torch.arange(CANDIDATES) % len(centres)] + moves @ axes


def anywhere(box: Tensor, count: int, generator: Generator) -> Tensor:
    return box[0].lerp(box[1], _uniform(count, box.shape[-1], generator))


def _uniform(count: int, d: int, generator: Generator) -> Tensor:
    return torch.rand(count, d, generator=generator, dtype=torch.float64)
