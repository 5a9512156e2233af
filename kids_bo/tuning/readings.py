"""One reading: its checks, its line in a journal and its row in a table."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kids_bo import checks
from kids_bo.tuning.pairs import Pair
from kids_bo.tuning.space import Setting
from kids_bo.tuning.task import Task


class Reading(NamedTuple):
    setting: Setting
    values: dict[str, Any]  # All outputs, with `None` if one failed, and whatever else was told.
    time: float | None
    logged: str  # The wall clock, which no suggestion depends on.
    error: str | None = None
    earlier: bool = False  # Whether it came as `data`.
    pair: Pair | None = None

    def failed(self, task: Task) -> bool:
        return any(self.values[name] is None for name in task.outputs)

    def record(self) -> dict[str, Any]:
        fields = self._asdict() | {"pair": self.pair and self.pair._asdict()}
        return {
            key: field for key, field in fields.items() if field is not None and field is not False
        }


def checked_reading(task: Task, setting: Any, values: Any, time: Any, **fields: Any) -> Reading:
    setting = task.space.checked("the setting", setting)
    if not hasattr(values, "keys"):
        values = {task.objective: values}
    values = checks.named("the reading", values, [task.objective])
    # A reading that failed may have nothing else to tell.
    if _output(task.objective, values[task.objective]) is not None:
        checks.named("the reading", values, task.outputs)
    result: dict[str, Any] = {name: _output(name, values.pop(name, None)) for name in task.outputs}
    for name, value in values.items():
        if name in task.variances:
            if not math.isnan(variance := checks.scalar(repr(name), _present(value))):
                result[name] = checks.number(f"The variance {name!r}", variance)
        elif meant := checks.nearest(name, set(task.variances) - set(values), likeness=0.85):
            raise checks.InputError(f"The reading has the name {name!r}; did you mean {meant!r}?")
        else:
            result[name] = _extra(value)
    fields.setdefault("logged", datetime.now(UTC).isoformat(timespec="milliseconds"))
    return Reading(setting, result, _seconds(time), **fields)


def from_record(task: Task, record: dict[str, Any]) -> Reading:
    pair = record.get("pair") and Pair(**record["pair"])
    return checked_reading(task, **{"time": None, **record, "pair": pair})


def as_table(data: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(data)
    except (TypeError, ValueError) as error:
        raise checks.InputError(
            f"data must be a table, but got {data!r:.80}. Pass a DataFrame or a list of dicts; "
            "kids_bo.tuning.read_log reads a CSV file."
        ) from error


def table_rows(task: Task, table: pd.DataFrame) -> Iterator[tuple[Setting, dict[str, Any], Any]]:
    """Yield the setting, values and time in each row of a table. Other columns are ignored."""
    if len(table):
        checks.named("data", dict.fromkeys(table), [*task.space.variables, *task.outputs])
    time = task.column("time")
    timed = time in table and table[time].notna().any()
    for row in table.to_dict("records"):
        setting = {name: row[name] for name in task.space.variables}
        values = {name: row[name] for name in task.outputs + task.variances if name in row}
        yield setting, values, row[time] if timed else None


def history(task: Task, readings: Sequence[Reading]) -> pd.DataFrame:
    """Return a row for each reading."""
    settings = pd.DataFrame(
        [reading.setting for reading in readings], columns=[*task.space.variables]
    )
    told = dict.fromkeys(
        [*task.outputs, *(name for reading in readings for name in reading.values)]
    )
    values = pd.DataFrame([reading.values for reading in readings], columns=[*told])
    own = {
        "time": np.array([reading.time for reading in readings], dtype=float),
        "failed": np.array([reading.failed(task) for reading in readings], dtype=bool),
        "error": [reading.error for reading in readings],
        "logged": pd.to_datetime([reading.logged for reading in readings], format="ISO8601"),
    }
    own = {task.column(name): column for name, column in own.items()}
    taken = {*settings, *own}
    values = values.astype(dict.fromkeys(task.outputs, float))
    values = values.rename(columns=lambda name: f"{name} (read)" if name in taken else name)
    return pd.concat([settings.astype(float), values, pd.DataFrame(own)], axis="columns")


def _present(value: Any) -> Any:
    return None if value is pd.NA else value


def _output(name: str, value: Any) -> float | None:
    number = checks.scalar(f"The reading {name!r}", _present(value))
    return number if math.isfinite(number) else None


def _extra(value: Any) -> float | str | None:
    """Return a value that is only logged, in a form that JSON can hold."""
    with suppress(checks.InputError):
        return _output("", value)
    return str(value)


def _seconds(time: Any) -> float | None:
    if isinstance(time, datetime | np.datetime64):
        time = math.nan if pd.isna(time) else pd.Timestamp(time).timestamp()
    return None if time is None else checks.finite("time", time)
