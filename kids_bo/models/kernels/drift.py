"""The kernel of the bias that a drifting instrument adds to each reading.

It reads the last two columns of a point: the time, in typical intervals since the first reading,
and the number of the stretch, which counts up whenever the zero may have jumped. The bias is the
sum of a random walk, a straight line, a smooth wave, and a free level for each stretch.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from kids_bo.models.kernels.scored import Apart, Derivatives, ScoredKernel, log_normals

CLOCK_COLUMNS = 2
# The median of each log-normal prior, and the standard deviation of its log.
WALK, TREND, WAVE, PERIOD = (0.002, 3.0), (2.5e-3, 0.5), (0.1, 3.0), (6.0, 1.0)
# Where the optimum is known to move, a fall of the readings is seldom one of their zero.
CALM = (2e-4, 2.0), (1e-5, 3.0), (0.01, 2.0), PERIOD
LEVEL_VAR = 100.0
# `exp` is ten times as slow where it underflows, which it would for most pairs of a long run.
LEAST_EXPONENT = -80.0


class Values(NamedTuple):
    walk: Tensor | float  # The variance that the random walk gains in one interval.
    trend: Tensor | float  # The variance of the line's change in one interval.
    wave: Tensor | float  # The variance of the smooth part,
    period: Tensor | float  # and its time scale.


class DriftKernel(ScoredKernel):
    """Its raw values are the logs of `Values`. If `anchored`, the first stretch has no level."""

    anchored = calm = False

    def __init__(
        self, scores: Tensor | None = None, anchored: bool = False, calm: bool = False
    ) -> None:
        self.anchored, self.calm = anchored, calm
        super().__init__(*log_normals(*(CALM if calm else (WALK, TREND, WAVE, PERIOD))), scores)

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        left, right = _clocks(x1), _clocks(x2)
        if not diag:
            left, right = left.unsqueeze(-2), right.unsqueeze(-3)
        (time, stretch), (other_time, other_stretch) = left.unbind(-1), right.unbind(-1)
        walk, trend, wave = self._parts(time, other_time)
        is_free = (stretch == other_stretch) & (stretch >= self.anchored)
        covariance = (walk + trend).add_(wave).add_(is_free.to(time), alpha=LEVEL_VAR)
        sizes = (x1.shape[-2],) if diag else (x1.shape[-2], x2.shape[-2])
        return covariance.expand(*covariance.shape[: -len(sizes)], *sizes)

    def variance(self, points: Tensor) -> Tensor:
        walk, trend, wave, _ = self.values
        time, stretch = points[..., -CLOCK_COLUMNS:].detach().unbind(-1)
        level = LEVEL_VAR * (stretch >= self.anchored).to(time)
        return (trend * time + walk) * time + (wave + level)

    def _parts(self, time: Tensor, other: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the covariances of the walk, the line and the wave, at times that broadcast."""
        walk, trend, wave, period = self.values
        exponent = (time - other).square_().mul(-0.5 / period**2)
        smooth = exponent.clamp_min(LEAST_EXPONENT).exp_()
        return walk * time.minimum(other), trend * time * other, wave * smooth

    def _values(self, raw: Tensor, apart: Apart) -> Values:
        return Values._make(apart(raw.exp()))

    def _by_raw(self, points: Tensor, weights: Tensor, vector: Tensor) -> Derivatives:
        time = _clocks(points)[:, :1]
        walk, trend, wave = self._parts(time, time.T)
        by_period = wave * ((time - time.T) / self.values.period).square()
        return Derivatives.of([walk, trend, wave, by_period], weights, vector)


def _clocks(points: Tensor) -> Tensor:
    """Return the `... x n x 2` clocks of points, or one row if all are equal, as for candidates."""
    clocks = points[..., -CLOCK_COLUMNS:].detach()
    first = clocks[..., :1, :]
    return first if torch.equal(clocks, first.expand_as(clocks)) else clocks
