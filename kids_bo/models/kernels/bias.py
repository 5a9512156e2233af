"""The kernel of what a biased instrument adds to its readings: an offset and a smooth function."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from kids_bo.models.kernels.scored import Apart, Derivatives, ScoredKernel, log_normals

# The median of each log-normal prior, and the standard deviation of its log.
# Only an exact instrument can show that a bias is small, so it is taken to be large until then.
OFFSET, AMPLITUDE, LENGTH_SPREAD = (1e4, 3.0), (16.0, 1.0), 0.6


class Values(NamedTuple):
    offset: Tensor | float  # The variance of the constant part,
    amplitude: Tensor | float  # that of the smooth part,
    length: Tensor | float  # and its lengthscale.


class BiasKernel(ScoredKernel):
    """It reads a setting from the first `d` columns, and the instrument's number from the next."""

    def __init__(self, d: int, instrument: int, scores: Tensor | None = None) -> None:
        self.d, self.instrument = d, instrument
        length = 0.15 * math.sqrt(d), LENGTH_SPREAD
        super().__init__(*log_normals(OFFSET, AMPLITUDE, length), scores)

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        if not self._own(x1).any():
            return x1.new_zeros(*x1.shape[:-1], x2.shape[-2])
        offset, smooth, _ = self._parts(x1, x2)
        return offset + smooth

    def variance(self, points: Tensor) -> Tensor:
        return self._own(points) * (self.values.offset + self.values.amplitude)

    def _own(self, points: Tensor) -> Tensor:
        return (points[..., self.d] == self.instrument).to(points)

    def _parts(self, x1: Tensor, x2: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the covariances of both parts, and the squared distances in lengthscales."""
        offset, amplitude, length = self.values
        both = self._own(x1).unsqueeze(-1) * self._own(x2).unsqueeze(-2)
        squares = (torch.cdist(x1[..., : self.d], x2[..., : self.d]) / length).square()
        return offset * both, amplitude * both * (-squares / 2).exp(), squares

    def _values(self, raw: Tensor, apart: Apart) -> Values:
        return Values._make(apart(raw.exp()))

    def _by_raw(self, points: Tensor, weights: Tensor, vector: Tensor) -> Derivatives:
        offset, smooth, squares = self._parts(points, points)
        return Derivatives.of([offset, smooth, smooth * squares], weights, vector)
