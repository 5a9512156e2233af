"""Keeps a Tuner in step with a table that another program owns, and may change at will."""

import copy
import math
from contextlib import suppress
from itertools import groupby
from typing import Any

import pandas as pd

from kids_bo import checks
from kids_bo.tuning import Tuner
from kids_bo.tuning.records.readings import averaged, seconds
from kids_bo.tuning.task.task import Task

# After so many rows without an error, a column that is still missing is taken for a mistake.
PATIENCE = 5


class Follower:
    """A cache. It tells only the new rows, unless the arguments or an old row have changed."""

    _arguments: dict[str, Any] | None = None

    def __reduce__(self) -> tuple:
        return Follower, ()

    def tuner(
        self, arguments: dict[str, Any], table: pd.DataFrame, errors: pd.Series, shots: Any = None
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
            setting, values, time, error = row
            with checks.located(f"Row {len(self._told)} of the data"):
                self._tuner.tell(setting, values, time, error=error)
            self._told.append(row)
        return self._tuner

    def _start(self, arguments: dict[str, Any]) -> None:
        self._tuner, self._arguments = Tuner(**arguments), copy.deepcopy(arguments)
        self._told: list[tuple] = []


def _rows(task: Task, table: pd.DataFrame, errors: pd.Series, shots: Any) -> list[tuple]:
    variables, readings = task.keys, task.readings + task.variances + task.space.context
    outputs = task.needed + task.space.context if (~errors).sum() >= PATIENCE else []
    checks.named("The data", dict.fromkeys(map(str, table)), variables + outputs)
    clock, stamp = task.column("time"), task.column("timestamp")
    table = table.reindex(columns=[*variables, *readings, clock, stamp])
    table[task.variances] = table[task.variances].replace(math.inf, math.nan)
    failed = errors.to_numpy(bool) | table[task.needed].isna().any(axis="columns").to_numpy()
    if table[clock].isna().all() and all(map(_is_time, table[stamp][~failed])):
        clock = stamp
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    told = [
        (
            {name: row[name] for name in variables},
            {name: row[name] for name in readings},
            time,
            "The evaluation failed" if error else None,
        )
        for row, time, error in zip(rows, _times(table[clock], failed), errors, strict=True)
    ]
    return told if shots is None else _averaged(task, told, shots)


def _is_time(cell: Any) -> bool:
    with suppress(checks.InputError):
        return seconds(cell) is not None
    return False


def _times(column: pd.Series, failed: Any) -> list[Any]:
    """A failed evaluation gives no time, so it gets its neighbour's."""
    if column.isna().all():
        return [None] * len(column)
    if len(missing := (column.isna().to_numpy() & ~failed).nonzero()[0]):
        raise checks.InputError(
            f"Either every reading has a time or none has, but row {missing[0]} of the data has "
            "none. Give it one, or remove the column."
        )
    return column.ffill().bfill().tolist()


def _averaged(task: Task, rows: list[tuple], shots: pd.Series) -> list[tuple]:
    result = []
    pairs = zip(rows, shots.tolist(), strict=True)
    for _, group in groupby(pairs, key=lambda pair: (pair[0][0], pair[1])):
        (setting, _, time, error), *_ = own = [row for row, _ in group]
        result.append((setting, averaged(task, [row[1] for row in own]), time, error))
    return result
