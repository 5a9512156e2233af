"""What each reading is evidence of, as far as that can be told without a model."""

from functools import cached_property

import numpy as np
import torch

from kids_bo.models.data.series import Series
from kids_bo.tuning.model import oddities
from kids_bo.tuning.model.shots import Shots
from kids_bo.tuning.model.silence import silence
from kids_bo.tuning.task.task import End, Task


class Evidence:
    """Sorts `n` shots. The attributes that are arrays mark them, unless they say otherwise.

    Attributes:
        merit: The objective's `n` values, with the sign that makes larger better.
        silent: The machine or a monitor did not respond, so the shot says nothing of its setting.
        suspected: The latest shots look silent, and a control reading has yet to decide.
        unchecked_opening: The same holds for the first shots.
        failed: The setting gave no reading, or a penalty number.
        excess: For each end of a limit, by how much the `n` readings passed it. NaN if unknown.
        broken: A limit was passed.
        wild: A limit was passed by far, or by an unknown amount.
        good: The setting gave a reading, and all limits are known to have held.
    """

    def __init__(self, task: Task, shots: Shots, timed: bool) -> None:
        self.task, self.shots, self.X, self._timed = task, shots, shots.X, timed
        self.merit = task.sign * shots.values[:, 0]
        self.merit[oddities.penalties(self.X, self.merit)] = np.nan
        self.failed = shots.failed | (np.isnan(self.merit) & ~shots.discarded)
        self.excess = {end: self._excess(end) for end in task.ends}
        self._set_silence_aside()
        self.broken, self.wild, unknown = np.zeros((3, len(self.X)), bool)
        for end, excess in self.excess.items():
            zero = shots.values[:, end.column] == 0
            tame = np.where(excess < room(excess), excess, np.nan)
            excess[oddities.dropouts(self.X, tame, zero, room(excess))] = np.nan
            saturated = oddities.at_floor(self.X, -excess) & (excess > 0)
            excess[saturated] = excess[saturated].clip(room(excess))
            self.broken |= excess > 0
            self.wild |= (excess > 0) & (excess >= room(excess))
            unknown |= np.isnan(excess)
        self.good = ~(self.failed | self.broken | unknown | np.isnan(self.merit))

    @cached_property
    def sorted_rows(self) -> int:
        """How many of the first rows have lost their order in time."""
        if self._timed or self.task.drift == "none":
            return 0
        return oddities.sorted_rows(self.X, self.task.sign * self.shots.values[:, 0])

    @property
    def troubled(self) -> np.ndarray:
        """The shots whose surroundings are to be avoided."""
        return self.failed | self.wild

    def objective(self) -> Series:
        """Return the objective's readings. Once limits have held, those past one are left out.

        What a screen shows of a beam that is being lost can look better than any real beam.
        """
        believed = ~self.broken | ~np.logical_or.accumulate(self.good)
        merit = np.where(believed, self.merit, np.nan)
        return self.series(merit, self.shots.variances[:, 0], self.shots.pair)

    def series(
        self, y: np.ndarray, noise_var: np.ndarray, pair: np.ndarray | None = None
    ) -> Series:
        """Return the readings of a quantity that are not NaN, in order of time."""
        time, rows = self.shots.time.copy(), np.flatnonzero(~np.isnan(y))
        stretch = np.zeros(len(y), int) if pair is None else pair
        if self.sorted_rows:
            time[: self.sorted_rows] = self.sorted_rows - 1
        drifts = self.task.drift != "none"
        if drifts:
            rows = rows[np.lexsort([time[rows], stretch[rows]])]
        fields = self.X[rows], y[rows], noise_var[rows], stretch[rows], rows, time[rows]
        series = Series._make(map(torch.from_numpy, fields))
        return series if drifts else series._replace(t=None)

    def _excess(self, end: End) -> np.ndarray:
        return end.sign * (self.shots.values[:, end.column] - end.value)

    def _set_silence_aside(self) -> None:
        # Sorted rows hold no stretches of time.
        objective = silence(self.X, np.where(self.sorted_rows, np.nan, self.merit))
        working = np.where(self.shots.discarded, np.nan, ~self.failed)
        kept = [np.where(excess > 0, np.nan, excess) for excess in self.excess.values()]
        found = [objective, silence(self.X, working)]
        found += [silence(self.X, excess, least_fall=room(excess) / 4) for excess in kept]
        self.silent = np.any([each.proven for each in found], axis=0)
        self.suspected = np.any([each.suspected for each in found], axis=0) & ~self.silent
        self.unchecked_opening = objective.unchecked_opening
        self.failed &= ~self.silent
        self.merit[self.silent] = np.nan
        # Readings that rose may be a success, and count until a control reading says otherwise.
        rose = self.merit > np.fmax.reduce(self.merit[~objective.suspected], initial=-np.inf)
        self.merit[objective.suspected & ~rose] = np.nan
        for excess in self.excess.values():
            excess[self.silent & (excess <= 0)] = np.nan


def room(excess: np.ndarray) -> float:
    """Return how far within a limit its readings go or, if none does, how far beyond it."""
    inside, read = -excess[excess < 0], abs(excess[~np.isnan(excess)])
    distances = inside if len(inside) else read
    return float(np.quantile(distances, 0.9, method="lower")) if len(distances) else 0.0
