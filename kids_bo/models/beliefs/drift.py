"""The posterior for given hyperparameters, from one Cholesky factor."""

import math
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.models.data.series import Series
from kids_bo.models.kernels import prior
from kids_bo.models.kernels.prior import Hyperparameters


class Fit(NamedTuple):
    scores: Tensor  # The argument of `Hyperparameters.at`.
    scale: float  # Of the readings: one standard unit.

    @classmethod
    def initial(cls, d: int, scale: float) -> "Fit":
        return cls(torch.zeros_like(prior.prior(d)[0]), scale)


class Values(NamedTuple):
    """The belief about the function at `k` points, in standard units."""

    X: Tensor  # k x d
    warped: Tensor  # k x d, in the kernel's metric
    mean: Tensor  # k
    whitened: Tensor  # k x n, covariances with the readings

    def select(self, rows: Tensor | slice) -> "Values":
        return Values(*(field[rows] for field in self))

    def joined(self, other: "Values") -> "Values":
        return Values(*map(torch.cat, zip(self, other, strict=True)))


class DriftGP:
    """Each stretch of readings has an unknown level, so only differences of the function are known.

    Attributes:
        targets: The readings, less their stretch's median, in standard units.
    """

    def __init__(self, series: Series, fit: Fit) -> None:
        self.series, self.fit = series, fit
        self.values = values = Hyperparameters.at(fit.scores)
        self.levels = series.levels()
        self.targets = ((series.y - self.levels) / fit.scale).clamp(-1e100, 1e100)
        self.centred = series.X - series.X[-1]
        self.warped = self.centred @ values.metric
        self.squares = prior.squared_distances(self.warped, self.warped, values.core)
        self.signal = values.amplitude * prior.profile(self.squares)
        self.parts = (
            () if series.t is None else prior.bias_parts(values, series.t[:, None], series.t)
        )
        shared = (series.stretch[:, None] == series.stretch).double()
        self.bias = sum(self.parts, shared.mul_(prior.LEVEL_VAR))
        known = (series.noise_var.sqrt() / fit.scale).square()
        self.noise_var = known.nan_to_num(values.noise_var).clamp_max(1e12) + prior.MIN_NOISE
        gram = self.signal + self.bias
        gram.diagonal().mul_(1 + 1e-11).add_(self.noise_var)
        self.factor = torch.linalg.cholesky(gram)
        self.coefficients = torch.cholesky_solve(self.targets[:, None], self.factor)[:, 0]

    @cached_property
    def precision(self) -> Tensor:
        return self._whitener @ self._whitener.T

    @cached_property
    def inverse_metric(self) -> Tensor:
        return self.values.metric.pinverse()

    @cached_property
    def recent_noise_var(self) -> Tensor:
        """What to expect of the next reading, if the latest came with their own variances."""
        return self.noise_var[-20:].median()

    def errors(self) -> Tensor:
        """Return how far each row is from what the others predict."""
        return self.coefficients / self.precision.diagonal()

    def surprises(self) -> Tensor:
        """Return those errors in their own standard deviations."""
        return self.errors() * self.precision.diagonal().sqrt()

    def unpredictable_std(self) -> float:
        """Return by how much a repeat differs from what the noise-free readings so far foretell."""
        values = self.values
        # For a smooth wave, this is about the error of going on in a straight line.
        bend = values.wave * math.expm1(-(values.period**-2)) ** 2
        return math.sqrt(self.recent_noise_var + values.walk + bend)

    def energy(self) -> float:
        """Return minus the log posterior density of the hyperparameters, up to a constant."""
        misfit = self.targets @ self.coefficients + self.fit.scores.square().sum()
        return float(misfit / 2 + self.factor.diagonal().log().sum())

    def whiten(self, covariance: Tensor) -> Tensor:
        """Whiten the `k x n` covariances of `k` quantities with the readings."""
        return covariance @ self._whitener

    def at(self, X: Tensor) -> Values:
        warped = (X - self.series.X[-1]) @ self.values.metric
        covariance = self._kernel(warped, self.warped)
        return Values(X, warped, covariance @ self.coefficients, self.whiten(covariance))

    def fitted(self) -> Tensor:
        """Return the function's mean at each row."""
        return self.signal @ self.coefficients

    def covariance(self, left: Values, right: Values) -> Tensor:
        return self._kernel(left.warped, right.warped) - left.whitened @ right.whitened.T

    def difference_variance(self, points: Values, anchor: Values) -> Tensor:
        """Return the variance of the function at each point less its value at one anchor."""
        before = 2 * (self._peak - self._kernel(points.warped, anchor.warped)[:, 0])
        return (before - (points.whitened - anchor.whitened).square().sum(dim=-1)).clamp_min(0)

    def readings(self, points: Values, row: int | None = None) -> tuple[Values, Tensor]:
        """Add the bias at a row's time, or of the next reading. Return the variances too."""
        mean, variance, whitened = self._next_bias if row is None else self._bias_at(row)
        biased = points._replace(mean=points.mean + mean, whitened=points.whitened + whitened)
        return biased, (self._peak + variance - biased.whitened.square().sum(dim=-1)).clamp_min(0)

    def physical(self, readings: Tensor) -> Tensor:
        """Undo the standard units, for readings of the last stretch."""
        return self.levels[-1] + self.fit.scale * readings

    def drift(self) -> tuple[Tensor, Tensor]:
        """Return the mean and deviation of each row's bias less the first's, in physical units."""
        change = self.bias - self.bias[0]
        mean = self.levels - self.levels[0] + self.fit.scale * (change @ self.coefficients)
        variance = change.diagonal() - change[:, 0] - self.whiten(change).square().sum(dim=-1)
        return mean, self.fit.scale * variance.clamp_min(0).sqrt()

    def _kernel(self, left: Tensor, right: Tensor) -> Tensor:
        squares = prior.squared_distances(left, right, self.values.core)
        return prior.profile(squares).mul_(self.values.amplitude)

    def _bias_at(self, row: int, later: float = 0) -> tuple[Tensor, Tensor, Tensor]:
        covariance, variance = self.bias[row], self.bias[row, row]
        if later and self.series.t is not None:
            now = self.series.t[row] + later
            times = torch.cat([self.series.t, now.view(1)])
            shared = torch.cat(
                [self.series.stretch == self.series.stretch[row], torch.tensor([True])]
            )
            both = sum(prior.bias_parts(self.values, now, times), prior.LEVEL_VAR * shared.double())
            covariance, variance = both[:-1], both[-1]
        return covariance @ self.coefficients, variance, self.whiten(covariance)

    @cached_property
    def _next_bias(self) -> tuple[Tensor, Tensor, Tensor]:
        return self._bias_at(-1, later=1)

    @cached_property
    def _peak(self) -> Tensor:
        return self.signal[-1, -1]

    @cached_property
    def _whitener(self) -> Tensor:
        identity = torch.eye(len(self.factor), dtype=torch.float64)
        return torch.linalg.solve_triangular(self.factor, identity, upper=False).T
