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
    """Mark the knobs that missed every late suggestion, in a run that was following them.

    A run was if other knobs hit, or if the misses are small or steady. A scan by hand is neither.
    """
    missing, wanted, told = np.ones(len(task.space.columns), bool), [], []
    for count in range(len(readings) - 1, len(readings) - 1 - STREAK, -1):
        if readings[count].earlier or (suggestion := asked(count)) is None:
            return ~np.ones_like(missing)
        points = task.space.points([suggestion, readings[count].setting]).numpy()
        wanted.append(points[0])
        told.append(points[1])
        missing &= abs(points[1] - points[0]) > 2 * SAME
        if not missing.any():
            return missing
    misses = np.array(told) - np.array(wanted)
    others_hit = ((abs(misses) <= 2 * SAME).all(axis=0) & (np.ptp(wanted, axis=0) > STEP / 4)).any()
    steady = misses.std(axis=0) < 0.1 * abs(misses.mean(axis=0))
    follows = misses.std(axis=0) < 0.3 * np.std(wanted, axis=0)
    return missing & (others_hit | (steady | follows)[missing].all())
