"""What the optimum may move with: the context, the time, and the day on which a shot was taken."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from kids_bo.models.data.series import Series, ticks, typical_interval
from kids_bo.tuning.model.places import SAME
from kids_bo.tuning.model.shots import Shots
from kids_bo.tuning.task.task import Task

# In typical intervals, the unit of time.
ERA = 100
# In that unit. The optimum may have moved otherwise until so long ago.
BEND = 0.4
# In its own units, the ranges that were seen. A context farther off is no stranger than this.
FARTHEST = 30.0
# Contexts within this share of their range count as the same.
ALIKE = 0.1


class Circumstances:
    """Of `n` shots. The arrays in standard units have one more row, for the present."""

    def __init__(self, task: Task, shots: Shots) -> None:
        self._task, self._shots = task, shots

    def added_to(self, series: Series) -> Series:
        """Earlier data is told apart once there are readings of today to bear it out, or not."""
        columns, earlier = [torch.from_numpy(self.context)], self._shots.earlier
        if self._task.follows:
            columns.append(self.ages)
        if earlier[0] and not earlier[-1]:
            columns.append(torch.from_numpy(np.r_[earlier, 0.0]))
        return with_columns(series, torch.column_stack(columns))

    @cached_property
    def placed(self) -> Tensor:
        """The shots' points, followed by their own contexts in physical units."""
        return torch.from_numpy(np.hstack([self._shots.X, self._shots.context]))

    @cached_property
    def places(self) -> np.ndarray:
        """The shots' points, with further columns that keep unlike contexts from being the same."""
        return np.hstack([self._shots.X, self.context[:-1] * SAME / ALIKE])

    @cached_property
    def context(self) -> np.ndarray:
        """Those that the user named. What the shots have seen lies between 0 and 1."""
        space, seen = self._task.space, self._shots.context
        lowest, highest = np.fmin.reduce(seen), np.fmax.reduce(seen)
        # A context that never varied has no scale, and any other value is far from it.
        width = np.where(highest > lowest, highest - lowest, 1e-3 * abs(highest) + 1e-9)
        now = [space.now.get(name, np.nan) for name in space.context]
        return np.nan_to_num((np.vstack([seen, now]) - lowest) / width).clip(-FARTHEST, FARTHEST)

    @cached_property
    def ages(self) -> Tensor:
        """The times, and the same up to the bend. The present is one interval after the last."""
        times, order = torch.from_numpy(self._shots.time).sort(stable=True)
        counted = ticks(times, typical_interval(times))
        ages = pad((counted - counted[-1] - 1)[order.argsort()] / ERA, (0, 1))
        return torch.column_stack([ages, ages.clamp_max(-BEND)])


def with_columns(series: Series, columns: Tensor) -> Series:
    """Add `(n + 1) x c` contexts to those that a series has."""
    if not columns.shape[-1]:
        return series
    own, present = columns[series.source], columns[-1].expand(len(series.y), -1)
    if series.context is not None and series.present is not None:
        own, present = torch.cat([series.context, own], 1), torch.cat([series.present, present], 1)
    return series._replace(context=own, present=present)
