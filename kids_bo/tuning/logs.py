"""A CSV log of past readings, with a TOML file that describes the task."""

import inspect
import tomllib
from os import PathLike
from pathlib import Path
from typing import Any

from kids_bo import checks
from kids_bo.tables.files import read_text
from kids_bo.tables.layout import read_table
from kids_bo.tuning.journal import is_journal
from kids_bo.tuning.readings import marked_failure
from kids_bo.tuning.tuner import Tuner

TIME_COLUMNS = ("time", "timestamp", "datetime", "date time")
KEYS = [
    *(key for key in inspect.signature(Tuner).parameters if key not in ("data", "journal")),
    "time",
]


def read_log(log: str | PathLike[str], variables: str | PathLike[str] | None = None) -> Tuner:
    """Return a tuner that has been told every row of a log, in order of time.

    Args:
        log: A CSV file with a column for each variable and reading, or a journal. It is only read.
        variables: For a CSV file, a TOML file with the arguments of `Tuner`. Its `time` names the
            column of times; else one named `time` or `timestamp` serves, or else the row order.
    """
    if is_journal(log) != (variables is None) and Path(log).expanduser().is_file():
        raise checks.InputError(
            f"'{log}' is no journal, so it needs a TOML file of variables. Name that after it."
            if variables is None
            else f"'{log}' is a journal, which holds its own variables. Leave out '{variables}'."
        )
    if variables is None:
        return Tuner.resume(log, write=False)
    arguments = _arguments(variables)
    time = arguments.pop("time", None)
    with checks.located(f"'{variables}'"):
        tuner = Tuner(**arguments)
    task = tuner._task
    clocks = [task.column(name) for name in TIME_COLUMNS] if time is None else [str(time)]
    required = [*task.space.variables, *task.outputs, *clocks[: time is not None]]
    date, failed = task.column("date"), task.column("failed")
    table = read_table(log, required, [*task.variances, *clocks, date, failed])
    with checks.located(f"'{log}'"):
        tuner._session.check_room(len(table.lines), timed=False)
    columns = table.numbers([name for name in task.names if name in table.columns])
    clock = next((name for name in clocks if any(table.columns.get(name, ()))), None)
    times = [None] * len(table.lines) if clock is None else table.seconds(clock, date)
    for row in sorted(range(len(times)), key=lambda row: times[row] or 0):
        values = {name: column[row] for name, column in columns.items()}
        setting = {name: values.pop(name) for name in task.space.variables}
        with checks.located(f"'{log}', line {table.lines[row]}"):
            mark = table.columns[failed][row] if failed in table.columns else None
            error = marked_failure(mark, [values[name] for name in task.outputs])
            tuner.tell(setting, values, times[row], error=error)
    return tuner


def _arguments(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        arguments = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise checks.InputError(
            f"'{path}' is not valid TOML: {error}. Correct that line."
        ) from error
    return checks.named(f"'{path}'", arguments, ["variables"], KEYS)
