"""One reading: its checks, and its line in a journal."""

import json
import math
import statistics
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kids_bo import checks
from kids_bo.tuning.records.pairs import Pair
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.task import Task

# A time between these two counts seconds from 1970. A larger one may count milliseconds.
EPOCH = 1e9
FAR_FUTURE = 1e10
# How alike, from 0 to 1, an unknown name must be to a missing one to count as its misspelling.
MISSPELLING = 0.75


class Reading(NamedTuple):
    """What one call of `tell` recorded.

    Attributes:
        values: The number of each reading and context, or `None` if it failed, and then whatever
            else was told.
        time: The time that was told, in seconds.
        logged: The wall clock at `tell`, which no suggestion depends on.
        error: Why it failed, if that was told.
        earlier: Whether it came as the Tuner's `data`.
        pair: The progress of its duel, under `drift="paired"`.
        readback: What some or all variables truly reached.
        discarded: Why it was discarded, if it was.
        computed: The values of the formulas that are Python functions.
    """

    setting: Setting
    values: dict[str, Any]
    time: float | None
    logged: str
    error: str | None = None
    earlier: bool = False
    pair: Pair | None = None
    readback: Setting | None = None
    discarded: str | None = None
    instrument: str | None = None
    computed: dict[str, float] | None = None

    def failed(self, task: Task) -> bool:
        """Return whether it has an error, lacks a required reading, or lacks all needed ones.

        One that only a formula needs may be missing. One that is `unread` has not failed.
        """
        missing = [name for name in task.needed if self.values.get(name, 0) is None]
        lacks_required = any(name in task.required for name in missing)
        return self.error is not None or lacks_required or len(missing) == len(task.needed)

    def numbers(self, task: Task) -> dict[str, Any]:
        """Return the values. Under a formula's name stands what was computed, not what was told."""
        computed = self.computed or {}
        return self.values | {name: computed.get(name) for name in task.formulas}

    def unread(self, task: Task) -> list[str]:
        """Return the readings that the task did not yet need when this was told."""
        return [name for name in task.needed if name not in self.values]

    def with_computed(self, task: Task) -> "Reading":
        """Add the values of the Python functions, so that a journal can do without them."""
        formulas = task.formulas
        computed = dict(self.computed or {})
        for name in formulas.functions:
            if name in formulas.absent:
                continue
            computed.pop(name, None)
            known = {**self.values, **computed, **task.space.numbers(self.setting)}
            # A function that fails must not cost the reading. The next suggestion names it.
            with suppress(checks.InputError):
                computed[name] = float(formulas.column(name, pd.DataFrame([known]))[0])
        finite = {name: value for name, value in computed.items() if math.isfinite(value)}
        return self._replace(computed=finite or None)

    def without(self, unread: Collection[str]) -> "Reading":
        """Return the reading with some names as not read, where they seem to have failed."""
        kept = {
            name: value
            for name, value in self.values.items()
            if value is not None or name not in unread
        }
        return self._replace(values=kept)

    def record(self, task: Task) -> dict[str, Any]:
        """Return the line for a journal, which leaves out the fields that have their default."""
        fields = self._asdict()
        fields["pair"] = self.pair and self.pair._asdict()
        fields["unread"] = self.unread(task) or None
        return {
            key: field for key, field in fields.items() if field is not None and field is not False
        }


def checked_reading(
    task: Task, setting: Any, values: Any, time: Any, readback: Any = None, **fields: Any
) -> Reading:
    """Return the `Reading` for what a user told. `fields` are any others of its fields."""
    setting, instrument = task.action("the setting", setting)
    setting = task.space.checked("the setting", setting)
    told = _by_name(task, values)

    numbers = {name: _number(name, told.get(name)) for name in task.readings}
    if any(number is not None for number in numbers.values()):
        _require_instrument(task, instrument)
        others = {name: value for name, value in told.items() if name not in numbers}
        checks.named("the reading", others | numbers, task.space.context)
    numbers |= {name: _number(name, told.get(name)) for name in task.space.context}
    others = {name: value for name, value in told.items() if name not in numbers}
    values = numbers | _variances_and_notes(task, others)

    fields = {"logged": now(), **fields, "instrument": instrument}
    return Reading(setting, values, seconds(time), readback=_readback(task, readback), **fields)


def _require_instrument(task: Task, instrument: str | None) -> None:
    if task.instruments and instrument is None:
        raise checks.InputError(
            f"the setting has no value for {task.instrument_key!r}, which ask() gave with it. Add "
            f"one of {checks.listed(task.instruments)}."
        )


def _variances_and_notes(task: Task, told: dict[str, Any]) -> dict[str, Any]:
    """Check the entries that are neither readings nor contexts. A missing variance is left out."""
    result = {}
    for name, value in told.items():
        if name in task.variances:
            variance = checks.scalar(repr(name), _none_for_na(value))
            if not math.isnan(variance):
                result[name] = checks.number(f"The variance {name!r}", variance)
        elif meant := [known for known in task.variances if _misspells_variance(name, known)]:
            raise checks.InputError(
                f"The reading has the name {name!r}; did you mean {meant[0]!r}?"
            )
        else:
            result[name] = _note(value)
    return result


def from_record(task: Task, record: dict[str, Any]) -> Reading:
    """Return the reading of a journal's line, checked as if it were told anew."""
    allowed = [*Reading._fields, "unread"]
    fields = checks.named("it", record, ["setting", "values", "logged"], allowed)
    # The checks want every reading, so the unread ones pass through them as failed.
    unread = fields.pop("unread", ())
    if unread:
        fields["values"] = dict.fromkeys(unread) | fields["values"]
    if "instrument" in fields:
        fields["setting"] = fields["setting"] | {task.instrument_key: fields["instrument"]}
    fields["pair"] = fields.get("pair") and Pair(**fields["pair"])
    fields.setdefault("time", None)
    return checked_reading(task, **fields).without(unread)


def _by_name(task: Task, values: Any) -> dict[str, Any]:
    """Return what was told as a dict. A bare number is the one reading that the objective needs."""
    basics = task.formulas.readings([task.objective]) or task.needed
    require = partial(checks.named, "the reading")
    if not hasattr(values, "keys"):
        # A bare failure will do for several readings, but a bare number is refused.
        if len(basics) > 1 and _number(basics[0], values) is not None:
            require(values, basics)
        values = {basics[0]: values}
    values = require(values, ())
    if values.keys().isdisjoint(basics):
        require(values, basics)
    # A reading that failed may have nothing else to tell.
    if any(_number(name, values.get(name)) is not None for name in basics):
        require(values, task.required)
    return values


def averaged(task: Task, shots: Sequence[Any]) -> dict[str, Any]:
    """Return one reading for several at one setting. Each name's failed shots are left out."""
    told = [_by_name(task, shot) for shot in shots]
    result = {name: value for shot in told for name, value in shot.items()}
    for name in result.keys() & {*task.readings, *task.space.context, *task.variances}:
        numbers = [each for shot in told if (each := _number(name, shot.get(name))) is not None]
        # The variance of a mean falls with the number of shots.
        divisor = len(numbers) if name in task.variances else 1
        result[name] = statistics.mean(numbers) / divisor if numbers else None
    return result


def has_failed(task: Task, values: dict[str, Any]) -> bool:
    """Return whether a reading with these values would count as failed."""
    return Reading({}, values, None, "").failed(task)


def latest_context(task: Task, readings: Sequence[Reading]) -> dict[str, float]:
    """Return the last value that was told of each context, if any was."""
    result = {}
    for name in task.space.context:
        for reading in reversed(readings):
            if reading.values.get(name) is not None:
                result[name] = reading.values[name]
                break
    return result


def check_context(task: Task, reading: Reading, earlier: Sequence[Reading]) -> None:
    """Refuse a reading that lacks a context, unless an earlier value can stand in for it."""
    lacking = [name for name in task.space.context if reading.values.get(name) is None]
    if not lacking or reading.failed(task):
        return
    known = latest_context(task, earlier)
    if never_told := [name for name in lacking if name not in known]:
        raise checks.InputError(
            f"the reading has no number for the context {never_told[0]!r}, and no earlier one had. "
            "Tell it with the reading."
        )


def check_spelling(task: Task, told: Any, earlier: Sequence[Reading]) -> None:
    """Refuse a name that is nearly that of a reading which has never been told.

    A reading that only formulas need may be left out, so its misspelling would pass unnoticed.
    """
    told = told.keys() if hasattr(told, "keys") else ()
    strangers = [name for name in told if name not in task.names]
    left_out = [name for name in task.needed if name not in told and name not in task.required]
    for name in left_out:
        misspelt = checks.nearest(name, strangers, likeness=MISSPELLING)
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
    numbers = {name: _number(f"{name} (readback)", value) for name, value in told.items()}
    return {name: number for name, number in numbers.items() if number is not None} or None


def _misspells_variance(name: str, known: str) -> bool:
    """Return whether a name is `y_var` but for its case, its order or being spelt `y_variance`."""
    return sorted(name.lower().removesuffix("iance")) == sorted(known.lower())


def _none_for_na(value: Any) -> Any:
    return None if value is pd.NA else value


def _number(name: str, value: Any) -> float | None:
    """Return what was told of a reading as a finite number, or as `None` if it failed."""
    number = checks.scalar(f"The reading {name!r}", _none_for_na(value))
    return number if math.isfinite(number) else None


def _note(value: Any) -> Any:
    """Return a value that is only logged, in a form that JSON can hold."""
    value = value.tolist() if hasattr(value, "tolist") else _none_for_na(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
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
    """Return the wall clock, as `Reading.logged` holds it."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")
