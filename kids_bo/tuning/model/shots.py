"""The readings as arrays, with a row for each in the order told."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.space import STEP
from kids_bo.tuning.task.task import Task

# A readback that strays by less than this from its usual offset is taken for its own noise.
READBACK_NOISE = STEP / 10


class Shots(NamedTuple):
    """A row depends on no later reading, so the first rows are what was known at the time."""

    X: np.ndarray  # n x d points at which the machine was.
    time: np.ndarray  # The row's number, if no times were told.
    pair: np.ndarray  # Counts up with each pair that was opened.
    settings: np.ndarray  # n x variables, as told.
    instrument: np.ndarray  # Its number, or 0.
    values: np.ndarray  # n x the task's columns. NaN where there is no reading, and for formulas.
    variances: np.ndarray  # The same shape, NaN where unknown.
    failed: np.ndarray
    discarded: np.ndarray

    @classmethod
    def of(cls, task: Task, readings: Sequence[Reading]) -> "Shots":
        names = [*task.columns, *(f"{name}_var" for name in task.columns)]
        names = [name if name in task.names else "" for name in names]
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
        setpoints = task.space.points([reading.setting for reading in readings]).numpy()
        X = setpoints + strays(task, readings)
        numbering = {name: number for number, name in enumerate(task.instruments)}
        return cls(
            X,
            np.array(time, dtype=float),
            np.cumsum(opened),
            np.array([[each.setting[name] for name in task.space.variables] for each in readings]),
            np.array([numbering.get(each.instrument or "", 0) for each in readings]),
            values,
            variances,
            failed & ~discarded,
            discarded,
        )

    def first(self, count: int) -> "Shots":
        return Shots._make(field[:count] for field in self)


def setpoints_and_readbacks(
    task: Task, readings: Sequence[Reading]
) -> tuple[np.ndarray, np.ndarray]:
    """Return both as `n x d` points. A readback that was not told is NaN."""
    unread = dict.fromkeys(task.space.free, np.nan)
    readbacks = task.space.points([unread | (reading.readback or {}) for reading in readings])
    return task.space.points([reading.setting for reading in readings]).numpy(), readbacks.numpy()


def strays(task: Task, readings: Sequence[Reading]) -> np.ndarray:
    """Return by how much each of `n x d` readbacks left its usual offset from the setpoint."""
    space = task.space
    if not any(reading.readback for reading in readings):
        return np.zeros((len(readings), len(space.free)))
    setpoints, readbacks = setpoints_and_readbacks(task, readings)
    offsets = readbacks - setpoints
    unusual = offsets - pd.DataFrame(offsets).expanding().median().to_numpy()
    return np.where(abs(unusual) > READBACK_NOISE, unusual, 0)
