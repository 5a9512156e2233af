"""One reading: its checks, and its line in a journal."""

import json
import math
import statistics
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kids_bo import checks
from kids_bo.tuning.records.pairs import Pair
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.task import Task

# A time above this counts from 1970.
EPOCH = 1e9


class Reading(NamedTuple):
    setting: Setting
    values: dict[str, Any]  # The readings, with `None` if one failed, and whatever else was told.
    time: float | None
    logged: str  # The wall clock, which no suggestion depends on.
    error: str | None = None
    earlier: bool = False  # Whether it came as `data`.
    pair: Pair | None = None
    readback: Setting | None = None  # Of some or all variables.
    discarded: str | None = None  # The reason.
    instrument: str | None = None
    computed: dict[str, float] | None = None  # The formulas that are Python functions.

    def failed(self, task: Task) -> bool:
        """A formula's reading may be missing from a shot, as long as another is there."""
        lacks = [self.values.get(name, 0) is None for name in task.needed]
        return self.error is not None or all(lacks) or any(lacks[: len(task.required)])

    def numbers(self, task: Task) -> dict[str, Any]:
        """Return the values, of which none stands in for a formula but what was computed."""
        computed = self.computed or {}
        return self.values | {name: computed.get(name) for name in task.formulas}

    def unread(self, task: Task) -> list[str]:
        """Return the readings that were not yet asked for when this was read."""
        return [name for name in task.needed if name not in self.values]

    def with_computed(self, task: Task) -> "Reading":
        """Add the values of the Python functions, so that a journal can do without them."""
        computed, formulas = dict(self.computed or {}), task.formulas
        for name in formulas.functions:
            if name not in formulas.absent:
                computed.pop(name, None)
                known = {**self.values, **computed, **task.space.numbers(self.setting)}
                # A function that fails must not cost the reading. The next suggestion names it.
                with suppress(checks.InputError):
                    computed[name] = float(formulas.column(name, pd.DataFrame([known]))[0])
        finite = {name: value for name, value in computed.items() if math.isfinite(value)}
        return self._replace(computed=finite or None)

    def without(self, unread: Collection[str]) -> "Reading":
        """Return the reading with the named outputs as not read, where they seem to have failed."""
        values = self.values.items()
        return self._replace(
            values={
                name: value for name, value in values if value is not None or name not in unread
            }
        )

    def record(self, task: Task) -> dict[str, Any]:
        fields = self._asdict() | {"pair": self.pair and self.pair._asdict()}
        fields["unread"] = self.unread(task) or None
        return {
            key: field for key, field in fields.items() if field is not None and field is not False
        }


def checked_reading(
    task: Task, setting: Any, values: Any, time: Any, readback: Any = None, **fields: Any
) -> Reading:
    setting, instrument = task.action("the setting", setting)
    setting, values = task.space.checked("the setting", setting), _named(task, values)
    result: dict[str, Any] = {name: _output(name, values.pop(name, None)) for name in task.readings}
    has_read = any(value is not None for value in result.values())
    if task.instruments and instrument is None and has_read:
        raise checks.InputError(
            f"the setting has no value for {task.instrument_key!r}, which ask() gave with it. Add "
            f"one of {checks.listed(task.instruments)}."
        )
    checks.named("the reading", values | result, task.space.context if has_read else ())
    result |= {name: _output(name, values.pop(name, None)) for name in task.space.context}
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
    fields = {"logged": now(), **fields, "instrument": instrument}
    return Reading(setting, result, seconds(time), readback=_readback(task, readback), **fields)


def from_record(task: Task, record: dict[str, Any]) -> Reading:
    fields = checks.named(
        "it", record, ["setting", "values", "logged"], [*Reading._fields, "unread"]
    )
    unread, values = fields.pop("unread", ()), fields["values"]
    fields["values"] = dict.fromkeys(unread) | values if unread else values
    if "instrument" in fields:
        fields["setting"] = fields["setting"] | {task.instrument_key: fields["instrument"]}
    fields["pair"] = fields.get("pair") and Pair(**fields["pair"])
    return checked_reading(task, **{"time": None, **fields}).without(unread)


def _named(task: Task, values: Any) -> dict[str, Any]:
    """Return what was told by name. A bare number is the one reading that the objective needs."""
    basics = task.formulas.readings([task.objective]) or task.needed
    if not hasattr(values, "keys"):
        if len(basics) > 1 and _output(basics[0], values) is not None:
            checks.named("the reading", values, basics)
        values = {basics[0]: values}
    values = checks.named("the reading", values, ())
    if not values.keys() & basics:
        checks.named("the reading", values, basics)
    # A reading that failed may have nothing else to tell.
    if any(_output(name, values.get(name)) is not None for name in basics):
        checks.named("the reading", values, task.required)
    return values


def averaged(task: Task, shots: Sequence[Any]) -> dict[str, Any]:
    """Return one reading for several at one setting. Each name's failed shots are left out."""
    told = [_named(task, shot) for shot in shots]
    result = {name: value for shot in told for name, value in shot.items()}
    for name in result.keys() & {*task.readings, *task.space.context, *task.variances}:
        numbers = [each for shot in told if (each := _output(name, shot.get(name))) is not None]
        divisor = len(numbers) if name in task.variances else 1
        result[name] = statistics.mean(numbers) / divisor if numbers else None
    return result


def has_failed(task: Task, values: dict[str, Any]) -> bool:
    return Reading({}, values, None, "").failed(task)


def latest_context(task: Task, readings: Sequence[Reading]) -> dict[str, float]:
    """Return the last value that was told of each context, if any was."""
    result = {}
    for name in task.space.context:
        told = (each.values.get(name) for each in reversed(readings))
        result[name] = next((value for value in told if value is not None), None)
    return {name: value for name, value in result.items() if value is not None}


def check_context(task: Task, reading: Reading, earlier: Sequence[Reading]) -> None:
    """A context that failed is taken to be as it was, so it must have been read before."""
    lacking = [name for name in task.space.context if reading.values.get(name) is None]
    if lacking and not reading.failed(task):
        for name in set(lacking) - latest_context(task, earlier).keys():
            raise checks.InputError(
                f"the reading has no number for the context {name!r}, and no earlier one had. "
                "Tell it with the reading."
            )


def check_spelling(task: Task, told: Any, earlier: Sequence[Reading]) -> None:
    """A reading that has never come is no lapse of a monitor if a name like its own is there."""
    told = told.keys() if hasattr(told, "keys") else ()
    strangers = [name for name in told if name not in task.names]
    for name in task.needed:
        is_optional = name not in told and name not in task.required
        misspelt = is_optional and checks.nearest(name, strangers, likeness=0.75)
        if misspelt and all(each.values.get(name) is None for each in earlier):
            raise checks.InputError(
                f"the reading has no value for {name!r}; did you mean {name!r} for {misspelt!r}? "
                "If it failed, pass it as None."
            )


def _readback(task: Task, readback: Any) -> Setting | None:
    """Return the readbacks that are known. One that is missing does not spoil its reading."""
    told = checks.named("readback", {} if readback is None else readback, (), task.space.variables)
    if unordered := [name for name in told if name not in task.readbacks]:
        raise checks.InputError(
            f"{unordered[0]!r} is a category, which has no readback. Tell the value that it truly "
            "had as the setting."
        )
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


def seconds(time: Any, naive_is_utc: bool = False) -> float | None:
    """Return a time in seconds. As in Python, a `datetime` without a zone is local time."""
    if isinstance(time, str):
        with suppress(ValueError):
            time = datetime.fromisoformat(time)
    if isinstance(time, datetime | np.datetime64) and pd.isna(time):
        time = math.nan
    elif isinstance(time, np.datetime64) or (isinstance(time, datetime) and naive_is_utc):
        time = pd.Timestamp(time).timestamp()
    elif isinstance(time, datetime):
        time = datetime.timestamp(time)
    return None if time is None else checks.finite("time", time)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
