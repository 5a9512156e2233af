"""The belief about a series of drifting readings, for hyperparameters that are given.

A reading is the value of one function at a setting and a clock. The kernel is a sum, so that this
function is what the setting earns plus a bias. Candidates are valued at the clock of the next
reading, and the bias then cancels in their differences.

The belief answers in standard units: readings less their stretch's median, over `fit.scale`.
"""

import math
from functools import cached_property

import torch
from torch import Tensor

from kids_bo.models.beliefs.exact import Estimate, ExactBelief, NoiseLevels, Rows
from kids_bo.models.beliefs.fit import TRUTH, Fit
from kids_bo.models.beliefs.growing import Heads
from kids_bo.models.beliefs.moments import Comparison, compared_with
from kids_bo.models.data.series import Series, joined
from kids_bo.models.functionals.elementary import Value
from kids_bo.models.kernels.scored import ScoredKernel

MIN_NOISE, MAX_NOISE = 1e-6, 1e12
# A late drift or a basis may have a huge prior variance. This share of it covers the rounding.
JITTER = 1e-11
# The next reading is expected to be as noisy as so many before it.
RECENT = 20


class DriftBelief(ExactBelief):
    """Takes `n` readings whose times count in typical intervals.

    `X` has `k` rows throughout, with the columns that `Fit` lists, but for the clock.

    Attributes:
        points: Those of the readings, with their clocks, in standard units.
        levels: For each reading, the median of its stretch.
        learned: `n x i`. Marks the readings whose noise is each instrument's learned level.
        next_noise_vars: For each instrument.
    """

    def __init__(self, series: Series, fit: Fit, heads: Heads | None = None) -> None:
        """`heads` keeps most of the factor, for a series that grows."""
        self.series, self.levels = series, series.levels()
        self.fit = fit = fit.with_contexts(series.contexts.shape[-1])
        self.points = torch.cat([series.inputs(), series.clocks()], dim=-1) / fit.units.width
        targets = ((series.y - self.levels) / fit.scale).clamp(-1e100, 1e100)
        noise_var = self._take_noise()
        for kernel in fit.kernels[1:]:
            noise_var = noise_var + JITTER * kernel.variance(self.points)
        super().__init__(
            fit.prior,
            fit.units.hiding(series.next_clock()),
            Rows(Value(self.points).joined(), targets, noise_var),
            NoiseLevels({}, self.recent_noise_var),
            update=heads.update(fit, self.points, noise_var) if heads else None,
        )

    def _take_noise(self) -> Tensor:
        """Return the rows' noise variances, as told or else as learned, and foresee the next."""
        series, fit = self.series, self.fit
        told = (series.noise_var.sqrt() / fit.scale).square()
        instrument = 0 * series.stretch if series.instrument is None else series.instrument
        by_instrument = instrument.unsqueeze(-1) == torch.arange(len(fit.noise_vars))
        self.learned = by_instrument & told.isnan().unsqueeze(-1)
        noise_var = fit.noise_vars[instrument].where(told.isnan(), told)
        noise_var = noise_var.clamp_max(MAX_NOISE) + MIN_NOISE
        self.next_noise_vars = [
            float(noise_var[rows][-RECENT:].median() if rows.any() else level)
            for rows, level in zip(by_instrument.T, fit.noise_vars, strict=True)
        ]
        self.recent_noise_var = self.next_noise_vars[instrument[-1]]
        return noise_var

    @property
    def targets(self) -> Tensor:
        return self.rows.targets

    def means(self, X: Tensor) -> Tensor:
        """Return what the next reading is expected to show at each setting."""
        return self.mean(Value(X))[:, 0]

    def sketch(self, settings: Tensor) -> Tensor:
        """Return the means without any basis, in physical units, and faster than `means` does."""
        kernels = filter(None, [self.fit.settings, self.fit.trend])
        if self.series.context is not None:
            settings = torch.cat([settings, self.series.next_clock().expand(len(settings), -1)], -1)
        parts = (kernel.forward(settings, self.points) @ self.coefficients for kernel in kernels)
        return self.physical(sum(parts, self._bias_now))

    @cached_property
    def _bias_now(self) -> Tensor:
        clock = self.series.next_clock()[None]
        return self.fit.drift.forward(clock, self.points) @ self.coefficients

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
        return self.means(self.series.inputs(TRUTH))

    def awaiting(self, X: Tensor) -> "DriftBelief":
        """Return the belief once settings have been read next, and have shown what it expects."""
        series, d = self.series, self.fit.settings.d
        more = series.select(torch.full((len(X),), -1))
        more = more._replace(
            X=X[:, :d],
            y=self.physical(self.means(X)),
            t=None if more.t is None else more.t + 1,
            instrument=None if more.instrument is None else X[:, d].long(),
            basis=None if more.basis is None else X[:, X.shape[-1] - more.basis.shape[-1] :],
            context=more.present,
        )
        return DriftBelief(joined([series, more]), self.fit)

    def physical(self, readings: Tensor) -> Tensor:
        """Undo the standard units, for readings of the last stretch."""
        return self.levels[-1] + self.fit.scale * readings

    def expected_at(self, row: int, X: Tensor) -> Tensor:
        """Return what settings would have read in place of a row, in physical units."""
        estimate = self._at_clocks(X, self.series.clocks()[row].expand(len(X), -1))
        return self.levels[row] + self.fit.scale * estimate.mean[:, 0]

    def drift(self) -> Tensor:
        """Return each row's bias less the first's, in physical units."""
        bias = self.share(self.fit.drift)
        return self.levels - self.levels[0] + (bias - bias[0])

    def share(self, kernel: ScoredKernel) -> Tensor:
        """Return what one of the kernels explains of each row, in physical units."""
        return self.fit.scale * (kernel.forward(self.points, self.points) @ self.coefficients)

    def drift_std(self) -> Tensor:
        inputs = self.series.inputs()
        clocks = self.series._replace(context=self.series.present).clocks()
        unmoved = self._at_clocks(inputs[:1].expand_as(inputs), clocks)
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
        standard = Value(torch.cat([X, clocks], dim=-1) / self.fit.units.width)
        return self._estimate(standard, standard, self._prior(standard, self.rows.measured))
