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
    is_allowed: Callable[[Tensor], Tensor]  # Marks which of `k x d` points may be chosen.
    axes: Tensor  # d x d. Its rows are moves of length 1 in the kernel's metric.
    generator: Generator

    def allowed(self, X: Tensor) -> Candidates:
        X = X.clamp(*self.box)
        X = X[self.is_allowed(X)]
        return Candidates(X, self.belief.estimate(self.reward(X)))

    def near(self, centres: Tensor, radius: float) -> Tensor:
        """Draw points around each of some centres, up to a radius in the kernel's metric."""
        d = centres.shape[-1]
        sizes = radius * (-SCALES * _uniform(CANDIDATES, 1, self.generator)).exp() / d**0.5
        moves = sizes * torch.randn(CANDIDATES, d, generator=self.generator, dtype=centres.dtype)
        points = centres[torch.arange(CANDIDATES) % len(centres)] + moves @ self.axes
        return points.clamp(*self.box)

    def refined(
        self, found: Candidates, promising: Callable[[Candidates], Tensor], radii: tuple[float, ...]
    ) -> Candidates:
        """Add a round of candidates for each radius, around the points that are then promising."""
        for radius in radii:
            found = found.followed_by(self.allowed(self.near(promising(found), radius)))
        return found


def anywhere(box: Tensor, count: int, generator: Generator) -> Tensor:
    return box[0].lerp(box[1], _uniform(count, box.shape[-1], generator))


def _uniform(count: int, d: int, generator: Generator) -> Tensor:
    return torch.rand(count, d, generator=generator, dtype=torch.float64)
