"""Failures that are down to one of several instruments, and not to the setting or the beam."""

from collections.abc import Iterator

import numpy as np

from kids_bo.tuning.model.places import same
from kids_bo.tuning.model.shots import Shots

# So many failures of an instrument in a row raise the question.
STREAK = 2


def breakdowns(shots: Shots) -> np.ndarray:
    """Mark each streak of failures at one of whose settings another instrument has succeeded."""
    marks, worked = np.zeros_like(shots.failed), ~(shots.failed | shots.discarded)
    for rows in streaks(shots):
        by_others = worked & (shots.instrument != shots.instrument[rows[0]])
        by_others[: rows[0]] = False
        marks[rows] = same(shots.X[rows], shots.X[by_others]).any()
    return marks


def streaks(shots: Shots) -> Iterator[np.ndarray]:
    """Give the rows of each run of failures among one instrument's shots."""
    for own in rows_by_instrument(shots).values():
        for rows in np.split(own, np.flatnonzero(np.diff(shots.failed[own])) + 1):
            if len(rows) >= STREAK and shots.failed[rows[0]]:
                yield rows


def rows_by_instrument(shots: Shots) -> dict[int, np.ndarray]:
    return {int(each): np.flatnonzero(shots.instrument == each) for each in set(shots.instrument)}
