"""The belief about a series of drifting readings, for hyperparameters that are given.

A reading is the value of one function at a setting and a clock. The kernel is a sum, so that this
function is what the setting earns plus a bias. Candidates are valued at the clock of the next
reading, and the bias then cancels in their differences.

The belief answers in standard units: readings less their stretch's median, over `fit.scale`.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from kids_bo.models.beliefs.exact import Estimate, ExactBelief, NoiseLevels, Rows
from kids_bo.models.beliefs.moments import Comparison, compared_with
from kids_bo.models.beliefs.units import Units
from kids_bo.models.data.series import Series
from kids_bo.models.functionals.elementary import Value
from kids_bo.models.kernels.covariance import Covariance
from kids_bo.models.kernels.drift import CLOCK_COLUMNS, DriftKernel
from kids_bo.models.kernels.settings import SettingsKernel

# The median of the noise variance's log-normal prior, and the standard deviation of its log.
NOISE_MEDIAN, NOISE_SPREAD = 0.04, 2.0
MIN_NOISE, MAX_NOISE = 1e-6, 1e12
# Late in a run the bias has a huge prior variance. This share of it covers the rounding.
JITTER = 1e-11
# The next reading is expected to be as noisy as so many before it.
RECENT = 20


@dataclass(frozen=True)
class Fit:
    """The hyperparameters. Their `scores` have a standard normal prior."""

    settings: SettingsKernel
    drift: DriftKernel
    noise_score: Tensor  # 1
    scale: float  # Of the readings: one standard unit.

    @classmethod
    def initial(cls, d: int, scale: float) -> "Fit":
        zeros = torch.zeros(1, dtype=torch.float64)
        return cls(SettingsKernel(d, zeros), DriftKernel(zeros), zeros, scale)

    @cached_property
    def scores(self) -> Tensor:
        return torch.cat([self.settings.scores, self.drift.scores, self.noise_score])

    @cached_property
    def prior(self) -> Covariance:
        return Covariance([self.settings, self.drift], self.units.lower)

    @cached_property
    def units(self) -> Units:
        zeros = self.noise_score.new_zeros(self.settings.d + CLOCK_COLUMNS)
        return Units.of_inputs(zeros, zeros + 1)

    @property
    def noise_var(self) -> float:
        return NOISE_MEDIAN * math.exp(NOISE_SPREAD * float(self.noise_score))

    def at(self, scores: Tensor) -> "Fit":
        sizes = [len(self.settings.scores), len(self.drift.scores), 1]
        settings, drift, noise = scores.split(sizes)
        return Fit(SettingsKernel(self.settings.d, settings), DriftKernel(drift), noise, self.scale)

    def scaled(self, scale: float) -> "Fit":
        return replace(self, scale=scale)


class DriftBelief(ExactBelief):
    """Takes `n` readings whose times count in typical intervals. `X` is `k x d` throughout.

    Attributes:
        points: The readings' settings, followed by their clocks.
        levels: For each reading, the median of its stretch.
    """

    def __init__(self, series: Series, fit: Fit) -> None:
        self.series, self.fit, self.levels = series, fit, series.levels()
        self.points = points = torch.cat([series.X, series.clocks()], dim=-1)
        targets = ((series.y - self.levels) / fit.scale).clamp(-1e100, 1e100)
        known = (series.noise_var.sqrt() / fit.scale).square()
        noise_var = known.nan_to_num(fit.noise_var).clamp_max(MAX_NOISE) + MIN_NOISE
        self.recent_noise_var = float(noise_var[-RECENT:].median())
        noise_var = noise_var + JITTER * fit.drift.variance(points)
        super().__init__(
            fit.prior,
            fit.units.hiding(series.next_clock()),
            Rows(Value(points).joined(), targets, noise_var),
            NoiseLevels({}, self.recent_noise_var),
        )

    @property
    def targets(self) -> Tensor:
        return self.rows.targets

    def means(self, X: Tensor) -> Tensor:
        """Return what the next reading is expected to show at each setting."""
        return self.mean(Value(X))[:, 0]

    def readings(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """Return those means, and their variances without the noise."""
        estimate = self.estimate(Value(X))
        return estimate.mean[:, 0], estimate.covariance[:, 0, 0].relu()

    def compare(self, X: Tensor, anchor: Tensor) -> Comparison:
        """Compare settings with a `1 x d` anchor."""
        estimate = self.estimate(Value(torch.cat([anchor, X])))
        return compared_with(self, estimate.select(0))(estimate.select(slice(1, None)))

    @cached_property
    def fitted(self) -> Tensor:
        """The means at the readings' own settings."""
        return self.means(self.series.X)

    def physical(self, readings: Tensor) -> Tensor:
        """Undo the standard units, for readings of the last stretch."""
        return self.levels[-1] + self.fit.scale * readings

    def expected_at(self, row: int, X: Tensor) -> Tensor:
        """Return what settings would have read in place of a row, in physical units."""
        estimate = self._at_clocks(X, self.series.clocks()[row].expand(len(X), -1))
        return self.levels[row] + self.fit.scale * estimate.mean[:, 0]

    def drift(self) -> Tensor:
        """Return each row's bias less the first's, in physical units."""
        bias = self.fit.drift.forward(self.points, self.points) @ self.coefficients
        return self.levels - self.levels[0] + self.fit.scale * (bias - bias[0])

    def drift_std(self) -> Tensor:
        unmoved = self._at_clocks(self.series.X[:1].expand_as(self.series.X), self.series.clocks())
        return self.fit.scale * compared_with(self, unmoved.select(0))(unmoved).variance.sqrt()

    def errors(self) -> Tensor:
        """Return how far each row is from what the others predict."""
        return self.coefficients / self.update.precision.diagonal()

    def surprises(self) -> Tensor:
        """Return those errors in their own standard deviations."""
        return self.errors() * self.update.precision.diagonal().sqrt()

    def unpredictable_std(self) -> float:
        """Return by how much a repeat differs from what the noise-free readings so far foretell."""
        walk, _, wave, period = self.fit.drift.values
        # For a smooth wave, this is about the error of going on in a straight line.
        bend = wave * math.expm1(-(period**-2)) ** 2
        return math.sqrt(self.recent_noise_var + walk + bend)

    def energy(self) -> float:
        """Return minus the log posterior density of the hyperparameters, up to a constant."""
        misfit = self.targets @ self.coefficients + self.fit.scores.square().sum()
        return float(misfit / 2 + self.update.factor.diagonal().log().sum())

    def _at_clocks(self, X: Tensor, clocks: Tensor) -> Estimate:
        standard = Value(torch.cat([X, clocks], dim=-1))
        return self._estimate(standard, standard, self._prior(standard, self.rows.measured))
