"""Warnings about readings that do not follow what was asked: in their knobs, or their order."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from kids_bo import checks
from kids_bo.tuning.deciding.doubts import STREAK
from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.model.places import SAME
from kids_bo.tuning.model.shots import strays
from kids_bo.tuning.model.told import Told
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.axes import STEP
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.task import Task

SORTED = (
    "The rows look sorted by result, so their order says nothing about time, and no drift was "
    "removed from them. Give their times, or put them back in the order of reading."
)

# A setting that is told within this distance of the one asked for has hit it.
HIT = 2 * SAME
# Misses are steady if they vary by this share of their mean,
STEADY = 0.1
# and small if they vary by this share of what the suggestions did.
SMALL = 0.3

# Gives the suggestion that followed a number of readings.
Asked = Callable[[int], Setting | None]


def about_the_order(
    situation: Situation, readings: Sequence[Reading], asked: Asked
) -> Iterator[str]:
    """Exact readings of a steady climb are in order too, but they came as they were asked for."""
    rows = range(situation.evidence.sorted_rows)[-STREAK:]
    followed = (not readings[row].earlier and asked(row) == readings[row].setting for row in rows)
    if rows and not any(followed):
        yield SORTED


def about_the_knobs(
    situation: Situation, readings: Sequence[Reading], asked: Asked
) -> Iterator[str]:
    if len(readings) <= STREAK:
        return
    task = situation.task
    names = np.array(task.space.columns)
    told = Told.of(task, readings)
    stray = (abs(strays(task.space, told)[-STREAK:]) > STEP / 2).mean(axis=0) >= 0.5
    stray |= _stuck_knobs(told)
    if stray.any():
        yield (
            f"The readback of {_listed(names[stray])} does not follow the "
            "setpoint. Look for a supply that is stuck or at its limit."
        )
    if not _is_going_back(situation) and (missing := _missing_knobs(task, readings, asked)).any():
        yield (
            f"The settings told keep missing the ones asked for, in "
            f"{_listed(names[missing])}. Tell the setpoint as the setting, and what "
            "the knob reached as readback=."
        )


def _listed(names: np.ndarray) -> str:
    return checks.listed(dict.fromkeys(names.tolist()))


def _is_going_back(situation: Situation) -> bool:
    """On the way to the reference, the latest settings are not meant to follow suggestions."""
    offsets = situation.evidence.X[-STREAK:] - situation.reference.numpy()
    return bool((np.diff(np.linalg.norm(offsets, axis=1)) < 0).all())


def _stuck_knobs(told: Told) -> np.ndarray:
    """Mark the knobs whose readback has stood still since their setpoint was a step away."""
    setpoints, readbacks = told.setpoints[::-1], told.readbacks[::-1]
    asked, moved = (np.fmax.accumulate(abs(each - each[0])) for each in (setpoints, readbacks))
    return ((asked > STEP) & (moved < STEP / 5) & ~np.isnan(readbacks)).any(axis=0)


def _missing_knobs(task: Task, readings: Sequence[Reading], asked: Asked) -> np.ndarray:
    """Mark the knobs that missed every late suggestion, in a run that was following them."""
    missing, wanted, told = np.ones(len(task.space.columns), bool), [], []
    for count in reversed(range(len(readings))[-STREAK:]):
        suggestion = None if readings[count].earlier else asked(count)
        if suggestion is None:
            return np.zeros_like(missing)
        wanted_point, told_point = task.space.points([suggestion, readings[count].setting]).numpy()
        wanted.append(wanted_point)
        told.append(told_point)
        missing &= abs(told_point - wanted_point) > HIT
        if not missing.any():  # Earlier suggestions may be dear to work out again.
            return missing
    return missing & _was_following(np.array(wanted), np.array(told), missing)


def _was_following(wanted: np.ndarray, told: np.ndarray, missing: np.ndarray) -> bool:
    """A run was if other knobs hit, or if the misses are small or steady. A scan is neither."""
    misses = told - wanted
    has_moved = np.ptp(wanted, axis=0) > STEP / 4
    always_hit = (abs(misses) <= HIT).all(axis=0)
    is_steady = misses.std(axis=0) < STEADY * abs(misses.mean(axis=0))
    is_small = misses.std(axis=0) < SMALL * wanted.std(axis=0)
    return bool((has_moved & always_hit).any() or (is_steady | is_small)[missing].all())
