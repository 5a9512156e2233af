"""What each reading is evidence of, as far as that can be told without a model."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from kids_bo.models.data.series import Series
from kids_bo.tuning.model import oddities
from kids_bo.tuning.model.breakdowns import breakdowns
from kids_bo.tuning.model.circumstances import Circumstances
from kids_bo.tuning.model.shots import Shots
from kids_bo.tuning.model.silence import Silence, silence
from kids_bo.tuning.task.task import WORST, End, Task

# Of an optimum that moves, so many readings are modelled.
REMEMBERED = 300
# A limit's room is this quantile of its readings' distances from it, so no wild one sets it.
ROOM_QUANTILE = 0.9
# A loss that falls by less than this share of its room has not gone silent.
LEAST_FALL = 1 / 4


class Evidence:
    """Sorts `n` shots. The attributes that are arrays mark them, unless they say otherwise.

    Attributes:
        values: `n x` the task's columns, with the formulas and without penalty numbers.
        merit: The objective's `n` values, with the sign that makes larger better.
        silent: The machine or a monitor did not respond, so the shot says nothing of its setting.
        suspected: The latest shots look silent, and a control reading has yet to decide.
        unchecked_opening: The same holds for the first shots.
        failed: The setting gave no reading, or a penalty number.
        down: The shot failed for its instrument alone, and says nothing of its setting.
        undefined: The shot has all its readings, but the objective's formula has no value.
        partial: The shot lacks more readings than some other does, or a formula is undefined.
        lapsed: The formula is undefined, or the shot before or after lacks that reading too.
        excess: For each watched end, by how much the `n` readings passed it. NaN if unknown.
        broken: A limit was passed.
        wild: A limit was passed by far, or by an unknown amount.
        live: The shot has readings that may be true.
        good: The setting gave a reading, and all limits are known to have held.
    """

    def __init__(self, task: Task, shots: Shots, timed: bool) -> None:
        self.task, self.shots, self.X, self._timed = task, shots, shots.X, timed
        self.circumstances = Circumstances(task, shots)
        self.values = _completed(task, shots)
        self.merit = task.sign * self.values[:, 0]
        if task.objective in task.required:
            self.merit[oddities.penalties(self.X, self.merit)] = np.nan
        self.failed = shots.failed | (np.isnan(self._basics()).all(axis=1) & ~shots.discarded)
        self.down = breakdowns(shots)
        self.failed &= ~self.down
        self.excess = {end: self._excess(end) for end in task.watched}
        self._set_silence_aside()
        self.undefined = self.live & np.isnan(self.merit) & ~np.isnan(self._basics()).any(axis=1)
        self.partial, self.lapsed = self._lapses()
        self.broken, self.wild, unknown = np.zeros((3, len(self.X)), bool)
        for end, excess in self.excess.items():
            self._mend(end, excess)
            self.broken |= excess > 0
            self.wild |= (excess > 0) & (excess >= room(excess))
            unknown |= np.isnan(excess)
        self.good = self.live & ~(self.partial | self.broken | unknown)

    @cached_property
    def sorted_rows(self) -> int:
        """How many of the first rows have lost their order in time."""
        if self._timed or self.task.drift == "none":
            return 0
        return oddities.sorted_rows(self.X, self.task.sign * self.values[:, 0])

    @property
    def troubled(self) -> np.ndarray:
        """The shots whose surroundings are to be avoided."""
        return self.failed | self.wild

    @property
    def unbiased(self) -> np.ndarray:
        instruments = self.task.instruments.values()
        return np.array([not each.biased for each in instruments] or [True])[self.shots.instrument]

    @property
    def believed(self) -> np.ndarray:
        """The live shots that tell of the objective. Once limits have held, none past one does.

        What a screen shows of a beam that is being lost can look better than any real beam.
        """
        return self.live & (~self.broken | ~np.logical_or.accumulate(self.good))

    def objective(self) -> Series:
        merit = np.where(self.believed, self.merit, np.nan)
        return self.series(self.recent(merit), self.shots.variances[:, 0], self.shots.pair)

    def reading(self, name: str) -> Series:
        """Return the series of a reading that has a model of its own."""
        column = self.task.columns.index(name)
        is_wanted = name in self.task.formulas.unknowns([self.task.objective])
        rows = self.believed if is_wanted else self.live
        y = self.recent(np.where(rows, self.values[:, column], np.nan))
        series = self.series(y, self.shots.variances[:, column])
        if len(self.task.instruments) < 2:
            return series
        return series._replace(instrument=torch.from_numpy(self.shots.instrument)[series.source])

    def recent(self, y: np.ndarray) -> np.ndarray:
        """Forget the readings that an optimum which moves has left behind."""
        if not self.task.follows:
            return y
        rows = self.shots.time.argsort(kind="stable")
        old = rows[~np.isnan(y[rows])][:-REMEMBERED]
        return np.where(np.isin(np.arange(len(y)), old), np.nan, y)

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
        X, *others = map(torch.from_numpy, fields)
        series = self.circumstances.added_to(Series(X, *others))
        return series if drifts else series._replace(t=None)

    @cached_property
    def shares(self) -> np.ndarray:
        """The `n x` all ends' excesses, each as a share of its room."""
        excesses = map(self._excess, self.task.ends)
        return np.column_stack([excess / (room(excess) or 1.0) for excess in excesses])

    def _excess(self, end: End) -> np.ndarray:
        if end != WORST:
            return end.sign * (self.values[:, end.column] - end.value)
        # One limit that is passed settles the matter, even if another is unknown.
        known = np.fmax.reduce(self.shares, axis=1)
        return np.where(known > 0, known, self.shares.max(axis=1))

    def _mend(self, end: End, excess: np.ndarray) -> None:
        """A monitor that drops out leaves the excess unknown. One that saturates makes it wild."""
        read_zero = (self.values[:, end.column] == 0) & (end != WORST)
        tame = np.where(excess < room(excess), excess, np.nan)
        excess[oddities.dropouts(self.X, tame, read_zero, room(excess))] = np.nan
        saturated = oddities.at_floor(self.X, -excess) & (excess > 0)
        excess[saturated] = excess[saturated].clip(min=room(excess))

    def _basics(self) -> np.ndarray:
        """Return the columns of which a shot needs one to be of use."""
        task = self.task
        if task.objective in task.required:
            return self.merit[:, None]
        names = task.formulas.unknowns(task.outputs)
        return self.values[:, [task.columns.index(name) for name in names]]

    def _lapses(self) -> tuple[np.ndarray, np.ndarray]:
        """Mark the partial shots, and those among them that are unlikely to be so by chance."""
        lacks = np.isnan(self._basics()) & self.live[:, None]
        lacking = lacks.sum(axis=1)
        is_short = lacking > lacking.min(where=self.live, initial=lacks.shape[1])
        again = (lacks[1:] & lacks[:-1]).any(axis=1)
        in_a_row = np.r_[again, False] | np.r_[False, again]
        return self.undefined | is_short, self.undefined | (is_short & in_a_row)

    def _silence(self, y: np.ndarray, steered: bool = False, least_fall: float = 0.0) -> Silence:
        """Search each instrument's readings apart, and earlier data apart from today's."""
        kinds = 2 * self.shots.instrument + self.shots.earlier
        series = (np.where(kinds == kind, y, np.nan) for kind in np.unique(kinds))
        # One instrument's readings level off wherever another has led the machine.
        steered = steered or len(self.task.instruments) > 1
        found = [silence(self.circumstances.places, own, least_fall, steered) for own in series]
        return Silence._make(np.any(found, axis=0))

    def _other_silences(self) -> Iterator[Silence]:
        """Give the silences that show in failures, in losses, and in the parts of a formula."""
        working = np.where(self.shots.discarded | self.down, np.nan, ~self.failed)
        # Shots that keep working are as flat as a frozen monitor, and no cause for doubt.
        yield Silence._make(marks & self.failed for marks in silence(self.X, working))
        for excess in self.excess.values():
            kept = np.where(excess > 0, np.nan, excess)
            yield self._silence(kept, least_fall=LEAST_FALL * room(kept))
        if self.task.objective not in self.task.required:
            for y in map(self._in_time, self._basics().T):
                # A monitor that is off most often reads 0, which is to look like a fall.
                yield self._silence(-y if np.nansum(y) < 0 else y, steered=True)

    def _in_time(self, y: np.ndarray) -> np.ndarray:
        """Sorted rows hold no stretches of time, so then there is nothing to search."""
        return np.full_like(y, np.nan) if self.sorted_rows else y

    def _set_silence_aside(self) -> None:
        is_read = self.task.objective in self.task.required
        objective = self._silence(self._in_time(self.merit), steered=not is_read)
        found = [objective, *self._other_silences()]
        self.silent = np.any([each.proven for each in found], axis=0)
        self.suspected = np.any([each.suspected for each in found], axis=0) & ~self.silent
        self.unchecked_opening = objective.unchecked_opening
        self.failed &= ~self.silent
        self.merit[self.silent] = np.nan
        # Readings that rose may be a success, and count until a control reading says otherwise.
        rose = self.merit > np.fmax.reduce(self.merit[~objective.suspected], initial=-np.inf)
        doubted = objective.suspected & ~rose
        self.merit[doubted] = np.nan
        self.live = ~(self.failed | self.silent | doubted | self.down | self.shots.discarded)
        for excess in self.excess.values():
            excess[self.silent & (excess <= 0)] = np.nan


# Gives the evidence as it was after a number of readings.
Past = Callable[[int], Evidence]


def _completed(task: Task, shots: Shots) -> np.ndarray:
    """Return the shots' values without the readings' penalty numbers, and with the formulas."""
    values = shots.values.copy()
    columns = dict(zip(task.columns, values.T, strict=True))
    for y in (columns[name] for name in task.gauged if name not in task.required):
        y[oddities.penalties(shots.X, y) | oddities.penalties(shots.X, -y)] = np.nan
    names = [*task.columns, *task.space.variables, *task.space.context]
    for name in (name for name in task.outputs if name in task.formulas):
        known = pd.DataFrame(np.hstack([values, shots.settings, shots.context]), columns=names)
        columns[name][:] = task.formulas.column(name, known)
    values[shots.failed | shots.discarded, 0] = np.nan
    return values


def room(excess: np.ndarray) -> float:
    """Return how far within a limit its readings go or, if none does, how far beyond it."""
    inside, read = -excess[excess < 0], abs(excess[~np.isnan(excess)])
    distances = inside if len(inside) else read
    return float(np.quantile(distances, ROOM_QUANTILE, method="lower")) if len(distances) else 0.0
