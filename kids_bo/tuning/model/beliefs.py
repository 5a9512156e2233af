"""What the readings say about the objective, the constrained readings and failures."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.data.series import Series
from kids_bo.models.fitting.learner import Learner
from kids_bo.models.fitting.relevance import idle_columns
from kids_bo.tuning.model.evidence import Evidence
from kids_bo.tuning.model.limits import EndLearner, FailureLearner, Limit, Past
from kids_bo.tuning.model.shots import Shots
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.task import Task

# Idle knobs are looked for at this count of readings, and whenever it has grown by this factor.
FIRST_SIFTING, SIFTING_FACTOR = 20, 1.3


class Beliefs(NamedTuple):
    """The NumPy arrays mark the `n` readings."""

    evidence: Evidence
    objective: (
        DriftBelief | None
    )  # With the sign that makes larger better. `None` without readings.
    outliers: np.ndarray
    too_good: np.ndarray  # The outliers that lie above what the model expects.
    troubled: np.ndarray  # The reading failed, was wildly bad, or broke a limit by far.
    limits: list[Limit]
    failures: Limit | None
    idle: Tensor  # Marks the `d` knobs that do nothing to the objective.

    @property
    def good(self) -> np.ndarray:
        """The readings that vouch for their setting."""
        return self.evidence.good & ~self.outliers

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
        return margin.minimum(self.failures.slack(X)) if self.failures else margin


class Learners:
    """A learner for each quantity. They only cache what follows from the readings."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._objective, self._failures = Learner(screens=True), FailureLearner()
        self._ends = [EndLearner(end) for end in task.ends]
        self._sifted, self._idle = 0, torch.zeros(len(task.space.free), dtype=torch.bool)

    def beliefs(self, readings: Sequence[Reading]) -> Beliefs:
        task, count, shots = self._task, len(readings), Shots.of(self._task, readings)

        @cache
        def past(count: int) -> Evidence:
            return Evidence(task, shots.first(count), timed=readings[0].time is not None)

        evidence, idle = past(count), self._idle_knobs(count, past)
        objective, rows = self._objective.learn(count, lambda count: past(count).objective())
        outliers, too_good = np.zeros((2, count), bool)
        outliers[rows] = True
        troubled = evidence.troubled
        if objective is not None and rows and task.drift != "paired":
            series = evidence.objective()
            too_good[rows] = [_is_too_good(objective, series, row) for row in rows]
            # A cliff looks like an outlier, so its place is avoided like that of a failure.
            troubled = troubled | (outliers & ~too_good)
        limits = [limit for end in self._ends for limit in end.limits(count, past)]
        failures = self._failures.limit(troubled, past)
        return Beliefs(evidence, objective, outliers, too_good, troubled, limits, failures, idle)

    def _idle_knobs(self, count: int, past: Past) -> Tensor:
        due, following = 0, FIRST_SIFTING
        while following <= count:
            due, following = following, int(SIFTING_FACTOR * following)
        if due != self._sifted:
            model = due and self._objective.learn(due, lambda count: past(count).objective()).model
            self._idle = idle_columns(model) if model else torch.zeros_like(self._idle)
            self._sifted = due
        return self._idle


def _is_too_good(model: DriftBelief, series: Series, row: int) -> bool:
    """Return whether an outlier lies above what the model expects of it."""
    own = series.select(series.source == row)
    nearest = int((model.series.source - row).abs().argmin())
    return bool(own.y > model.expected_at(nearest, own.X))
