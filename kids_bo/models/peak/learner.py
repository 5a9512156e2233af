"""Keeps a peak up to date, and offers it while it explains the readings better than the kernel."""

from collections.abc import Callable
from typing import NamedTuple

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.fitting.anomalies import LARGEST_TARGET
from kids_bo.models.fitting.learner import FITTED_ROWS, Schedule
from kids_bo.models.peak.laplace import PeakBelief, PeakFit, Terrain

# A fit costs the sixth power of the number of knobs.
MOST_KNOBS = 12
# A peak is first fitted to so many rows for each knob, and to more than it has unknowns in 2-D.
ROWS_PER_KNOB, FEWEST_ROWS = 3, 15
# Readings that contradict each other make any peak win that calls them scatter.
MOST_SCATTER = 0.2
# In logs of the odds. A peak that is further behind is not looked at until its next fit.
HOPELESS = -25.0
# A fit starts afresh too once the readings have grown by this factor since it last did.
RESTART = 1.08


class Scheduled(NamedTuple):
    fit: PeakFit
    log_odds: float
    restarted: int  # The count of readings at the time.


class PeakLearner:
    """Serves the search, so it stops once a run is longer than the kernel's fits are."""

    def __init__(self) -> None:
        self._schedule: Schedule[Scheduled | None] = Schedule(None)

    def peak(self, count: int, model: Callable[[int], DriftBelief | None]) -> PeakBelief | None:
        """Return the peak after `count` readings, given the kernel's belief after any number."""
        if count > FITTED_ROWS or not _may_be_fitted(now := model(count)):
            return None
        last = self._schedule.at(count, lambda last, due: _refitted(last, due, model(due)))
        if now is None or last is None or last.log_odds < HOPELESS:
            return None
        peak = PeakBelief(Terrain(now), last.fit)
        return peak if peak.log_odds() > 0 and peak.scatter() < MOST_SCATTER else None


def _refitted(last: Scheduled | None, count: int, model: DriftBelief | None) -> Scheduled | None:
    if model is None or not _may_be_fitted(model):
        return None
    terrain = Terrain(model)
    fit, _, restarted = last or Scheduled(terrain.first_fit(), 0, 0)
    restarts = count >= RESTART * restarted
    # The weights of the readings depend on the peak, so a first fit supplies them for the second.
    first = PeakBelief(terrain, fit, restarts)
    peak = PeakBelief(terrain, first.reweighted())
    return Scheduled(peak.reweighted(), peak.log_odds(), count if restarts else restarted)


def _may_be_fitted(model: DriftBelief | None) -> bool:
    """A peak stands still, so it knows no contexts."""
    if model is None or model.series.context is not None:
        return False
    n, d = model.series.X.shape
    has_rows = n >= max(ROWS_PER_KNOB * d, FEWEST_ROWS)
    return d <= MOST_KNOBS and has_rows and bool(0 < model.targets.abs().max() < LARGEST_TARGET)
