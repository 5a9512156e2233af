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

from kids_bo import checks
from kids_bo.tables.cells import Table, folded
from kids_bo.tables.files import File, read_text
from kids_bo.tables.layout import read_table
from kids_bo.tables.times import checked_order, read_times
from kids_bo.tuning.records import dumps, history
from kids_bo.tuning.records.journal import is_journal
from kids_bo.tuning.records.readings import EPOCH
from kids_bo.tuning.reports.clock import Clock
from kids_bo.tuning.task.formulas import updated
from kids_bo.tuning.task.simulator import Simulator
from kids_bo.tuning.task.task import Task
from kids_bo.tuning.task.variables import Category
from kids_bo.tuning.tuner import Tuner

TIME_COLUMNS = ("time", "timestamp", "time stamp", "datetime", "date time", "date/time")
TIME_OF_DAY = re.compile(r"\d:\d\d")
# A heading that suggests a time, whatever the numbers below it.
NAMES_A_TIME = re.compile(r"time|zeit|sec|^t\b")
# The arguments of the Tuner that are plain data and describe the task, as a TOML file may.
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
    _check_path("log", log)
    if setup is not None:
        _check_path("setup", setup)
    exists = Path(log).expanduser().is_file()
    if is_journal(log) and exists and setup is not None:
        raise checks.InputError(
            f"'{log}' is a journal, which holds its own variables. Leave out '{setup}'."
        )
    dump = dumps.load(log) if dumps.is_dump(log) and not is_journal(log) else None
    if setup is not None:
        arguments = read_setup(setup, [*ARGUMENTS, "time", "machine"])
        arguments.pop("machine", None)
    elif dump is not None:
        arguments = dumps.arguments_of(dump)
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
        tuner = Tuner(**arguments, formulas=updated(stored, formulas or {}), simulator=simulator)
    task = tuner._task

    clocks = _clock_headings(task, time)
    required = task.headings if time is None else [*task.headings, *clocks]
    if dump is None:
        table = _read_sheet(log, task, required, clocks)
    else:
        table = dumps.table_of(dump, required, clocks)
    clock = next((name for name in clocks if any(table.columns.get(name, ()))), None)
    if clock is None and time is None:
        _look_for_unnamed_clock(table, task)
    _tell(tuner, table, clock)
    return tuner


def _check_path(argument: str, path: Any) -> None:
    if not isinstance(path, str | PathLike):
        raise checks.InputError(
            f"{argument} must name a file, but got {path!r:.60}. For a table or a dict of "
            "variables, use Tuner(variables, data=table)."
        )


def _clock_headings(task: Task, time: Any) -> list[str]:
    """Return the headings under which to look for times, given the `time` of a TOML file."""
    if time is None:
        return [task.column(name) for name in TIME_COLUMNS]
    return [] if time is False else [str(time)]


def _read_sheet(log: File, task: Task, required: list[str], clocks: list[str]) -> Table:
    """Return the columns of a CSV or .xlsx file that a task has a use for."""
    optional = [*history.optional_columns(task), *clocks, task.column("date")]
    knobs = task.space.variables.items()
    categories = {name: knob.known for name, knob in knobs if isinstance(knob, Category)}
    return read_table(log, required, optional, categories)


def _tell(tuner: Tuner, table: Table, clock: str | None) -> None:
    """Tell each row of a table, in the order of the column `clock` if there is one."""
    task = tuner._task
    columns = _with_numbers(task, table)
    if clock is None:
        times = None
        order = list(range(len(table.lines)))
        tuner._clock = Clock(is_live=False)
    else:
        times = read_times(table, clock, task.column("date"))
        order = checked_order(table, clock, times)
        has_dates = times.has_dates or not times.is_clock
        tuner._naive_is_utc = times.is_naive
        tuner._clock = Clock(is_live=False, is_naive=times.is_naive, has_dates=has_dates)
    for row in order:
        with checks.located(table.place(row)):
            told = history.from_row(task, {name: column[row] for name, column in columns.items()})
            if times is not None:
                told = told._replace(time=checks.finite("time", times.seconds[row]))
            tuner._tell(told)


def _with_numbers(task: Task, table: Table) -> dict[str, Any]:
    """Return a table's columns, with numbers in place of text in those that hold numbers."""
    numeric = [*task.space.numeric, *task.space.context, *task.readings, *task.variances]
    numeric += task.readbacks.values()
    return {**table.columns, **table.numbers([name for name in numeric if name in table.columns])}


def _look_for_unnamed_clock(table: Table, task: Task) -> None:
    """Raise or warn if a column seems to hold times, since the rows may be in any order."""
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
        falls = (steps <= 0).all() and steps.any()
        holds_times = times.is_clock or min(times.seconds) > EPOCH
        is_count = (steps == -1).all()
        return bool(falls and (holds_times or is_count or NAMES_A_TIME.search(folded(name))))
    return False


def read_setup(path: File, keys: Collection[str]) -> dict[str, Any]:
    """Return the contents of a TOML file, which must have `variables` and only known `keys`."""
    try:
        arguments = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise checks.InputError(
            f"'{path}' is not valid TOML: {error}. Correct that line."
        ) from error
    machine = arguments.get("machine")
    stray = [key for key in machine if key in ARGUMENTS] if isinstance(machine, dict) else []
    if stray:
        raise checks.InputError(
            f"In '{path}', {checks.listed(stray)} stands below [machine], and so counts as part of "
            "that table. Move it above the first table."
        )
    return checks.named(f"'{path}'", arguments, ["variables"], keys)
