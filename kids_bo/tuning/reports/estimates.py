"""The model's account of a run, in physical units: the drift, and slices of the objective."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from kids_bo import checks
from kids_bo.tuning.records import history
from kids_bo.tuning.session import Session
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.stance import from_below
from kids_bo.tuning.task.variables import Category, Variable

SLICE_POINTS = 121


class Slice(NamedTuple):
    values: list[Any]  # Of the one variable that moves.
    change: np.ndarray  # Of the objective, from its value at the centre.
    change_std: np.ndarray
    allowed: np.ndarray  # Whether the constraints are expected to hold, and readings to succeed.


def per_reading(session: Session) -> pd.DataFrame:
    """Return a row for each reading. The drift is 0 at the earliest successful one."""
    task, model, readings = session.task, session.situation("estimates()").model, session.readings
    time = np.array([row if each.time is None else each.time for row, each in enumerate(readings)])
    value = history.objective(task, readings)
    # The model has no row for a reading that failed, was an outlier or was merged.
    known = time[model.series.source.numpy()]
    order = known.argsort(kind="stable")
    drift, drift_std = (
        np.interp(time, known[order], part.numpy()[order])
        for part in (model.drift(), model.drift_std())
    )
    return pd.DataFrame(
        {
            "time": time,
            "reading": value,
            "drift": task.sign * drift,
            "drift_std": drift_std,
            "corrected": value - task.sign * drift,
            "outlier": session.beliefs().outliers,
            "silent": session.beliefs().evidence.silent,
        }
    )


def parameters(session: Session) -> pd.DataFrame:
    """Return the simulator's parameters. Before any reading they are the priors."""
    session.task.require_functions()
    if (simulation := session.task.simulation) is None:
        raise checks.InputError(
            "parameters() are those of a simulator, and this tuner has none. Pass simulator=."
        )
    mean, std = simulation.means, simulation.stds
    if session.readings and (calibration := session.beliefs().gauges.calibration):
        mean, std = mean + std * calibration.scores, std * calibration.stds
    return pd.DataFrame({"mean": mean.numpy(), "std": std.numpy()}, index=[*simulation.priors])


def slice_through(session: Session, centre: Setting, name: str) -> Slice:
    """Move one variable over its range, and hold the others at `centre`."""
    values = _scanned(session.task.space.variables[name], centre[name])
    return changes_along(session, centre, name, values)


def changes_along(session: Session, centre: Setting, name: str, values: list[Any]) -> Slice:
    space, model = session.outlook().task.space, session.situation("A slice").model
    settings = [centre, *(centre | {name: value} for value in values)]
    anchor, X = space.points([from_below(space, s, -1) for s in settings]).split([1, len(values)])
    comparison = model.compare(X, anchor)
    # What the model has fitted along an idle knob is noise. Its doubt remains.
    matters = ~session.beliefs().idle[space.columns.index(name)]
    change = matters * session.task.sign * comparison.lead
    std = comparison.variance.sqrt()
    change, std = (model.scale * torch.stack([change, std])).numpy()
    return Slice(values, change, std, (session.beliefs().margin(X, 0) >= 0).numpy())


def _scanned(variable: Variable, centre: Any) -> list[Any]:
    """A peak may be far narrower than the range, so the values crowd around the centre."""
    if isinstance(variable, Category):
        return variable.offered
    if variable.grid and variable.grid.size <= SLICE_POINTS:
        return [variable.grid.value(index) for index in range(variable.grid.size)]
    shares = np.linspace(-1, 1, SLICE_POINTS)
    scale = variable.scale
    middle = scale.level(centre)
    ends = np.where(shares < 0, scale.level(variable.lower), scale.level(variable.upper))
    levels = middle + shares**2 * (ends - middle)
    return scale.numbers(torch.from_numpy(levels)).tolist()
