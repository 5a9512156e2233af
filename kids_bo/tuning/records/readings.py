"""One reading: its checks, its line in a journal and its row in a table."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kids_bo import checks
from kids_bo.tuning.records.pairs import Pair
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.task import Task


class Reading(NamedTuple):
    setting: Setting
    values: dict[str, Any]  # All outputs, with `None` if one failed, and whatever else was told.
    time: float | None
    logged: str  # The wall clock, which no suggestion depends on.
    error: str | None = None
    earlier: bool = False  # Whether it came as `data`.
    pair: Pair | None = None
    readback: Setting | None = None  # Of some or all variables.

    def failed(self, task: Task) -> bool:
        return self.error is not None or any(self.values[name] is None for name in task.outputs)

    def record(self) -> dict[str, Any]:
        fields = self._asdict() | {"pair": self.pair and self.pair._asdict()}
        return {
            key: field for key, field in fields.items() if field is not None and field is not False
        }


def checked_reading(
    task: Task, setting: Any, values: Any, time: Any, readback: Any = None, **fields: Any
) -> Reading:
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
        elif meant := [known for known in task.variances if _misspells(name, known)]:
            raise checks.InputError(
                f"The reading has the name {name!r}; did you mean {meant[0]!r}?"
            )
        else:
            result[name] = _extra(value)
    fields.setdefault("logged", datetime.now(UTC).isoformat(timespec="milliseconds"))
    return Reading(setting, result, _seconds(time), readback=_readback(task, readback), **fields)


def from_record(task: Task, record: dict[str, Any]) -> Reading:
    checks.named("it", record, ["setting", "values", "logged"], Reading._fields)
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


def from_table(task: Task, table: pd.DataFrame) -> list[Reading]:
    """Return a table's rows in order of time. Columns that `history` lacks are ignored."""
    if len(table):
        checks.named("data", dict.fromkeys(table), [*task.space.variables, *task.outputs])
    time, result = task.column("time"), []
    timed = time in table and table[time].notna().any()
    for index, row in enumerate(table.to_dict("records")):
        setting = {name: row[name] for name in task.space.variables}
        values = {name: row[name] for name in task.outputs + task.variances if name in row}
        error = marked_failure(row.get(task.column("failed")), [row[name] for name in task.outputs])
        with checks.located(f"Row {index} of data"):
            when = (math.nan if row[time] is None else row[time]) if timed else None
            readback = {name: row.get(heading) for name, heading in task.readbacks.items()}
            result.append(
                checked_reading(task, setting, values, when, readback, error=error, earlier=True)
            )
    return sorted(result, key=lambda reading: reading.time or 0)


def marked_failure(mark: Any, outputs: Sequence[Any]) -> str | None:
    """Return an error for a row whose cell `failed` is set, unless its values already show it."""
    marked = str(mark).lower() in ("true", "yes", "y", "x", "1", "1.0")
    return "Marked as failed" if marked and not any(map(pd.isna, outputs)) else None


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
    for name, heading in task.readbacks.items():
        column = np.array([(each.readback or {}).get(name) for each in readings], dtype=float)
        own |= {} if np.isnan(column).all() else {heading: column}
    taken = {*settings, *own}
    values = values.astype(dict.fromkeys(task.outputs, float))
    values = values.rename(columns=lambda name: f"{name} (read)" if name in taken else name)
    return pd.concat([settings.astype(float), values, pd.DataFrame(own)], axis="columns")


def _readback(task: Task, readback: Any) -> Setting | None:
    """Return the readbacks that are known. One that is missing does not spoil its reading."""
    told = checks.named("readback", {} if readback is None else readback, (), task.space.variables)
    numbers = {name: _output(f"{name} (readback)", value) for name, value in told.items()}
    return {name: number for name, number in numbers.items() if number is not None} or None


def _misspells(name: str, known: str) -> bool:
    return sorted(name.lower().removesuffix("iance")) == sorted(known.lower())


def _present(value: Any) -> Any:
    return None if value is pd.NA else value


def _output(name: str, value: Any) -> float | None:
    number = checks.scalar(f"The reading {name!r}", _present(value))
    return number if math.isfinite(number) else None


def _extra(value: Any) -> Any:
    """Return a value that is only logged, in a form that JSON can hold."""
    value = value.tolist() if hasattr(value, "tolist") else _present(value)
    if isinstance(value, float):
        return _output("", value)
    with suppress(TypeError, ValueError):
        return json.loads(json.dumps(value, allow_nan=False))
    return str(value)


def _seconds(time: Any) -> float | None:
    if isinstance(time, str):
        with suppress(ValueError):
            time = datetime.fromisoformat(time)
    if isinstance(time, datetime | np.datetime64):
        time = math.nan if pd.isna(time) else pd.Timestamp(time).timestamp()
    return None if time is None else checks.finite("time", time)
