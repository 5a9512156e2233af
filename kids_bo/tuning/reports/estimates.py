"""The model's account of a run, in physical units: the drift, and slices of the objective."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from kids_bo import checks
from kids_bo.tuning.records import history
from kids_bo.tuning.reports.clock import times_or_rows
from kids_bo.tuning.session import Session
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.stance import from_below
from kids_bo.tuning.task.variables import Category, Variable

# An odd number, so that one point is the centre.
SLICE_POINTS = 121


class Slice(NamedTuple):
    """What the model expects as one variable moves, while the others stay at a centre."""

    values: list[Any]  # Of the one variable that moves.
    change: np.ndarray  # Of the objective, from its value at the centre.
    change_std: np.ndarray
    allowed: np.ndarray  # Whether the constraints are expected to hold, and readings to succeed.


def per_reading(session: Session) -> pd.DataFrame:
    """Return a row for each reading. The drift is 0 at the earliest successful one."""
    task = session.task
    model = session.situation("estimates()").model
    time = times_or_rows(session.readings)
    value = history.objective(task, session.readings)
    # The model has no row for a reading that failed, was an outlier or was merged.
    known = time[model.series.source.numpy()]
    order = known.argsort(kind="stable")
    drift = np.interp(time, known[order], model.drift().numpy()[order])
    drift_std = np.interp(time, known[order], model.drift_std().numpy()[order])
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
    """Give one variable some values, and hold the others at `centre`."""
    space = session.outlook().task.space
    model = session.situation("A slice").model
    beliefs = session.beliefs()
    settings = [centre, *(centre | {name: value} for value in values)]
    positions = [from_below(space, setting, -1) for setting in settings]
    anchor, X = space.points(positions).split([1, len(values)])
    comparison = model.compare(X, anchor)
    # What the model has fitted along an idle knob is noise, but its uncertainty remains.
    matters = ~beliefs.idle[space.columns.index(name)]
    change = model.scale * (matters * session.task.sign * comparison.lead)
    std = model.scale * comparison.variance.sqrt()
    allowed = beliefs.margin(X, 0) >= 0
    return Slice(values, change.numpy(), std.numpy(), allowed.numpy())


def _scanned(variable: Variable, centre: Any) -> list[Any]:
    """Return the values of a slice. They crowd around the centre, where a peak may be narrow."""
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
