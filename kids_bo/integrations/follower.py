"""Keeps a Tuner in step with a table that another program owns, and may change at will."""

import copy
import math
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kids_bo import checks
from kids_bo.tuning import Tuner
from kids_bo.tuning.records.readings import averaged, seconds
from kids_bo.tuning.task.task import Task

# After so many rows without an error, a column that is still missing is taken for a mistake.
PATIENCE = 5


class Row(NamedTuple):
    """A row of the table, as the arguments of `Tuner.tell`."""

    setting: dict[str, Any]
    values: dict[str, Any]
    time: Any
    error: str | None


class Follower:
    """Keeps a tuner, and tells it only the new rows unless the arguments or an old row changed."""

    _arguments: dict[str, Any] | None = None

    def __reduce__(self) -> tuple:
        """Leave the tuner out of copies and pickles, since the table gives it again."""
        return Follower, ()

    def tuner(
        self,
        arguments: dict[str, Any],
        table: pd.DataFrame,
        errors: pd.Series,
        shots: pd.Series | None,
    ) -> Tuner:
        """Return a tuner that has been told each row.

        Args:
            errors: Marks the rows that failed, whatever they hold.
            shots: Rows that follow each other, with the same setting and the same label here,
                are one reading.
        """
        if arguments != self._arguments:
            self._start(arguments)
        rows = _rows(self._tuner._task, table, errors, shots) if len(table) else []
        if rows[: len(self._told)] != self._told:
            self._start(arguments)
        for row in rows[len(self._told) :]:
            with checks.located(f"Row {len(self._told)} of the data"):
                self._tuner.tell(row.setting, row.values, row.time, error=row.error)
            self._told.append(row)
        return self._tuner

    def _start(self, arguments: dict[str, Any]) -> None:
        self._tuner = Tuner(**arguments)
        self._arguments = copy.deepcopy(arguments)
        self._told: list[Row] = []


def _rows(task: Task, table: pd.DataFrame, errors: pd.Series, shots: pd.Series | None) -> list[Row]:
    _require_columns(task, table, errors)
    outputs = task.readings + task.variances + task.space.context
    clocks = [task.column("time"), task.column("timestamp")]
    table = table.reindex(columns=[*task.keys, *outputs, *clocks])
    table[task.variances] = table[task.variances].replace(math.inf, math.nan)
    failed = errors.to_numpy(bool) | table[task.needed].isna().any(axis="columns").to_numpy()
    times = _times(_clock(task, table, failed), failed)
    records = table.astype(object).where(table.notna(), None).to_dict("records")
    rows = [
        Row(
            setting={name: record[name] for name in task.keys},
            values={name: record[name] for name in outputs},
            time=time,
            error="The evaluation failed" if has_error else None,
        )
        for record, time, has_error in zip(records, times, errors, strict=True)
    ]
    return rows if shots is None else _averaged(task, rows, shots)


def _require_columns(task: Task, table: pd.DataFrame, errors: pd.Series) -> None:
    """Refuse a table that lacks a column. Those of outputs may be missing in the first rows."""
    required = list(task.keys)
    if (~errors).sum() >= PATIENCE:
        required += task.needed + task.space.context
    checks.named("The data", dict.fromkeys(map(str, table)), required)


def _clock(task: Task, table: pd.DataFrame, failed: np.ndarray) -> pd.Series:
    """Return the column `time` or, if that is empty, Badger's `timestamp` if it holds times."""
    times = table[task.column("time")]
    stamps = table[task.column("timestamp")]
    if times.isna().all() and all(map(_is_time, stamps[~failed])):
        return stamps
    return times


def _is_time(cell: Any) -> bool:
    with suppress(checks.InputError):
        return seconds(cell) is not None
    return False


def _times(column: pd.Series, failed: np.ndarray) -> list[Any]:
    """Return each row's time. A failed evaluation gives none, so it gets its neighbour's."""
    if column.isna().all():
        return [None] * len(column)
    missing = np.flatnonzero(column.isna().to_numpy() & ~failed)
    if len(missing):
        raise checks.InputError(
            f"Either every reading has a time or none has, but row {missing[0]} of the data has "
            "none. Give it one, or remove the column."
        )
    return column.ffill().bfill().tolist()


def _averaged(task: Task, rows: list[Row], shots: pd.Series) -> list[Row]:
    """Join each run of rows with the same setting and label into one, at the time of its first."""
    result = []
    labelled = zip(rows, shots.tolist(), strict=True)
    for _, group in groupby(labelled, key=lambda pair: (pair[0].setting, pair[1])):
        run = [row for row, _ in group]
        mean = averaged(task, [row.values for row in run])
        result.append(run[0]._replace(values=mean))
    return result
