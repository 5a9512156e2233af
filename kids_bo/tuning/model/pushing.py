"""A task's formula, at points where its readings are uncertain."""

from collections.abc import Mapping

from torch import Tensor

from kids_bo.models.beliefs.pushing import Named, Pushed
from kids_bo.tuning.model.gauges import Forecast
from kids_bo.tuning.task.task import Task


def pushed(task: Task, name: str, sign: int, X: Tensor, means: Named, stds: Named) -> Pushed:
    """Return a quantity at `k x d` points, times the sign that makes larger better."""
    knobs = task.space.values(X)

    def formula(readings: Named) -> Tensor:
        return sign * task.formulas.evaluate(name, {**knobs, **readings})

    return Pushed(formula, len(X), means, stds)


def forecast(
    task: Task, name: str, sign: int, X: Tensor, forecasts: Mapping[str, Forecast]
) -> Pushed:
    means = {reading: each.mean for reading, each in forecasts.items()}
    stds = {reading: each.std for reading, each in forecasts.items()}
    return pushed(task, name, sign, X, means, stds)
