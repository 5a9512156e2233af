"""A CSV log of past readings, with a TOML file that describes the task."""

import inspect
import re
import tomllib
from os import PathLike
from pathlib import Path
from typing import Any

from kids_bo import checks
from kids_bo.tables.cells import Table
from kids_bo.tables.files import read_text
from kids_bo.tables.layout import read_table
from kids_bo.tuning.records.journal import is_journal
from kids_bo.tuning.records.readings import marked_failure
from kids_bo.tuning.tuner import Tuner

TIME_COLUMNS = ("time", "timestamp", "time stamp", "datetime", "date time", "date/time")
TIME_OF_DAY = re.compile(r"\d:\d\d")
KEYS = [
    *(key for key in inspect.signature(Tuner).parameters if key not in ("data", "journal")),
    "time",
]


def read_log(log: str | PathLike[str], setup: str | PathLike[str] | None = None) -> Tuner:
    """Return a tuner that has been told every row of a log, in order of time.

    Args:
        log: A CSV file with a column for each variable and reading, or a journal. It is only read.
        setup: For a CSV file, a TOML file with the arguments of `Tuner`. Its `time` names the
            column of times; else one named `time` or `timestamp` serves, or else the row order.
            `time = false` asks for the row order.
    """
    for name, path in ("log", log), ("setup", "" if setup is None else setup):
        if not isinstance(path, str | PathLike):
            raise checks.InputError(
                f"{name} must name a file, but got {path!r:.60}. For a table or a dict of "
                "variables, use Tuner(variables, data=table)."
            )
    if is_journal(log) != (setup is None) and Path(log).expanduser().is_file():
        raise checks.InputError(
            f"'{log}' is no journal, so it needs a TOML file of variables. Name that after it."
            if setup is None
            else f"'{log}' is a journal, which holds its own variables. Leave out '{setup}'."
        )
    if setup is None:
        return Tuner.resume(log, write=False)
    arguments = _arguments(setup)
    time = arguments.pop("time", None)
    with checks.located(f"'{setup}'"):
        tuner = Tuner(**arguments)
    task = tuner._task
    usual = [task.column(name) for name in TIME_COLUMNS]
    clocks = usual if time is None else [] if time is False else [str(time)]
    required = [*task.space.variables, *task.outputs, *clocks[: time is not None]]
    date, failed = task.column("date"), task.column("failed")
    table = read_table(
        log, required, [*task.variances, *task.readbacks.values(), *clocks, date, failed]
    )
    with checks.located(f"'{log}'"):
        tuner._session.check_room(len(table.lines), timed=False)
    columns = table.numbers(
        [name for name in (*task.names, *task.readbacks.values()) if name in table.columns]
    )
    clock = next((name for name in clocks if any(table.columns.get(name, ()))), None)
    if clock is None and time is None:
        _refuse_unnamed_clock(table, date, task.column("logged"))
    times = [None] * len(table.lines) if clock is None else table.seconds(clock, date)
    for row in sorted(range(len(times)), key=lambda row: times[row] or 0):
        values = {name: column[row] for name, column in columns.items()}
        setting = {name: values.pop(name) for name in task.space.variables}
        with checks.located(f"'{log}', line {table.lines[row]}"):
            mark = table.columns[failed][row] if failed in table.columns else None
            error = marked_failure(mark, [values[name] for name in task.outputs])
            readback = {name: values.pop(heading, None) for name, heading in task.readbacks.items()}
            tuner.tell(setting, values, times[row], error=error, readback=readback)
    return tuner


def _refuse_unnamed_clock(table: Table, date: str, logged: str) -> None:
    """The rows may be in any order, so times must not be passed over in silence."""
    for name, cells in {date: table.columns.get(date, ()), **table.others}.items():
        if name != logged and any(cells) and all(map(TIME_OF_DAY.search, filter(None, cells))):
            raise checks.InputError(
                f"'{table.path}' has no column 'time', but {name!r} seems to hold times. At the "
                f'top of the TOML file, write time = "{name}", or time = false for the row order.'
            )


def _arguments(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        arguments = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise checks.InputError(
            f"'{path}' is not valid TOML: {error}. Correct that line."
        ) from error
    return checks.named(f"'{path}'", arguments, ["variables"], KEYS)
