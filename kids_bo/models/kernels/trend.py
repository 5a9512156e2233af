"""The kernel of a straight line in each knob, which carries a response far beyond its readings."""

from typing import Any

import torch
from torch import Tensor

from kids_bo.models.kernels.scored import Apart, Derivatives, ScoredKernel, log_normals

# The median of the log-normal prior of a slope's variance, and the standard deviation of its log.
SLOPE = (30.0, 2.5)


class TrendKernel(ScoredKernel):
    """Its raw values are the logs of the `d` slopes' variances. The lines are 0 at `origin`."""

    def __init__(self, origin: Tensor, scores: Tensor | None = None) -> None:
        super().__init__(*log_normals(*[SLOPE] * len(origin)), scores)
        self.origin = origin

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        return self._features(x1) @ self._features(x2).mT

    def variance(self, points: Tensor) -> Tensor:
        return self._features(points).square().sum(dim=-1)

    def _features(self, points: Tensor) -> Tensor:
        return (points[..., : len(self.origin)] - self.origin) * self.values[0]

    def _values(self, raw: Tensor, apart: Apart) -> tuple[Tensor]:
        return (torch.exp(raw / 2),)

    def _by_raw(self, points: Tensor, weights: Tensor, vector: Tensor) -> Derivatives:
        features = self._features(points)
        traces = (weights @ features * features).sum(dim=0)
        return Derivatives(traces, features * (vector @ features))
