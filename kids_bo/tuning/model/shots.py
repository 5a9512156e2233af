"""The readings as arrays, with a row for each in the order told."""

from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.axes import STEP
from kids_bo.tuning.task.space import Setting, Space
from kids_bo.tuning.task.stance import Stance
from kids_bo.tuning.task.task import Task

# A readback that strays by less than this from its usual offset is taken for its own noise.
READBACK_NOISE = STEP / 10
# A value that is told within this distance of its grid is taken to be on it.
NEARLY_ON_GRID = STEP / 5


class Shots(NamedTuple):
    """A row depends on no later reading, so the first rows are what was known at the time."""

    X: np.ndarray  # n x d points at which the machine was.
    context: np.ndarray  # n x c. A shot that lacks a context has the last one told, or NaN.
    earlier: np.ndarray
    time: np.ndarray  # The row's number, if no times were told.
    pair: np.ndarray  # Counts up with each pair that was opened.
    settings: np.ndarray  # n x variables, as told, with categories as numbers.
    instrument: np.ndarray  # Its number, or 0.
    values: np.ndarray  # n x the task's columns. NaN where there is no reading, and for formulas.
    variances: np.ndarray  # The same shape, NaN where unknown.
    failed: np.ndarray
    discarded: np.ndarray

    @classmethod
    def of(cls, task: Task, readings: Sequence[Reading]) -> "Shots":
        names = [*task.columns, *(f"{name}_var" for name in task.columns)]
        known = set(task.names)
        names = [name if name in known else "" for name in names]
        told = (
            {} if each.error is not None or each.discarded else each.numbers(task)
            for each in readings
        )
        numbers = np.array([[values.get(name) for name in names] for values in told], dtype=float)
        values, variances = np.hsplit(numbers, 2)
        time = [row if each.time is None else each.time for row, each in enumerate(readings)]
        opened = [bool(each.pair and each.pair.opened) for each in readings]
        failed = np.array([each.failed(task) for each in readings])
        discarded = np.array([bool(each.discarded) for each in readings])
        X = _on_the_grid(task.space, positions(task, readings)) + strays(task, readings)
        context = [[each.values.get(name) for name in task.space.context] for each in readings]
        numbering = {name: number for number, name in enumerate(task.instruments)}
        return cls(
            X,
            _carried_forward(np.array(context, dtype=float)),
            np.array([each.earlier for each in readings]),
            np.array(time, dtype=float),
            np.cumsum(opened),
            np.array([[*task.space.numbers(each.setting).values()] for each in readings], float),
            np.array([numbering.get(each.instrument or "", 0) for each in readings]),
            values,
            variances,
            failed & ~discarded,
            discarded,
        )

    def first(self, count: int) -> "Shots":
        return Shots._make(field[:count] for field in self)


def positions(task: Task, readings: Sequence[Reading]) -> list[Setting]:
    """Return where the knobs truly were. The way from earlier data to today is unknown."""
    if not task.space.backlash:
        return [each.setting for each in readings]
    result = []
    for _, run in groupby(readings, key=lambda each: each.earlier):
        first, *others = (each.setting for each in run)
        stances = accumulate(others, Stance.after, initial=Stance.at(task.space, first))
        result += [each.position for each in stances]
    return result


def _on_the_grid(space: Space, settings: list[Setting]) -> np.ndarray:
    """Return points, in which a value that is nearly on the grid is exactly so."""
    X = space.points(settings)
    snapped = space.snapped(X)
    is_near = (snapped - X).abs() <= NEARLY_ON_GRID
    return snapped.where(is_near, X).numpy()


def _carried_forward(values: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).ffill().to_numpy(copy=True) if values.size else values


def setpoints_and_readbacks(
    task: Task, readings: Sequence[Reading]
) -> tuple[np.ndarray, np.ndarray]:
    """Return both as `n x d` points. A readback that was not told is NaN."""
    unread = dict.fromkeys(task.space.axes, np.nan)
    readbacks = task.space.points([unread | (reading.readback or {}) for reading in readings])
    return task.space.points([reading.setting for reading in readings]).numpy(), readbacks.numpy()


def strays(task: Task, readings: Sequence[Reading]) -> np.ndarray:
    """Return by how much each of `n x d` readbacks left its usual offset from the setpoint."""
    space = task.space
    if not any(reading.readback for reading in readings):
        return np.zeros((len(readings), len(space.columns)))
    setpoints, readbacks = setpoints_and_readbacks(task, readings)
    offsets = readbacks - setpoints
    unusual = offsets - pd.DataFrame(offsets).expanding().median().to_numpy()
    # A readback may be from either side of the backlash, so it tells nothing within that.
    play = [space.backlash.get(name, 0) / space.axes[name].unit for name in space.columns]
    return np.where(abs(unusual) > READBACK_NOISE + 2 * np.array(play), unusual, 0)
