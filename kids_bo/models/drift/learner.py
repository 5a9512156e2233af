"""Keeps a model up to date as readings arrive."""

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
        screens: Whether to set outliers aside, and to look for jumps.
        limits: For a constrained reading. A wild one may be a true violation, so it is kept, and
            only clipped to a size that the model can take.
    """

    def __init__(self, screens: bool = False, limits: tuple[float, float] | None = None) -> None:
        self._screens, self._limits = screens, limits
        self._fit: Fit | None = None
        self._due = 1

    def learn(self, series: Series) -> Learned:
        """Return the model of a series, which must extend those that came before."""
        while self._due <= int(series.source.max()) + 1:
            known = series.select(series.source < self._due)
            fit = self._refit(self._prepared(known, FITTED_ROWS)) if len(known.y) else self._fit
            self._fit, self._due = (
                fit,
                self._due + max(1, self._due // (16 if self._due < 128 else 8)),
            )
        series = self._prepared(series, ROWS)
        model = DriftGP(series, self._fit or self._refit(series))
        if not self._screens or (clean := screened(model)) is series:
            return Learned(model, [])
        outliers = set(series.source.tolist()) - set(clean.source.tolist())
        return Learned(DriftGP(clean, model.fit), sorted(outliers))

    def _prepared(self, series: Series, most: int) -> Series:
        if self._limits is not None:
            (lower, upper), room = self._limits, _room(series.y, *self._limits)
            middle = min(max(float(series.y.median()), lower), upper)
            y = series.y.clamp(lower - 2 * room, upper + 2 * room)
            y = y.clamp(middle - 10 * room, middle + 10 * room)
            series = series._replace(y=y if room else series.y)
        return condensed(series, most)

    def _refit(self, series: Series) -> Fit:
        fit = self._fit or Fit.initial(series.X.shape[-1], self._scale(series))
        if self._screens:
            series = screened(DriftGP(series, fit), DOUBTFUL)
        fit = fit._replace(scale=self._scale(series))
        return improved(DriftGP(series, fit), NEWTON_STEPS).fit if series.spread() else fit

    def _scale(self, series: Series) -> float:
        # Until readings vary, we expect them to by a part of their distance from the limits.
        least = 0.0 if self._limits is None else 0.3 * _room(series.y, *self._limits)
        noise_std = float(series.noise_var.nanmedian().nan_to_num().sqrt())
        # Equal readings have no spread, so the next best hint at their scale must serve.
        return max(series.spread(), least, noise_std) or float(series.y.abs().max()) or 1.0


def _room(y: Tensor, lower: float, upper: float) -> float:
    """Return how far from the nearer limit the readings go, without the farthest tenth."""
    return float((y - lower).abs().minimum((y - upper).abs()).quantile(0.9, interpolation="lower"))
