"""An objective that follows from the models of readings: by a formula, or without their bias."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.beliefs.moments import Comparison, compared_with
from kids_bo.models.beliefs.pushing import Pushed
from kids_bo.models.data.condensing import condensed
from kids_bo.models.data.series import Series
from kids_bo.models.fitting.learner import ROWS
from kids_bo.models.fitting.newton import chance_of_no_effect
from kids_bo.tuning.model import pushing
from kids_bo.tuning.model.evidence import Evidence
from kids_bo.tuning.model.gauges import Forecast, Gauges
from kids_bo.tuning.model.objective import Change, Objective

BEST_ROWS = 5

Forecasts = Mapping[str, Forecast]


class Derived(Objective):
    """Its standard units are the physical ones. Its readings must all have a model.

    Attributes:
        names: Of the readings that it needs.
    """

    scale = 1.0

    def __init__(self, gauges: Gauges, evidence: Evidence) -> None:
        self.gauges, self._evidence, self._task = gauges, evidence, gauges.task
        self.names = self._task.formulas.unknowns([self._task.objective])
        self._operands = [*self.names, *self._task.formulas.variables(self._task.objective)]
        self.parts = [gauges.beliefs[name] for name in self.names or gauges.beliefs]

    def changed(self, change: Change) -> "Derived":
        beliefs = self.gauges.beliefs
        beliefs = beliefs | {name: change(beliefs[name]) for name in self.names}
        return Derived(self.gauges._replace(beliefs=beliefs), self._evidence)

    def awaiting(self, X: Tensor, instruments: Tensor) -> "Derived":
        gauges = self.gauges
        beliefs = gauges.beliefs | {
            name: gauges.beliefs[name].awaiting(gauges.read_by(instruments, inputs))
            for name, (inputs, _) in gauges.priors(X, self.names).items()
        }
        return Derived(gauges._replace(beliefs=beliefs), self._evidence)

    def forecasts(self, X: Tensor) -> dict[str, Forecast]:
        return self.gauges.forecasts(X, self.names)

    def pushed(self, X: Tensor, forecasts: Forecasts) -> Pushed:
        return pushing.forecast(self._task, self._task.objective, self._task.sign, X, forecasts)

    def operands(self, X: Tensor) -> Tensor:
        """Return the `k x q` values that the formula takes: its readings' means, and variables."""
        values = self.gauges.sketches(X, self.names)
        values |= self._task.space.values(X) if len(self._operands) > len(values) else {}
        return torch.stack([values[name] for name in self._operands], dim=-1)

    def formula(self, operands: Tensor) -> Tensor:
        task, values = self._task, dict(zip(self._operands, operands.unbind(-1), strict=True))
        return task.sign * task.formulas.evaluate(task.objective, values)

    def apart_from(self, anchor: int, forecasts: Forecasts) -> dict[str, Forecast]:
        """Return the forecasts with the deviations of their differences from one of them."""
        result = {}
        for name, each in forecasts.items():
            belief = self.gauges.beliefs[name]
            comparison = compared_with(belief, each.estimate.select(anchor))(each.estimate)
            result[name] = each._replace(std=belief.fit.scale * comparison.variance.sqrt())
        return result

    def readings(self, X: Tensor) -> tuple[Tensor, Tensor]:
        return self.pushed(X, self.forecasts(X)).moments()

    def compare(self, X: Tensor, anchor: Tensor) -> Comparison:
        X = torch.cat([anchor, X])
        forecasts = self.forecasts(X)
        pushed, variance = self.pushed(X, forecasts), 0 * X[:, 0]
        for name, slopes in pushed.slopes().items():
            belief, estimate = self.gauges.beliefs[name], forecasts[name].estimate
            _, own, cross = belief.against(estimate.select(0))(estimate)
            own, cross, slopes = own.flatten(), cross.flatten(), belief.fit.scale * slopes
            variance += slopes**2 * own + slopes[0] ** 2 * own[0] - 2 * slopes * slopes[0] * cross
        mean, _ = pushed.moments()
        return Comparison(mean[1:], mean[0], variance[1:].relu())

    def physical(self, means: Tensor) -> Tensor:
        return means

    @cached_property
    def series(self) -> Series:  # type: ignore[override]
        """Each row holds what its shot showed, without bias. The model fills in what it lacks."""
        shown = self._as_shown(self._each(lambda part: 0 * part.targets))
        return self._rows._replace(y=shown.moments()[0])

    @cached_property
    def fitted(self) -> Tensor:
        return self.pushed(self._rows.X, self._at_rows).moments()[0]

    def errors(self) -> Tensor:
        return self._effect(self._each(lambda part: part.fit.scale * part.errors()))

    def drift(self) -> Tensor:
        return self._effect(self._each(DriftBelief.drift))

    def drift_std(self) -> Tensor:
        stds = self._each(DriftBelief.drift_std)
        return self._as_shown(stds).moments()[1].sqrt()

    def scatter(self, std: Callable[[DriftBelief], float]) -> float:
        stds = self._each(lambda part: 0 * part.targets + part.fit.scale * std(part))
        _, variance = self._as_shown(stds).moments()
        return float(variance[self.fitted.argsort()[-BEST_ROWS:]].mean().sqrt())

    def chance_of_no_effect(self) -> float:
        """A simulator's belief holds only its residual, so there the errors alone decide."""
        if self._task.formulas.variables(self._task.objective) or not self.looks_like_noise():
            return 0.0
        unaided = (self.gauges.beliefs[n] for n in self.names if n not in self.gauges.cavities)
        return float(np.prod([chance_of_no_effect(belief) for belief in unaided]))

    @cached_property
    def _rows(self) -> Series:
        evidence = self._evidence
        kept = evidence.believed.copy()
        kept[self.gauges.outliers] = False
        # Thinning keeps the best rows, and a row that lacks a reading is none of those.
        merit = np.nan_to_num(evidence.merit, nan=np.nanmin(np.r_[evidence.merit, 0]))
        kept = kept if kept.any() else evidence.believed
        merit = evidence.recent(np.where(kept, merit, np.nan))
        return condensed(evidence.series(merit, np.nan * merit), ROWS)

    @cached_property
    def _at_rows(self) -> dict[str, Forecast]:
        return self.forecasts(self._rows.X)

    @cached_property
    def _shown(self) -> dict[str, Tensor]:
        biases = self._each(lambda part: sum(map(part.share, part.fit.biases), 0 * part.targets))
        values = torch.from_numpy(self._evidence.values)[self._rows.source]
        columns = dict(zip(self._task.columns, values.T, strict=True))
        return {
            name: (columns[name] - biases[name]).where(columns[name].isfinite(), each.mean)
            for name, each in self._at_rows.items()
        }

    def _each(self, per_row: Callable[[DriftBelief], Tensor]) -> dict[str, Tensor]:
        """Carry a number for each row of each reading's belief over to the objective's rows."""
        beliefs = {name: self.gauges.beliefs[name] for name in self.names}
        return {
            name: belief.series.carried(per_row(belief), self._rows.source)
            for name, belief in beliefs.items()
        }

    def _effect(self, parts: dict[str, Tensor]) -> Tensor:
        """Return what it does to each row that its readings hold these parts."""
        without = {name: self._shown[name] - part for name, part in parts.items()}
        pushed = self._as_shown({})
        return (pushed.at({}) - pushed.at(without)).nan_to_num(0, 0, 0)

    def _as_shown(self, stds: Mapping[str, Tensor]) -> Pushed:
        """Return the objective of each row, in its own context."""
        task, X = self._task, self._evidence.circumstances.placed[self._rows.source]
        return pushing.pushed(task, task.objective, task.sign, X, self._shown, stds)
