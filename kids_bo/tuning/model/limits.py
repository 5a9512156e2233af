"""Models of how near a setting is to a limit, and of where readings fail.

| Word | Meaning |
|---|---|
| end | The lower or the upper end of a constraint |
| room | How far within an end its readings usually are |
| loss | A reading on the scale where its end is 1, and one room within that is 0 |
| slack | By how many standard deviations the next reading is expected to keep an end |
"""

import math
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from kids_bo.models import Value
from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.data.series import Series
from kids_bo.models.fitting.learner import Learner
from kids_bo.tuning.model import pushing
from kids_bo.tuning.model.evidence import Evidence, Past, room
from kids_bo.tuning.model.gauges import Gauges
from kids_bo.tuning.task.axes import STEP
from kids_bo.tuning.task.task import WORST, End

# A loss is expected to grow by factors from this share of its room upward.
SMALLEST_LOSS = 0.05
# The model of factors is blunt, and is there to forbid leaps. So within this distance of a safe
# reading, it is granted so many standard deviations.
LEAP, GRANTED = 1.1 * STEP, 1.0
# Until readings vary, we expect them to by this much, on the plain scale and on that of factors.
PLAIN_SPREAD, FACTORS_SPREAD = 0.3, 0.5
# A setting may fail a little more often than those that were read. Failures may pass, so the
# allowance grows with the readings since the last one, and more slowly the more there have been.
FAILURE_FACTOR, EXTRA_FAILURES, FORGIVENESS = 1.3, 0.05, 0.2
# Some failures are down to chance, so no single one settles the matter.
CHANCE_VAR = 0.1
# Wild readings are held within these multiples of their limit's room.
TAME = (-9, 3)


class Guard(Protocol):
    def slack(self, X: Tensor) -> Tensor:
        """Return by how many standard deviations the next reading at `k` points keeps a limit."""


class Limit(NamedTuple):
    model: DriftBelief
    upper: float

    def slack(self, X: Tensor) -> Tensor:
        mean, variance = self.model.readings(X)
        inside = (self.upper - self.model.physical(mean)) / self.model.fit.scale
        return inside / variance.sqrt().clamp_min(1e-9)


class LeapLimit(Limit):
    """A limit that is lenient near safe readings."""

    def slack(self, X: Tensor) -> Tensor:
        series = self.model.series
        near = (torch.cdist(X, series.X[series.y < self.upper]) <= LEAP).any(dim=-1)
        return super().slack(X) + GRANTED * near


class ManyLimits:
    """Models `n x e` losses, whose limit is 1, with the kernel and the Cholesky factor of another.

    The worst loss hides a monitor that is rising beneath it. Here each has its own mean and size.
    """

    def __init__(self, model: DriftBelief, losses: Tensor) -> None:
        self._model, self._levels = model, losses.nanmedian(dim=0).values.nan_to_num()
        self._whitened = model.update.whiten((losses - self._levels).nan_to_num().T).T
        self._sizes = self._whitened.square().mean(dim=0).sqrt()

    def slack(self, X: Tensor) -> Tensor:
        estimate = self._model.estimate(Value(X))
        means = self._levels + estimate.whitened[:, 0] @ self._whitened
        stds = self._sizes * estimate.covariance[:, 0].relu().sqrt()
        return ((1 - means) / stds.clamp_min(1e-9)).amin(dim=-1)


class FormulaLimit(NamedTuple):
    """One end of a limit, as the models of its readings and any simulator see it."""

    gauges: Gauges
    end: End

    @classmethod
    def of(cls, gauges: Gauges, end: End) -> list["FormulaLimit"]:
        """Return it if its readings have models that know their scale, or else nothing."""
        beliefs, task = gauges.beliefs, gauges.task
        names = task.formulas.unknowns([task.outputs[end.column]])
        known = (
            n in gauges.cavities or (n in beliefs and beliefs[n].series.spread()) for n in names
        )
        return [cls(gauges, end)] if all(known) else []

    def slack(self, X: Tensor) -> Tensor:
        task, (column, limit, sign) = self.gauges.task, self.end
        name = task.outputs[column]
        forecasts = self.gauges.forecasts(X, task.formulas.unknowns([name]))
        mean, variance = pushing.forecast(task, name, -sign, X, forecasts).moments()
        return ((mean + sign * limit) / variance.sqrt()).nan_to_num(0)


class EndLearner:
    """Learns one end of a limit twice: as it is read, and as a loss that grows by factors.

    The first is precise near the limit. To the second, a loss that is flat and then shoots up is a
    straight line, so it heeds the first rise and forbids the leap that would break the limit.
    """

    def __init__(self, end: End) -> None:
        self._end = end
        self._plain = Learner(least_scale=PLAIN_SPREAD)
        self._factors = Learner(least_scale=FACTORS_SPREAD)

    def limits(self, count: int, past: Past) -> list[Guard]:
        @cache
        def plain(count: int) -> DriftBelief | None:
            return self._plain.learn(count, lambda count: self._loss(past(count))).model

        def in_factors(count: int) -> Series:
            return _in_factors(self._loss(past(count)), plain(count))

        factors = self._factors.learn(count, in_factors).model
        if factors is None or (model := plain(count)) is None:
            return []
        limits: list[Guard] = [Limit(model, 1.0), LeapLimit(factors, math.asinh(1 / SMALLEST_LOSS))]
        if self._end == WORST:
            shares = torch.from_numpy(past(count).shares)[model.series.source]
            limits.append(ManyLimits(model, (1 + shares).clamp(*TAME)))
        return limits

    def _loss(self, evidence: Evidence) -> Series:
        """Return the readings on a scale where the limit is 1, and the kindest are about 0.

        Wild readings may be true, and are kept, at a size that a model can take.
        """
        excess = evidence.excess[self._end]
        unit = room(excess) or 1.0
        noise_std = np.sqrt(evidence.shots.variances[:, self._end.column]) / unit
        noise_std[:] = np.nan if self._end == WORST else noise_std
        return evidence.series((1 + excess / unit).clip(*TAME), noise_std**2)


class FailureLearner:
    """Regresses on the shots in trouble. The fit finds out whether that depends on the setting."""

    def __init__(self) -> None:
        self._learner = Learner()

    def limit(self, troubled: np.ndarray, past: Past) -> Limit | None:
        """Return the limit on the rate of trouble, if any of the `n` shots had some."""
        if not troubled.any():
            return None
        count = len(troubled)
        series = _trouble(past(count), troubled)
        model = self._learner.learn(count, lambda count: _trouble(past(count)), series).model
        if model is None:
            return None
        rates = model.physical(model.fitted)
        usual = float(rates[model.series.y < 1].mean().nan_to_num().clamp_min(0))
        since_the_last = int(troubled[::-1].argmax())
        forgiven = FORGIVENESS * since_the_last / int(troubled.sum())
        return Limit(model, FAILURE_FACTOR * usual + EXTRA_FAILURES + forgiven)


def _in_factors(loss: Series, plain: DriftBelief | None) -> Series:
    """Return a loss on the scale of factors, on which the plain model's noise varies with it."""
    learned = math.nan if plain is None else plain.recent_noise_var * plain.fit.scale**2
    y = loss.y.clamp_min(-SMALLEST_LOSS)
    slope = (y.square() + SMALLEST_LOSS**2).rsqrt()
    noise_var = loss.noise_var.nan_to_num(learned) * slope.square()
    return loss._replace(y=(y / SMALLEST_LOSS).asinh(), noise_var=noise_var)


def _trouble(evidence: Evidence, troubled: np.ndarray | None = None) -> Series:
    """Return 1 for each shot in trouble and 0 for the others, as a series that does not drift."""
    ignored = evidence.silent | evidence.down | evidence.shots.discarded
    if troubled is None:
        troubled = evidence.troubled | evidence.lapsed
    y = np.where(ignored, np.nan, troubled)
    series = evidence.series(y, np.full_like(y, CHANCE_VAR))
    return series._replace(t=None, context=None, present=None)
