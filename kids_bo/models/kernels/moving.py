"""The kernel over settings, for a function that slides and changes with a context, such as time.

| Symbol | Shape | Meaning |
|---|---|---|
| `u` | `c` | The context, in the columns before the clock |
| `slides` | `c x d` | How far the function moves along each knob, for a unit of each context |
| `lives` | `c` | Each context's lengthscale, for changes of the function's shape |

It is `SettingsKernel` with `z = ((x - u @ slides) @ metric, u / lives)`. So a peak that slides is a
ridge, along which old readings still tell of the present.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.models.kernels.drift import CLOCK_COLUMNS
from kids_bo.models.kernels.scored import Apart
from kids_bo.models.kernels.settings import SettingsKernel, outer_sums

# The median of a life's log-normal prior and the deviation of its log, and a slide's deviation.
LIFE, LIFE_SPREAD, SLIDE_SPREAD = 2.0, 1.0, 0.3


class Values(NamedTuple):
    amplitude: Tensor | float
    core: Tensor | float
    lengths: Tensor
    metric: Tensor
    lives: Tensor
    slides: Tensor


class MovingKernel(SettingsKernel):
    """Its raw values are those of `SettingsKernel`, and then each context's log life and slides."""

    def __init__(self, d: int, contexts: int, scores: Tensor | None = None) -> None:
        self.contexts = contexts
        super().__init__(d, scores)

    @classmethod
    def widening(cls, kernel: SettingsKernel, contexts: int) -> "MovingKernel":
        """Return a kernel with more contexts, whose hyperparameters are at their medians."""
        added = kernel.scores.new_zeros((contexts - kernel.contexts) * (1 + kernel.d))
        return cls(kernel.d, contexts, torch.cat([kernel.scores, added]))

    def restricted(self, columns: Tensor) -> "MovingKernel":
        own = self.scores[-self._size :].view(self.contexts, -1)
        own = torch.column_stack([own[:, 0], own[:, 1:][:, columns]]).flatten()
        still = SettingsKernel(self.d, self.scores[: -self._size]).restricted(columns)
        return MovingKernel(len(columns), self.contexts, torch.cat([still.scores, own]))

    @property
    def _size(self) -> int:
        return self.contexts * (1 + self.d)

    def _prior(self) -> tuple[Tensor, Tensor]:
        means, spreads = super()._prior()
        own = means.new_tensor([(math.log(LIFE), LIFE_SPREAD), *[(0, SLIDE_SPREAD)] * self.d])
        own_means, own_spreads = own.repeat(self.contexts, 1).T
        return torch.cat([means, own_means]), torch.cat([spreads, own_spreads])

    def _values(self, raw: Tensor, apart: Apart) -> Values:  # type: ignore[override]
        own = raw[-self._size :].view(self.contexts, -1)
        return Values(*super()._values(raw[: -self._size], apart), own[:, 0].exp(), own[:, 1:])

    def _context(self, points: Tensor) -> Tensor:
        return points[..., -CLOCK_COLUMNS - self.contexts : -CLOCK_COLUMNS]

    def _centred(self, points: Tensor, around: Tensor) -> Tensor:
        return super()._centred(points, around) - self._context(points) @ self.values.slides

    def _z(self, points: Tensor, around: Tensor) -> Tensor:
        ages = self._context(points) / self.values.lives
        return torch.cat([super()._z(points, around), ages], dim=-1)

    def _by_shape(self, points: Tensor, weights: Tensor) -> Tensor:
        u = self._context(points)
        z, ages = self._z(points, points).split([self.d, self.contexts], dim=-1)
        by_lives = outer_sums(ages, ages, weights).diagonal(dim1=1, dim2=2).unsqueeze(-1)
        by_slides = outer_sums(u, z @ self.values.metric.T, weights)
        own = -torch.cat([by_lives, by_slides], dim=-1).flatten(1)
        return torch.cat([super()._by_shape(points, weights), own], dim=-1)
