"""A log of past readings: a table with a TOML file that describes the task, or a dump."""

import inspect
import re
import tomllib
import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kids_bo import checks
from kids_bo.tables.cells import Table, folded
from kids_bo.tables.files import File, read_text
from kids_bo.tables.layout import read_table
from kids_bo.tables.times import checked_order, read_times
from kids_bo.tuning.records import history
from kids_bo.tuning.records.dumps import Dump, is_dump
from kids_bo.tuning.records.journal import is_journal
from kids_bo.tuning.reports.clock import Clock
from kids_bo.tuning.task.formulas import updated
from kids_bo.tuning.task.simulator import Simulator
from kids_bo.tuning.task.task import Task
from kids_bo.tuning.task.variables import Category
from kids_bo.tuning.tuner import Tuner

TIME_COLUMNS = ("time", "timestamp", "time stamp", "datetime", "date time", "date/time")
TIME_OF_DAY = re.compile(r"\d:\d\d")
# Those of the Tuner that are plain data, and describe the task.
ARGUMENTS = [
    key
    for key in inspect.signature(Tuner).parameters
    if key not in ("data", "journal", "simulator")
]


def read_log(
    log: File,
    setup: File | None = None,
    *,
    formulas: Mapping[str, Any] | None = None,
    simulator: Simulator | None = None,
) -> Tuner:
    """Return a tuner that has been told every row of a log, in order of time.

    Args:
        log: A CSV or .xlsx file with a column for each variable and reading, a YAML or JSON dump
            of Xopt or Badger, or a journal. It is only read.
        setup: A TOML file with the arguments of `Tuner`, which a dump can do without. Its `time`
            names the column of times; else one named `time` or `timestamp` serves, or else the
            row order. `time = false` asks for the row order.
        formulas, simulator: As for `Tuner.resume`. No file can hold a Python function.
    """
    for name, path in ("log", log), ("setup", "" if setup is None else setup):
        if not isinstance(path, str | PathLike):
            raise checks.InputError(
                f"{name} must name a file, but got {path!r:.60}. For a table or a dict of "
                "variables, use Tuner(variables, data=table)."
            )
    exists = Path(log).expanduser().is_file()
    if is_journal(log) and exists and setup is not None:
        raise checks.InputError(
            f"'{log}' is a journal, which holds its own variables. Leave out '{setup}'."
        )
    dump = Dump(log) if is_dump(log) and not is_journal(log) else None
    if setup is not None:
        arguments = read_setup(setup, [*ARGUMENTS, "time", "machine"])
        arguments.pop("machine", None)
    elif dump is not None:
        arguments = dump.arguments()
    elif is_journal(log) or not exists:
        return Tuner.resume(log, write=False, formulas=formulas, simulator=simulator)
    else:
        raise checks.InputError(
            f"'{log}' is no journal or dump, so it needs a TOML file of variables. Name that "
            "after it."
        )
    time = arguments.pop("time", None)
    with checks.located(f"'{setup or log}'"):
        stored = checks.named("formulas", arguments.pop("formulas", {}), ())
        formulas = updated(stored, formulas or {})
        tuner = Tuner(**arguments, formulas=formulas, simulator=simulator)
    task = tuner._task
    usual = [task.column(name) for name in TIME_COLUMNS]
    clocks = usual if time is None else [] if time is False else [str(time)]
    required = [*task.headings, *clocks[: time is not None]]
    if dump is None:
        optional = [*history.optional_columns(task), *clocks, task.column("date")]
        knobs = task.space.variables.items()
        words = {name: each.known for name, each in knobs if isinstance(each, Category)}
        table = read_table(log, required, optional, words)
    else:
        table = _with_times_of_failures(dump.table(required, clocks), clocks)
    clock = next((name for name in clocks if any(table.columns.get(name, ()))), None)
    if clock is None and time is None:
        _look_for_unnamed_clock(table, task)
    _tell(tuner, table, clock)
    return tuner


def _tell(tuner: Tuner, table: Table, clock: str | None) -> None:
    task, order = tuner._task, list(range(len(table.lines)))
    numeric = [*task.space.numeric, *task.space.context, *task.readings, *task.variances]
    numeric += task.readbacks.values()
    numeric = [name for name in numeric if name in table.columns]
    columns: dict[str, Any] = {**table.columns, **table.numbers(numeric)}
    seconds: list[Any] = [None] * len(order)
    tuner._clock = Clock(is_live=False)
    if clock is not None:
        times = read_times(table, clock, task.column("date"))
        seconds, order = times.seconds, checked_order(table, clock, times)
        tuner._naive_is_utc = times.is_naive
        tuner._clock = Clock(False, times.is_naive, times.has_dates or not times.is_clock)
    for row in order:
        with checks.located(table.place(row)):
            told = history.from_row(task, {name: column[row] for name, column in columns.items()})
            tuner._tell(
                told._replace(time=None if clock is None else checks.finite("time", seconds[row]))
            )


def _with_times_of_failures(table: Table, clocks: list[str]) -> Table:
    """An evaluation that raised gives no time, so it gets its neighbour's."""
    columns = dict(table.columns)
    failed = (
        pd.Series(columns.get("xopt_error", [""] * len(table.lines)), dtype=object).str.lower()
        == "true"
    )
    for name in columns.keys() & clocks:
        cells = pd.Series(columns[name], dtype=object)
        columns[name] = cells.mask(failed & (cells == "")).ffill().bfill().fillna("").tolist()
    return table._replace(columns=columns)


def _look_for_unnamed_clock(table: Table, task: Task) -> None:
    """The rows may be in any order, so times must not be passed over in silence."""
    date = task.column("date")
    others = {date: table.columns.get(date, ()), **table.others}
    for name, cells in others.items():
        if name == task.column("logged") or not any(cells):
            continue
        remedy = f'Begin the TOML file with time = "{name}", or time = false for the row order.'
        if all(map(TIME_OF_DAY.search, filter(None, cells))):
            raise checks.InputError(
                f"'{table.path}' has no column 'time', but {name!r} seems to hold times. {remedy}"
            )
        if len(cells) == len(table.lines) and _counts_down(table._replace(columns=others), name):
            warnings.warn(
                f"'{table.path}' has no column 'time', so the machine is taken to be at the last "
                f"row. But {name!r} counts down, as if the newest came first. {remedy}",
                stacklevel=3,
            )


def _counts_down(table: Table, name: str) -> bool:
    """Return whether a column falls throughout, and holds dates, a clock's numbers or a count."""
    with suppress(checks.InputError):
        times = read_times(table, name)
        steps = np.diff(times.seconds)
        is_named = re.search(r"time|zeit|sec|^t\b", folded(name))
        is_clock = times.is_clock or min(times.seconds) > 1e9 or is_named or (steps == -1).all()
        return bool(is_clock and (steps <= 0).all() and steps.any())
    return False


def read_setup(path: File, keys: Collection[str]) -> dict[str, Any]:
    """Return a TOML file, which has `variables` and no other than some keys."""
    try:
        arguments = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise checks.InputError(
            f"'{path}' is not valid TOML: {error}. Correct that line."
        ) from error
    machine = arguments.get("machine")
    if stray := isinstance(machine, dict) and [key for key in machine if key in ARGUMENTS]:
        raise checks.InputError(
            f"In '{path}', {checks.listed(stray)} stands below [machine], and so counts as part of "
            "that table. Move it above the first table."
        )
    return checks.named(f"'{path}'", arguments, ["variables"], keys)
