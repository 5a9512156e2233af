"""Keeps a model up to date as readings arrive."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from kids_bo.models.drift.anomalies import screened
from kids_bo.models.drift.fitting import improved
from kids_bo.models.drift.gp import DriftGP, Fit
from kids_bo.models.drift.series import Series, condensed

ROWS, FITTED_ROWS = 1000, 300
NEWTON_STEPS = 2
# A fit leaves out readings that are merely doubtful, lest it bend until it explains an outlier.
DOUBTFUL = 1e-5


class Learned(NamedTuple):
    model: DriftGP
    outliers: list[int]  # The indices of the readings that were set aside.


class Learner:
    """Each fit starts from the one before, at fixed counts of readings.

    So the model depends on the readings alone, and not on when it was asked for.

    Args:
        screens: Whether to look for outliers and jumps.
        least_scale: Maps the readings to a floor for their standard unit.
    """

    def __init__(
        self, screens: bool = True, least_scale: Callable[[Tensor], float] | None = None
    ) -> None:
        self._screens, self._least_scale = screens, least_scale
        self._fit: Fit | None = None
        self._due = 1

    def learn(self, series: Series) -> Learned:
        """Return the model of a series, which must extend those that came before."""
        while self._due <= int(series.source.max()) + 1:
            known = series.select(series.source < self._due)
            fit = self._refit(condensed(known, FITTED_ROWS)) if len(known.y) else self._fit
            self._fit, self._due = (
                fit,
                self._due + max(1, self._due // (16 if self._due < 128 else 8)),
            )
        series = condensed(series, ROWS)
        model = DriftGP(series, self._fit or self._refit(series))
        if not self._screens or (clean := screened(model)) is series:
            return Learned(model, [])
        outliers = set(series.source.tolist()) - set(clean.source.tolist())
        return Learned(DriftGP(clean, model.fit), sorted(outliers))

    def _refit(self, series: Series) -> Fit:
        fit = self._fit or Fit.initial(series.X.shape[-1], self._scale(series))
        if self._screens:
            series = screened(DriftGP(series, fit), DOUBTFUL)
        fit = fit._replace(scale=self._scale(series))
        return improved(DriftGP(series, fit), NEWTON_STEPS).fit if series.spread() else fit

    def _scale(self, series: Series) -> float:
        least = 0.0 if self._least_scale is None else self._least_scale(series.y)
        noise_std = float(series.noise_var.nanmedian().nan_to_num().sqrt())
        # Equal readings have no spread, so the next best hint at their scale must serve.
        return max(series.spread(), least, noise_std) or float(series.y.abs().max()) or 1.0
