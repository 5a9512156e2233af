"""What each reading says by itself, as arrays. A long run converts each reading only once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.task import Task


class Told(NamedTuple):
    """Each field has `n` rows, and NaN where nothing was told."""

    setpoints: np.ndarray  # n x d points.
    readbacks: np.ndarray  # n x d points.
    settings: np.ndarray  # n x variables, with categories as numbers.
    context: np.ndarray  # n x c
    values: np.ndarray  # n x the task's columns.
    variances: np.ndarray  # The same shape.
    time: np.ndarray
    instrument: np.ndarray  # Its number, or 0.
    earlier: np.ndarray
    opened: np.ndarray  # Whether it began a pair.
    failed: np.ndarray
    discarded: np.ndarray

    @classmethod
    def of(cls, task: Task, readings: Sequence[Reading]) -> "Told":
        space, unread = task.space, dict.fromkeys(task.space.axes, np.nan)
        numbering = {name: number for number, name in enumerate(task.instruments)}
        values, variances = np.hsplit(_numbers(task, readings), 2)
        return cls(
            space.points([each.setting for each in readings]).numpy(),
            space.points([unread | (each.readback or {}) for each in readings]).numpy(),
            np.array([[*space.numbers(each.setting).values()] for each in readings], float),
            np.array([[*map(each.values.get, space.context)] for each in readings], float),
            values,
            variances,
            np.array([each.time for each in readings], float),
            np.array([numbering.get(each.instrument or "", 0) for each in readings]),
            np.array([each.earlier for each in readings]),
            np.array([bool(each.pair and each.pair.opened) for each in readings]),
            np.array([each.failed(task) for each in readings]),
            np.array([bool(each.discarded) for each in readings]),
        )

    def up_to(self, task: Task, readings: Sequence[Reading]) -> "Told":
        """Return the rows of more or fewer readings of the same run."""
        if new := readings[len(self.time) :]:
            return Told._make(map(np.concatenate, zip(self, Told.of(task, new), strict=True)))
        return Told._make(field[: len(readings)] for field in self)


def _numbers(task: Task, readings: Sequence[Reading]) -> np.ndarray:
    """Return the values of the task's columns, followed by their variances."""
    names, known = [*task.columns, *(f"{name}_var" for name in task.columns)], set(task.names)
    names = [name if name in known else "" for name in names]
    believed = (
        {} if each.error is not None or each.discarded else each.numbers(task) for each in readings
    )
    return np.array([[values.get(name) for name in names] for values in believed], dtype=float)
