"""The readings as arrays, with a row for each in the order told."""

from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kids_bo.tuning.model.told import Told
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
    def of(cls, task: Task, readings: Sequence[Reading], told: Told | None = None) -> "Shots":
        """Takes the readings' `Told`, if it is at hand."""
        told = Told.of(task, readings) if told is None else told
        space, X = task.space, torch.from_numpy(told.setpoints)
        X = space.points(positions(task, readings)) if space.backlash else X
        return cls(
            _on_the_grid(space, X) + strays(space, told),
            _carried_forward(told.context),
            told.earlier,
            np.where(np.isnan(told.time), np.arange(len(readings)), told.time),
            np.cumsum(told.opened),
            told.settings,
            told.instrument,
            told.values,
            told.variances,
            told.failed & ~told.discarded,
            told.discarded,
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


def _on_the_grid(space: Space, X: Tensor) -> np.ndarray:
    """Return the points, in which a value that is nearly on the grid is exactly so."""
    snapped = space.snapped(X)
    is_near = (snapped - X).abs() <= NEARLY_ON_GRID
    return snapped.where(is_near, X).numpy()


def _carried_forward(values: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).ffill().to_numpy(copy=True) if values.size else values


def strays(space: Space, told: Told) -> np.ndarray:
    """Return by how much each of `n x d` readbacks left its usual offset from the setpoint."""
    if np.isnan(offsets := told.readbacks - told.setpoints).all():
        return np.zeros_like(offsets)
    unusual = offsets - pd.DataFrame(offsets).expanding().median().to_numpy()
    # A readback may be from either side of the backlash, so it tells nothing within that.
    play = [space.backlash.get(name, 0) / space.axes[name].unit for name in space.columns]
    return np.where(abs(unusual) > READBACK_NOISE + 2 * np.array(play), unusual, 0)
