"""Keeps a model up to date as readings arrive."""

from collections import deque
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.beliefs.fit import Fit, Sensors
from kids_bo.models.beliefs.growing import Heads
from kids_bo.models.data.condensing import condensed, steadily_condensed
from kids_bo.models.data.series import Series
from kids_bo.models.fitting.anomalies import screened
from kids_bo.models.fitting.newton import improved

# The most rows of a model. Half as many doubled the regret of a long run in 20-D.
ROWS = 1000
# The most rows of a fit, which factors its matrix many times over.
FITTED_ROWS = 300
# A fit starts from the one before, so a few steps keep it up to date.
NEWTON_STEPS = 2
# So many equal readings teach something, if we had a scale for them beforehand.
FEWEST_EQUAL = 8
# A fit leaves out readings that are merely doubtful, lest it bend until it explains an outlier.
DOUBTFUL = 1e-5
# Enough to give the models of the last few counts again without starting over.
KEPT_FITS = 10
# A fit is due when the readings have grown by one in so many: at first, and from a count on.
OFTEN, SELDOM, OFTEN_UNTIL = 16, 8, 128
# From that count on, a learner that follows still makes a fit every so many readings.
REFRESH = 10

State = TypeVar("State")
Known = Callable[[int], Series]


class Learned(NamedTuple):
    model: DriftBelief | None  # `None` for a series without rows.
    outliers: list[int]  # The indices of the readings that were set aside.


class Schedule(Generic[State]):
    """Refits at fixed counts of readings, each time from the fit before.

    So a model depends on the readings alone, and not on when it was asked for.
    """

    def __init__(self, first: State) -> None:
        self._first = first
        self._fits = deque([(0, first)], KEPT_FITS)

    def at(self, count: int, refit: Callable[[State, int], State]) -> State:
        """Return the last fit that was due by a count. `refit` takes the one before and a count."""
        if count < self._fits[0][0]:
            self._fits = deque([(0, self._first)], KEPT_FITS)
        while (due := _next_fit(self._fits[-1][0])) <= count:
            self._fits.append((due, refit(self._fits[-1][1], due)))
        return next(fit for due, fit in reversed(self._fits) if due <= count)


class Learner:
    """Learns one series.

    Args:
        screens: Whether to set outliers aside, and to look for jumps.
        least_scale: By how much the readings are expected to vary, even if they have not yet.
        sensors: One for each instrument, if there are several.
        trends: Whether the readings may follow each knob in a straight line.
        moves: Whether the optimum moves. Then the zero is expected to drift little, and since no
            readings repeat each other and merge, fewer rows are kept.
        follows: Whether the hyperparameters change with time, so that fits must stay frequent.
    """

    def __init__(
        self,
        screens: bool = False,
        least_scale: float = 0.0,
        sensors: Sensors = (),
        trends: bool = False,
        moves: bool = False,
        follows: bool = False,
    ) -> None:
        self._screens, self._least_scale, self._sensors = screens, least_scale, sensors
        self._trends, self._moves, self._follows = trends, moves, follows
        self._refreshed: tuple[int, Fit | None] = 0, None
        self._schedule: Schedule[Fit | None] = Schedule(None)
        self._heads = Heads()

    def learn(self, count: int, known: Known, series: Series | None = None) -> Learned:
        """Return the model after `count` readings.

        Args:
            known: Gives the series as it was after any number of readings, for the fits.
            series: What the model is told, if not `known(count)`.
        """
        fit = self._fit_after(count, known)
        series = known(count) if series is None else series
        series = condensed(series, FITTED_ROWS) if self._moves else steadily_condensed(series, ROWS)
        if not len(series.y):
            return Learned(None, [])
        model = DriftBelief(series, fit or self._refit(None, series), self._heads)
        return without_anomalies(model, heads=self._heads) if self._screens else Learned(model, [])

    def _fit_after(self, count: int, known: Known) -> Fit | None:
        """Return the last fit that was due, or `None` if no reading had a value by then."""

        def refit(fit: Fit | None, due: int) -> Fit | None:
            series = condensed(known(due), FITTED_ROWS)
            return self._refit(fit, series) if len(series.y) else fit

        if not self._follows or count < OFTEN_UNTIL:
            return self._schedule.at(count, refit)
        # These fits are not built upon, so that a long run resumes without repeating them. Each
        # starts from a scheduled one, which may be old, and so it takes twice the usual steps.
        due = count - count % REFRESH
        if self._refreshed[0] != due:
            scheduled = self._schedule.at(due, refit)
            self._refreshed = due, refit(refit(scheduled, due), due)
        return self._refreshed[1]

    def _refit(self, fit: Fit | None, series: Series) -> Fit:
        fit = fit or self._first_fit(series)
        if self._screens:
            series = screened(DriftBelief(series, fit), DOUBTFUL)
        fit = fit.scaled(self._scale(series))
        is_telling = series.spread() or (self._least_scale and len(series.y) >= FEWEST_EQUAL)
        return improved(DriftBelief(series, fit), NEWTON_STEPS).fit if is_telling else fit

    def _first_fit(self, series: Series) -> Fit:
        fit = Fit.initial(series.X.shape[-1], self._scale(series), self._sensors)
        if self._trends:
            fit = fit.with_trend(series.X[0])
        return fit.calmed() if self._moves else fit

    def _scale(self, series: Series) -> float:
        scale = max(series.spread(), self._least_scale, series.noise_std())
        # Equal readings have no spread, so the next best hint at their scale must serve.
        return scale or float(series.y.abs().max()) or 1.0


def without_anomalies(model: DriftBelief, least: float = 0, heads: Heads | None = None) -> Learned:
    """`least` is the physical size below which nothing is an anomaly."""
    clean = screened(model, least=least)
    if clean is model.series:
        return Learned(model, [])
    outliers = set(model.series.source.tolist()) - set(clean.source.tolist())
    return Learned(DriftBelief(clean, model.fit, heads), sorted(outliers))


def _next_fit(count: int) -> int:
    """Refit after each of the first 32 readings, and then ever less often."""
    return count + max(1, count // (OFTEN if count < OFTEN_UNTIL else SELDOM))
