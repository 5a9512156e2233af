"""What the readings say about the objective, the constrained readings and failures."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.data.series import Series
from kids_bo.models.fitting.learner import Learned, Learner
from kids_bo.models.fitting.relevance import idle_columns
from kids_bo.models.peak.laplace import PeakBelief
from kids_bo.models.peak.learner import PeakLearner
from kids_bo.tuning.model.derived import Derived
from kids_bo.tuning.model.evidence import Evidence, Past
from kids_bo.tuning.model.gauges import GaugeLearner, Gauges
from kids_bo.tuning.model.limits import EndLearner, FailureLearner, FormulaLimit, Guard, Limit
from kids_bo.tuning.model.objective import Direct, Objective
from kids_bo.tuning.model.shots import Shots
from kids_bo.tuning.model.told import Told
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.task import Task

# Idle knobs are looked for at this count of readings, and whenever it has grown by this factor.
FIRST_SIFTING, GROWTH = 20, 1.3
# From so many readings on, whether the settings matter at all is asked as seldom.
LONG_RUN = 200


class Beliefs(NamedTuple):
    """The NumPy arrays mark the `n` readings."""

    evidence: Evidence
    gauges: Gauges
    objective: Objective | None  # `None` until all that it needs has been read.
    outliers: np.ndarray
    too_good: np.ndarray  # The outliers that lie above what the model expects.
    troubled: np.ndarray  # The reading failed, was wildly bad, or broke a limit by far.
    limits: list[Guard]
    failures: Limit | None
    idle: Tensor  # Marks the `d` knobs that do nothing to the objective.
    chance_of_no_effect: Callable[[], float]  # The objective's, which a long run renews seldom.
    peak: Callable[[], PeakBelief | None]  # The objective as one peak, if that fits it better.

    @property
    def good(self) -> np.ndarray:
        """The readings that speak for their setting."""
        return self.evidence.good & ~self.outliers

    @property
    def vouching(self) -> np.ndarray:
        """Those that a recommendation may rest on: the ones without a bias, if there are any."""
        exact = self.good & self.evidence.unbiased
        return exact if exact.any() else self.good

    @property
    def bad(self) -> np.ndarray:
        """The readings that speak against their setting."""
        return self.troubled | self.evidence.broken

    def slack(self, X: Tensor) -> Tensor:
        """Return by how many standard deviations `k` points keep all limits."""
        slacks = [limit.slack(X) for limit in self.limits]
        return torch.stack([X.new_full(X.shape[:1], math.inf), *slacks]).amin(dim=0)

    def margin(self, X: Tensor, deviations: float) -> Tensor:
        """Return `k` margins, positive where limits hold by so many deviations and few fail."""
        margin = self.slack(X) - deviations
        margin = margin.minimum(self.failures.slack(X)) if self.failures else margin
        return margin.where(self.evidence.task.exact.allow(X), -math.inf)


class Learners:
    """A learner for each quantity. They only cache what follows from the readings."""

    def __init__(self, task: Task) -> None:
        self._objective = Learner(screens=True, moves=task.moves, follows=task.follows)
        self._peak = PeakLearner()
        self._failures = FailureLearner()
        self._gauges = GaugeLearner(task)
        self._ends = [EndLearner(end) for end in task.watched]
        # Two costly answers, each with the count of readings that it is from.
        self._idle_at, self._idle = 0, torch.zeros(len(task.space.columns), dtype=torch.bool)
        self._no_effect_at, self._no_effect = 0, 0.0
        self._told: Told | None = None

    def beliefs(self, task: Task, readings: Sequence[Reading]) -> Beliefs:
        """Take the task in the context that the beliefs are to be about."""
        count, past = len(readings), self._past(task, readings)
        evidence, gauges = past(count), self._gauges.gauges(count, past)
        objective, outlier_rows = self._modelled(gauges, count, past)
        outliers, too_good = np.zeros((2, count), bool)
        outliers[outlier_rows] = True
        troubled = evidence.troubled
        if objective is not None and outlier_rows and task.drift != "paired":
            too_good[outlier_rows] = _are_too_good(objective, evidence, outlier_rows)
            # A cliff looks like an outlier, so its place is avoided like that of a failure.
            troubled = troubled | (outliers & ~too_good)
        limits = [limit for learner in self._ends for limit in learner.limits(count, past)]
        limits += [limit for end in task.ends for limit in FormulaLimit.of(gauges, end)]
        return Beliefs(
            evidence,
            gauges,
            objective,
            outliers,
            too_good,
            troubled,
            limits,
            failures=self._failures.limit(troubled | evidence.lapsed, past),
            idle=self._idle_knobs(count, past) if task.is_plain else self._idle,
            chance_of_no_effect=partial(self._chance_of_no_effect, objective, count, past),
            peak=cache(partial(self._fitted_peak, objective, count, past)),
        )

    def _past(self, task: Task, readings: Sequence[Reading]) -> Past:
        self._told = self._told.up_to(task, readings) if self._told else Told.of(task, readings)
        shots, timed = Shots.of(task, readings, self._told), readings[0].time is not None
        return cache(lambda count: Evidence(task, shots.first(count), timed))

    def _fitted_peak(self, now: Objective | None, count: int, past: Past) -> PeakBelief | None:
        task = past(count).task
        if not isinstance(now, Direct) or task.drift == "paired" or task.space.clicks:
            return None
        return self._peak.peak(
            count, lambda due: now.belief if due == count else self._plain(due, past).model
        )

    def _plain(self, count: int, past: Past) -> Learned:
        """Return what so many readings say of an objective that is read as it is."""
        return self._objective.learn(count, lambda count: past(count).objective())

    def _chance_of_no_effect(self, objective: Objective | None, count: int, past: Past) -> float:
        due = last_due(count, LONG_RUN) or count
        if due != self._no_effect_at:
            if due < count:
                as_it_was, _ = self._modelled(self._gauges.gauges(due, past), due, past)
                objective = as_it_was or objective
            self._no_effect = objective.chance_of_no_effect() if objective else 1.0
            self._no_effect_at = due
        return self._no_effect

    def _modelled(
        self, gauges: Gauges, count: int, past: Past
    ) -> tuple[Objective | None, list[int]]:
        """Return the objective after so many readings, and the rows of its outliers."""
        if not gauges.task.is_plain:
            return _derived(gauges, past(count))
        belief, outliers = self._plain(count, past)
        return Direct(belief) if belief else None, outliers

    def _idle_knobs(self, count: int, past: Past) -> Tensor:
        due = last_due(count, FIRST_SIFTING)
        if due != self._idle_at:
            model = self._plain(due, past).model if due else None
            idle = idle_columns(model) if model else torch.zeros_like(self._idle)
            self._idle_at, self._idle = due, past(count).task.space.wholly(idle)
        return self._idle


def last_due(count: int, first: int) -> int:
    """Return the last count at which a costly question was due, or 0 before the first."""
    due, following = 0, first
    while following <= count:
        due, following = following, int(GROWTH * following)
    return due


def _derived(gauges: Gauges, evidence: Evidence) -> tuple[Objective | None, list[int]]:
    task = gauges.task
    is_read = gauges.beliefs.keys() >= set(task.formulas.unknowns([task.objective]))
    objective = Derived(gauges, evidence) if is_read and evidence.believed.any() else None
    return objective, gauges.outliers


def _are_too_good(objective: Objective, evidence: Evidence, rows: list[int]) -> list[bool]:
    if isinstance(objective, Direct):
        series = evidence.objective()
        return [_is_too_good(objective.belief, series, row) for row in rows]
    expected = objective.means(torch.from_numpy(evidence.X[rows])).numpy()
    return (evidence.merit[rows] > expected).tolist()


def _is_too_good(model: DriftBelief, series: Series, row: int) -> bool:
    """Return whether an outlier lies above what the model expects of it."""
    own = series.select(series.source == row)
    nearest = int((model.series.source - row).abs().argmin())
    return bool(own.y > model.expected_at(nearest, own.X))
