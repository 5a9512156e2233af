"""The kernel over settings and time, and the prior of its hyperparameters, in standard units."""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.models.kernels.radial import RBF

# The median of each log-normal prior, and the standard deviation of its log.
SCALARS = {
    "amplitude": (1.0, 1.5),
    "core": (0.05, 1.5),
    "noise_var": (0.04, 2.0),
    "walk": (0.002, 3.0),
    "trend": (2.5e-3, 0.5),
    "wave": (0.1, 3.0),
    "period": (6.0, 1.0),
}
LENGTH_SPREAD, MIXING_SPREAD = 0.6, 0.5
WIDEST = 16.0
LEVEL_VAR, MIN_NOISE = 100.0, 1e-6


class Hyperparameters(NamedTuple):
    amplitude: float
    core: float  # The square of the finest scale, in lengthscales.
    noise_var: float
    walk: float  # The variance that a random walk gains in one interval.
    trend: float  # The variance of the bias's steady change in one interval.
    wave: float  # The variance of the bias's smooth part,
    period: float  # and its time scale.
    lengths: Tensor  # d
    metric: Tensor  # d x d. Distances are measured between rows of `X @ metric`.

    @classmethod
    def at(cls, scores: Tensor) -> "Hyperparameters":
        """Return the values that lie `scores` standard deviations from the prior's medians."""
        d = math.isqrt(len(scores) - len(SCALARS))
        medians, spreads = prior(d)
        scalars, matrix = (medians + spreads * scores).split([len(SCALARS), d * d])
        matrix = matrix.view(d, d)
        lengths = matrix.diagonal().exp()
        metric = matrix.fill_diagonal_(1) / lengths[:, None]
        return cls._make([*scalars.exp().tolist(), lengths, metric])


@cache
@torch.inference_mode(False)
def prior(d: int) -> tuple[Tensor, Tensor]:
    """Return the means and deviations of the scalars' logs, followed by those of a `d x d` matrix.

    Its diagonal holds the log lengthscales, and the rest mixes the knobs, so that the model can
    learn those that act together. Mixing is shrunk where `d²` entries would outnumber the readings.
    """
    medians, spreads = torch.tensor(list(SCALARS.values()), dtype=torch.float64).T
    lengths = medians.new_zeros(d, d).fill_diagonal_(math.log(0.2 * math.sqrt(d)))
    mixing = medians.new_full((d, d), MIXING_SPREAD * min(1, 5 / d) ** 2)
    return (
        torch.cat([medians.log(), lengths.flatten()]),
        torch.cat([spreads, mixing.fill_diagonal_(LENGTH_SPREAD).flatten()]),
    )


def profile(squares: Tensor) -> Tensor:
    """Return the kernel at squared distances, to which `core` has been added.

    It is a mixture of RBF kernels that weighs all scales between two limits alike, on a log scale.
    So it fits a sharp peak and the broad slopes around it at once.
    """
    return (1 + WIDEST / squares).log_().mul_(0.25)


def profile_slope(squares: Tensor) -> Tensor:
    return (-0.25 * WIDEST) / (squares * (WIDEST + squares))


def squared_distances(left: Tensor, right: Tensor, core: float) -> Tensor:
    norms = (left.square().sum(dim=-1, keepdim=True) + core) + right.square().sum(dim=-1)
    return norms.addmm_(left, right.T, alpha=-2).clamp_min_(core)


def bias_parts(values: Hyperparameters, left: Tensor, right: Tensor) -> tuple[Tensor, ...]:
    """Return the covariances of the walk, the trend and the wave between times that broadcast."""
    wave = 1 + RBF.less_one((left - right) / values.period)
    return values.walk * left.minimum(right), values.trend * left * right, values.wave * wave
