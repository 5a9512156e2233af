"""Keeps a model up to date as readings arrive."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from kids_bo.models.beliefs.drift import DriftBelief, Fit
from kids_bo.models.data.series import Series, condensed
from kids_bo.models.fitting.anomalies import screened
from kids_bo.models.fitting.newton import improved

ROWS, FITTED_ROWS = 1000, 300
NEWTON_STEPS = 2
# A fit leaves out readings that are merely doubtful, lest it bend until it explains an outlier.
DOUBTFUL = 1e-5
# Enough to give the models of the last few counts again without starting over.
KEPT_FITS = 10


class Learned(NamedTuple):
    model: DriftBelief | None  # `None` for a series without rows.
    outliers: list[int]  # The indices of the readings that were set aside.


class Learner:
    """Each fit starts from the one before, at fixed counts of readings.

    So the model depends on the readings alone, and not on when it was asked for.

    Args:
        screens: Whether to set outliers aside, and to look for jumps.
        least_scale: By how much the readings are expected to vary, even if they have not yet.
    """

    def __init__(self, screens: bool = False, least_scale: float = 0.0) -> None:
        self._screens, self._least_scale = screens, least_scale
        self._fits: deque[tuple[int, Fit | None]] = deque([(0, None)], KEPT_FITS)

    def learn(
        self, count: int, known: Callable[[int], Series], series: Series | None = None
    ) -> Learned:
        """Return the model after `count` readings.

        Args:
            known: Gives the series as it was after any number of readings, for the fits.
            series: What the model is told, if not `known(count)`.
        """
        fit = self._fit_at(count, known)
        series = condensed(known(count) if series is None else series, ROWS)
        if not len(series.y):
            return Learned(None, [])
        model = DriftBelief(series, fit or self._refit(None, series))
        if not self._screens or (clean := screened(model)) is series:
            return Learned(model, [])
        outliers = set(series.source.tolist()) - set(clean.source.tolist())
        return Learned(DriftBelief(clean, model.fit), sorted(outliers))

    def _fit_at(self, count: int, known: Callable[[int], Series]) -> Fit | None:
        if count < self._fits[0][0]:
            self._fits = deque([(0, None)], KEPT_FITS)
        while (due := _next_fit(self._fits[-1][0])) <= count:
            fit, series = self._fits[-1][1], condensed(known(due), FITTED_ROWS)
            self._fits.append((due, self._refit(fit, series) if len(series.y) else fit))
        return next(fit for due, fit in reversed(self._fits) if due <= count)

    def _refit(self, fit: Fit | None, series: Series) -> Fit:
        fit = fit or Fit.initial(series.X.shape[-1], self._scale(series))
        if self._screens:
            series = screened(DriftBelief(series, fit), DOUBTFUL)
        fit = fit.scaled(self._scale(series))
        return improved(DriftBelief(series, fit), NEWTON_STEPS).fit if series.spread() else fit

    def _scale(self, series: Series) -> float:
        noise_std = float(series.noise_var.nanmedian().nan_to_num().sqrt())
        scale = max(series.spread(), self._least_scale, noise_std)
        # Equal readings have no spread, so the next best hint at their scale must serve.
        return scale or float(series.y.abs().max()) or 1.0


def _next_fit(count: int) -> int:
    """Refit after each of the first 32 readings, and then ever less often."""
    return count + max(1, count // (16 if count < 128 else 8))
