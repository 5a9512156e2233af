"""What the readings say about the objective, the constrained readings and failures."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kids_bo.models.drift.gp import DriftGP
from kids_bo.models.drift.learner import Learned, Learner
from kids_bo.models.drift.series import Series
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.task import Task

# A setting may fail a little more often than those that were read. Failures may pass, so the
# allowance grows with the readings since the last one, and more slowly the more there have been.
FAILURE_FACTOR, EXTRA_FAILURES, FORGIVENESS = 1.3, 0.05, 0.2
# Some failures are down to chance, so no single one settles the matter.
CHANCE_VAR = 0.1


class Limit(NamedTuple):
    model: DriftGP
    lower: float
    upper: float

    def slack(self, X: Tensor, deviations: float) -> Tensor:
        """Return how far inside the limits the next reading is, less some standard deviations."""
        readings, variance = self.model.readings(self.model.at(X))
        mean = self.model.physical(readings.mean)
        inside = (mean - self.lower).minimum(self.upper - mean) / self.model.fit.scale
        return inside / variance.sqrt().clamp_min(1e-9) - deviations


class Beliefs(NamedTuple):
    objective: DriftGP | None  # With the sign that makes larger better. `None` without readings.
    outliers: list[int]
    suspect: bool  # Whether the last reading but one is too good to believe.
    limits: list[Limit]
    failures: Limit | None
    trouble: Tensor  # The points at which a reading failed, or was wildly bad.

    def margin(self, X: Tensor, deviations: float) -> Tensor:
        """Return `k` margins, which are positive where all limits hold by so many deviations."""
        slacks = [limit.slack(X, deviations) for limit in self.limits]
        slacks += [self.failures.slack(X, 0)] if self.failures else []
        return torch.stack([X.new_full(X.shape[:1], math.inf), *slacks]).amin(dim=0)


class Learners:
    """A learner for each quantity. They only cache what follows from the readings."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._objective, self._failures = Learner(screens=True), Learner()
        self._limited = {name: Learner(limits=ends) for name, ends in task.limits.items()}

    def beliefs(self, readings: Sequence[Reading]) -> Beliefs:
        task, blank = self._task, _blank_series(self._task, readings)
        troubled = torch.tensor([reading.failed(task) for reading in readings])
        limits, plain = [], blank._replace(stretch=torch.zeros_like(blank.stretch))
        for name, (lower, upper) in task.limits.items():
            if len((series := _series(plain, readings, name)).y):
                limits.append(Limit(self._limited[name].learn(series).model, lower, upper))
        outliers: list[int] = []
        objective, suspect = None, False
        if len((series := _series(blank, readings, task.objective, task.sign)).y):
            objective, outliers = learned = self._objective.learn(series)
            for row in outliers if task.drift != "paired" else ():
                good = _too_good(learned, series, row)
                # A cliff looks like an outlier, so its place is avoided like that of a failure.
                troubled[row] |= not good
                suspect |= good and row == len(readings) - 2
        failures = self._failure_limit(plain, troubled) if troubled.any() else None
        return Beliefs(
            objective, outliers, suspect, limits, failures, blank.X[troubled[blank.source]]
        )

    def _failure_limit(self, plain: Series, troubled: Tensor) -> Limit:
        """Regress on the failures. The fit finds out whether they depend on the setting at all."""
        y = troubled.double()[plain.source]
        series = plain._replace(y=y, noise_var=torch.full_like(y, CHANCE_VAR), t=None)
        model = self._failures.learn(series).model
        rates = model.physical(model.readings(model.at(model.series.X))[0].mean)
        usual = float(rates[model.series.y < 1].mean().nan_to_num().clamp_min(0))
        since = len(troubled) - 1 - int(troubled.nonzero().max())
        extra = EXTRA_FAILURES + FORGIVENESS * since / int(troubled.sum())
        return Limit(model, -math.inf, FAILURE_FACTOR * usual + extra)


def _blank_series(task: Task, readings: Sequence[Reading]) -> Series:
    """Return the settings, stretches and times of all readings, in order of time."""
    X = task.space.points([reading.setting for reading in readings])
    t = X.new_tensor([row if each.time is None else each.time for row, each in enumerate(readings)])
    stretch = torch.tensor([bool(each.pair and each.pair.opened) for each in readings]).cumsum(0)
    unknown, source = torch.full_like(t, math.nan), torch.arange(len(t))
    if task.drift == "none":
        return Series(X, unknown, unknown, stretch, source, None)
    order = t.argsort(stable=True)
    order = order[stretch[order].argsort(stable=True)]
    return Series(X, unknown, unknown, stretch, source, t).select(order)


def _series(blank: Series, readings: Sequence[Reading], name: str, sign: int = 1) -> Series:
    told = ({} if reading.error is not None else reading.values for reading in readings)
    rows = np.array([[values.get(name), values.get(f"{name}_var")] for values in told], dtype=float)
    y, noise_var = torch.as_tensor(rows)[blank.source].T
    return blank._replace(y=sign * y, noise_var=noise_var).select(~y.isnan())


def _too_good(learned: Learned, series: Series, row: int) -> bool:
    """Return whether an outlier lies above what the model expects of it."""
    model, own = learned.model, series.select(series.source == row)
    nearest = int((model.series.source - row).abs().argmin())
    expected = (
        model.levels[nearest] + model.fit.scale * model.readings(model.at(own.X), nearest)[0].mean
    )
    return bool(own.y > expected)
