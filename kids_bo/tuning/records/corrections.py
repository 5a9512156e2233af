"""Corrections of a run: readings that are discarded, and limits or variables that change."""

import json
import math
import operator
import warnings
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

from kids_bo import checks
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.task import Task

# The arguments of the Tuner that may change within a run.
CHANGEABLE = ("variables", "max_step", "constraints", "formulas", "simulator")


def checked_rows(rows: Any, count: int) -> list[int]:
    """Return one or more row numbers of the history as a sorted list."""
    rows = rows.tolist() if hasattr(rows, "tolist") else rows
    try:
        listed = [rows] if isinstance(rows, int) else list(rows)
        # A mask would pass for the rows 0 and 1.
        if not any(isinstance(row, bool) for row in listed):
            numbers = sorted(set(map(operator.index, listed)))
            if all(0 <= row < count for row in numbers):
                return numbers
    except TypeError:
        pass
    raise checks.InputError(
        f"rows must be numbers from the index of history, which has {count} rows, but got "
        f"{rows!r:.80}. Pass for example [0, 1], or history.index[mask]."
    )


def with_discards(readings: Sequence[Reading], rows: list[int], reason: Any) -> list[Reading]:
    """Return readings with some rows discarded. One that was so already keeps its reason."""
    if not isinstance(reason, str) or not reason.strip():
        raise checks.InputError(f"reason must be text that says why, but got {reason!r}. Give one.")
    result = list(readings)
    for row in rows:
        result[row] = result[row]._replace(discarded=result[row].discarded or reason)
    return result


def marks(task: Task, readings: Sequence[Reading], rows: Iterable[int]) -> list[int]:
    """Return a checksum of each of some rows, by which a journal's discard knows them again."""
    return [_mark(task, readings[row]) for row in rows]


def _mark(task: Task, reading: Reading) -> int:
    setting = sorted(reading.setting.items())
    essentials = reading.logged, reading.time, setting, reading.values.get(task.objective)
    return zlib.crc32(json.dumps(essentials).encode())


def found_again(task: Task, readings: Sequence[Reading], rows: Any, wanted: Any) -> Any:
    """Return the rows that a discard meant. They have moved up if a damaged line was removed.

    Args:
        rows: Their numbers when they were discarded.
        wanted: Their `marks` then, or `None` to take the numbers as they are.
    """
    if wanted is None:
        return rows
    result: list[int] = []
    for row, mark in zip(rows, wanted, strict=False):
        upward = reversed(range(min(row + 1, len(readings))))
        matches = (each for each in upward if _mark(task, readings[each]) == mark)
        match = next((each for each in matches if each not in result), None)
        if match is None:
            raise checks.InputError(
                f"it discards row {row}, which has since been edited or removed. Take its 'marks' "
                "out, and correct its rows."
            )
        result.append(match)
    return result


def still_to_add(so_far: Any, readings: Sequence[Reading]) -> dict[str, Any]:
    """Leave out what an earlier change has added, so that the same `resume` can be run again."""
    so_far = checks.named("so_far", {} if so_far is None else so_far, ())
    first = readings[0].setting if readings else {}
    return {
        name: value for name, value in so_far.items() if name not in first or first[name] != value
    }


def changed_task(task: Task, changes: dict[str, Any], so_far: Any) -> tuple[Task, Setting]:
    """Return a task with other arguments, and the values that its new variables had so far."""
    arguments = task.arguments() | checks.named("the change", changes, (), CHANGEABLE)
    variables = checks.named("variables", arguments["variables"], ())
    if dropped := [name for name in task.space.variables if name not in variables]:
        raise checks.InputError(
            f"variables must list all of the run's, but lacks {checks.listed(dropped)}. To stop "
            "moving one, give it equal bounds."
        )
    added = [name for name in variables if name not in task.space.variables]
    so_far = checks.named("so_far", so_far, added, added)
    result = Task(**{**arguments, "start": None}, earlier=task)
    so_far = {name: result.space.variables[name].checked("so_far", so_far[name]) for name in added}
    # The start stays the reference, also where the new bounds leave it out.
    result.start = task.start and result.space.checked("start", task.start | so_far)
    return result, so_far


def warn_of_dropped_limits(old: Task, changes: dict[str, Any]) -> None:
    """Warn if a change names some limits but not others. An empty dict plainly drops all."""
    for argument in "max_step", "constraints":
        dropped = old.arguments()[argument].keys() - changes.get(argument, {}).keys()
        if dropped and changes.get(argument):
            warnings.warn(
                f"{argument} replaces the run's as a whole, so {checks.listed(sorted(dropped))} "
                "now has no such limit. If it should, resume again, and list it too.",
                stacklevel=3,
            )


def warn_of_misspelt_formulas(old: Task, new: Task) -> None:
    """Warn of a new formula that nothing uses, if its name is nearly that of one in use."""
    used = new.formulas.sources([new.objective, *new.limits])
    for name in set(new.formulas) - set(old.formulas) - set(used):
        if meant := checks.nearest(name, [each for each in used if each in old.formulas]):
            warnings.warn(
                f"Nothing uses the new formula {name!r}, and {meant!r} stays as it was. To replace "
                "that, resume again with its name.",
                stacklevel=3,
            )


def carried_over(
    readings: Sequence[Reading], old: Task, new: Task, so_far: Setting
) -> list[Reading]:
    """Return readings as a changed task has them. A pair that was begun is given up."""
    newly_read = set(new.readings + new.variances) - set(old.readings + old.variances)
    result = []
    for reading in readings:
        values = _with_notes_as_readings(new, reading.values, newly_read)
        pair = reading.pair and reading.pair._replace(awaited=[])
        whole = reading.setting | so_far
        setting = {name: whole[name] for name in new.space.variables}
        result.append(reading._replace(setting=setting, values=values, pair=pair))
    return result


def _with_notes_as_readings(task: Task, values: dict[str, Any], names: set[str]) -> dict[str, Any]:
    """Let entries that were only logged serve as readings. Any that cannot get another name."""
    result = dict(values)
    for name in values.keys() & names:
        note = values[name]
        least = 0 if name in task.variances else -math.inf
        if isinstance(note, int | float) and note >= least:
            continue
        del result[name]
        if note is not None:
            result[f"{name} (read)"] = note
    return result


def recomputed(task: Task, readings: list[Reading], stored: Any) -> tuple[list[Reading], Any]:
    """Give readings the values of Python functions: as a journal stored them, or anew.

    Returns:
        The readings, and what to store if any value has changed.
    """
    if stored:
        # Rows count from the last, since a damaged line may have been removed before them.
        rows = [*(each.computed for each in readings), *stored][-len(readings) :]
        return [each._replace(computed=row) for each, row in zip(readings, rows, strict=True)], None
    can_compute = any(name not in task.formulas.absent for name in task.formulas.functions)
    if not can_compute:
        return readings, None
    result = [reading.with_computed(task) for reading in readings]
    if result == readings:
        return result, None
    return result, [each.computed for each in result]
