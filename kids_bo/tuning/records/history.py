"""Readings as the rows of a table, and back."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kids_bo import checks
from kids_bo.tables.times import in_order
from kids_bo.tuning.records.readings import Reading, check_context, checked_reading, seconds
from kids_bo.tuning.task.formulas import Formulas
from kids_bo.tuning.task.task import Task

# The marks that a column of failures or discards may hold: as people write them, and as
# spreadsheets spell true and false in some languages.
YES = {"true", "yes", "y", "x", "1", "1.0", "fail", "failed"}
YES |= {"wahr", "ja", "vrai", "oui", "verdadero", "vero"}
NO = {"false", "no", "n", "0", "0.0", "ok", "pass", "good", "", "-", "none", "nan", "<na>", "n/a"}
NO |= {"falsch", "nein", "faux", "non", "falso"}
# The column that says why a row was discarded. Only a table with it can discard rows, since a
# user's own entry may be called `discarded`.
REASON = "discard reason"
# The column that lists what a row lacks because the task did not yet need it. That is no failure.
UNREAD = "not read"


def table(task: Task, readings: Sequence[Reading]) -> pd.DataFrame:
    """Return a row for each reading: its setting, what was told, and then our own columns."""
    settings = pd.DataFrame([each.setting for each in readings], columns=[*task.space.variables])
    settings = settings.astype(dict.fromkeys(task.space.numeric, float))

    numeric = [*task.readings, *task.space.context]
    told = list(dict.fromkeys([*numeric, *(name for each in readings for name in each.values)]))
    values = pd.DataFrame([each.values for each in readings], columns=told)
    values = values.astype(dict.fromkeys(numeric, float))

    own = _formulas(task, readings) | _own_columns(task, readings, told)
    taken = {*settings, *own}
    values = values.rename(columns=lambda name: f"{name} (read)" if name in taken else name)
    return pd.concat([settings, values, pd.DataFrame(own)], axis="columns")


def _own_columns(task: Task, readings: Sequence[Reading], told: list[str]) -> dict[str, Any]:
    """Return the columns that we add to the `told` ones. The later ones come only if needed."""
    discarded = np.array([bool(each.discarded) for each in readings], dtype=bool)
    logged = pd.to_datetime([each.logged for each in readings], format="ISO8601")
    own: dict[str, Any] = {
        task.column("time"): np.array([each.time for each in readings], dtype=float),
        task.column("failed"): np.array([each.failed(task) for each in readings], dtype=bool),
        task.column("error"): [each.error for each in readings],
        task.column("logged"): logged,
        task.column("discarded", told): discarded,
    }
    if task.instruments:
        own[task.column("instrument", told)] = [each.instrument for each in readings]
    if discarded.any():
        own[task.column(REASON)] = [each.discarded for each in readings]
    for name, heading in task.readbacks.items():
        readbacks = np.array([(each.readback or {}).get(name) for each in readings], dtype=float)
        if not np.isnan(readbacks).all():
            own[heading] = readbacks
    unread = [", ".join(each.unread(task)) or None for each in readings]
    if any(unread):
        own[task.column(UNREAD)] = unread
    return own


def objective(task: Task, readings: Sequence[Reading]) -> np.ndarray:
    """Return the objective of each reading as it was told, or NaN."""
    if task.objective in task.formulas:
        return _formulas(task, readings)[task.objective]
    return np.array([each.values.get(task.objective) for each in readings], dtype=float)


def _formulas(task: Task, readings: Sequence[Reading]) -> dict[str, np.ndarray]:
    """Return a column for each formula. Python functions were computed as the readings came."""
    if not (formulas := task.formulas.stored()):
        return {}
    known = pd.DataFrame(
        [each.numbers(task) | task.space.numbers(each.setting) for each in readings]
    )
    # Built from their stored form, the functions are absent, and so are not called again.
    stored = Formulas(formulas, [*task.space.variables, *task.space.context])
    return {name: stored.column(name, known) for name in stored}


def optional_columns(task: Task) -> list[str]:
    """Return the headings that `from_row` reads, beside the required ones."""
    own = [task.column(name) for name in ("failed", REASON, UNREAD)]
    own += _headings(task, "discarded")
    if task.instruments:
        own.append(task.column("instrument", taken=["instrument"]))
    only_simulated = [name for name in task.readings if name not in task.needed]
    return [*only_simulated, *task.variances, *task.readbacks.values(), *own]


def as_table(data: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(data)
    except (TypeError, ValueError) as error:
        raise checks.InputError(
            f"data must be a table, but got {data!r:.80}. Pass a DataFrame or a list of dicts; "
            "kids_bo.tuning.read_log reads a file."
        ) from error


def from_table(task: Task, table: pd.DataFrame) -> list[Reading]:
    """Return a table's rows in order of time. Columns that `history` lacks are ignored."""
    if len(table):
        checks.named("data", dict.fromkeys(table), task.headings)
    result = _rows(task, table)
    order = in_order([reading.time or 0 for reading in result])
    if order and task.start is None and result[order[-1]].setting != result[-1].setting:
        warnings.warn(
            f"Row {order[-1]} of data has the latest time, though it is not the last. The machine "
            "is taken to be there; pass start= if it is not.",
            stacklevel=3,
        )
    ordered: list[Reading] = []
    for index in order:
        with checks.located(f"Row {index} of data"):
            check_context(task, result[index], ordered)
        ordered.append(result[index])
    return ordered


def _rows(task: Task, table: pd.DataFrame) -> list[Reading]:
    """Return a table's readings as they stand. If any has a time, all must."""
    heading = task.column("time")
    is_timed = heading in table and table[heading].notna().any()
    result = []
    for index, row in enumerate(table.to_dict("records")):
        with checks.located(f"Row {index} of data"):
            time = None
            if is_timed:
                time = seconds(math.nan if row[heading] is None else row[heading])
            result.append(from_row(task, row)._replace(time=time, earlier=True))
    return result


def from_row(task: Task, row: Mapping[str, Any]) -> Reading:
    """Return a row's reading, without its time."""
    setting = {name: row[name] for name in task.space.variables}
    if task.instruments:
        setting[task.instrument_key] = row[_heading(task, "instrument", row)]
    names = task.readings + task.variances + task.space.context
    values = {name: row[name] for name in names if name in row}
    readback = {name: row.get(heading) for name, heading in task.readbacks.items()}
    reading = checked_reading(task, setting, values, None, readback)
    unread = set(str(row.get(task.column(UNREAD))).split(", ")) - {task.objective}
    return _with_marks(task, reading.without(unread), row)


def _with_marks(task: Task, reading: Reading, row: Mapping[str, Any]) -> Reading:
    """Return a reading as failed or discarded if its row says so."""
    is_marked = _is_set(row, task.column("failed")) or _is_set(row, "xopt_error")
    if is_marked and not reading.failed(task):
        reading = reading._replace(error="Marked as failed")
    if task.column(REASON) in row and _is_set(row, _heading(task, "discarded", row)):
        reason = row[task.column(REASON)]
        has_reason = isinstance(reason, str) and reason
        reading = reading._replace(discarded=reason if has_reason else "Marked as discarded")
    return reading


def _headings(task: Task, name: str) -> list[str]:
    """Return the headings that a column of ours may have.

    It has the first, with a `_`, if the user told an entry of its name, and else the second.
    """
    return [task.column(name, taken=[name]), task.column(name)]


def _heading(task: Task, name: str, row: Mapping[str, Any]) -> str:
    """Return the heading that a column of ours has in a row, or `""` if it is not there."""
    return next((each for each in _headings(task, name) if each in row), "")


def _is_set(row: Mapping[str, Any], heading: str) -> bool:
    if (mark := str(row.get(heading)).strip().lower()) not in YES | NO:
        raise checks.InputError(
            f"{row[heading]!r} in the column {heading!r} is not understood. Write true or false."
        )
    return mark in YES
