"""Numbers that are not what they seem: penalties, dropouts, and rows in the order of their result.

Notation: `y` holds `n` readings of one quantity, NaN where there is none, and `X` their points.
"""

import bisect

import numpy as np

from kids_bo.tuning.model.places import neighbours, same
from kids_bo.tuning.task.axes import STEP

# A reading is compared with so many neighbours. Those farther off may well read otherwise.
NEIGHBOURS, NEIGHBOURHOOD = 5, 3 * STEP
# A penalty lies this many times farther from the real readings than they do from each other.
PENALTY_GAP = 3
# A dropout is sought among the latest so many readings within this share of the room of the lowest.
SOUGHT, NEAR_THE_LOWEST = 200, 0.1
# It lies below its neighbours by so many times their scatter, and this share of the room more.
DROPOUT_SCATTERS, DROPOUT_ROOM = 6, 0.25
# By chance, so many rows are in order once in 20,000 tables.
SORTED_ROWS = 8
# A longer table counts as sorted if this share of it is, as after sorting by a rounded result.
IN_ORDER = 0.65
# In a sorted table, at least this share of the moves turn back. Those of a climb seldom do.
TURNING = 0.4
# So many of its rows are enough to show that the ranks of neighbours correlate by this much.
COMPARED, ALIKE = 200, 0.5


def at_floor(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Mark the lowest readings, if different settings gave that very same number."""
    lowest = y == np.fmin.reduce(y)
    return lowest & (not same(X[lowest][:1], X[lowest]).all())


def penalties(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Mark a floor that lies so far below all else that it is a code for a bad run."""
    floor = at_floor(X, y)
    real = y[~floor & ~np.isnan(y)]
    if not floor.any() or len(np.unique(real)) < 2:
        return np.zeros_like(floor)
    return floor & (real.min() - y[floor][0] > PENALTY_GAP * np.ptp(real))


def dropouts(X: np.ndarray, y: np.ndarray, zero: np.ndarray, room: float) -> np.ndarray:
    """Mark the lowest readings of a loss where their neighbours are all at another level.

    Args:
        zero: Marks the readings that were exactly 0, which a live monitor seldom shows.
        room: The distance of the readings from their limit. A small part of it is no dropout.
    """
    result, read = np.zeros(len(y), bool), np.flatnonzero(~np.isnan(y))
    if len(read) <= NEIGHBOURS:
        return result
    lowest = read[y[read] <= y[read].min() + NEAR_THE_LOWEST * room][-SOUGHT:]
    nearest = read[neighbours(X[lowest], X[read], 1 + NEIGHBOURS)[:, 1:]]
    usual = np.median(y[nearest], axis=1)
    scatter = np.median(abs(y[nearest] - usual[:, None]), axis=1)
    lack = usual - y[lowest]
    distance = np.median(abs(X[nearest] - X[lowest, None]).max(axis=-1), axis=1)
    is_far_below = lack > DROPOUT_SCATTERS * scatter + DROPOUT_ROOM * room
    stands_out = is_far_below & (distance <= NEIGHBOURHOOD)
    # Where the neighbours agree exactly, the monitor has few values, and 0 is one of them.
    result[lowest] = (scatter > 0) & np.where(zero[lowest], lack > 0, stands_out)
    return result


def is_too_good_to_be_true(X: np.ndarray, y: np.ndarray) -> bool:
    """Return whether several settings gave the very same best number, far above all others."""
    top = at_floor(X, -y)
    others = np.unique(y[~top & ~np.isnan(y)])
    return bool(top.any() and len(others) > 2 and y[top][0] - others.max() > np.ptp(others) / 2)


def sorted_rows(X: np.ndarray, y: np.ndarray) -> int:
    """Return how many of the first rows are in the order of their result, and not of a walk."""
    rows = np.flatnonzero(~np.isnan(y))
    X, y = X[rows], y[rows]
    length = _exactly_ordered(y)
    nearly = max(_nearly_rising(y), _nearly_rising(-y))
    if nearly > length and _follows_from_settings(X[:nearly], y[:nearly]):
        length = nearly
    if len(np.unique(y[:length])) < SORTED_ROWS:
        return 0
    moves = np.diff(X[:length], axis=0)
    turns_back = (moves[1:] * moves[:-1]).sum(axis=1) < 0
    return int(rows[length - 1]) + 1 if turns_back.mean() > TURNING else 0


def _exactly_ordered(y: np.ndarray) -> int:
    """Return how many of the first readings never fall, or never rise."""
    changes = np.diff(y)
    length = 1 + max(np.r_[ordered, False].argmin() for ordered in (changes >= 0, changes <= 0))
    # A strong drift can order a short stretch too, so more rows are needed if others follow.
    return int(length) if length >= min(len(y), 2 * SORTED_ROWS) else 0


def _nearly_rising(y: np.ndarray) -> int:
    """Return how many of the first readings rise, once a few of them are taken out."""
    ends: list[float] = []  # The least last reading of a rising selection of each length.
    result = 0
    for count, value in enumerate(y.tolist(), 1):
        place = bisect.bisect_left(ends, value)
        ends[place : place + 1] = [value]
        if count >= 3 * SORTED_ROWS:
            if len(ends) < count / 2:
                break
            if place == len(ends) - 1 and len(ends) >= IN_ORDER * count:
                result = count
    return result


def _follows_from_settings(X: np.ndarray, y: np.ndarray) -> bool:
    """Return whether neighbours read alike, though the rows leap about. A drift does neither."""
    stride = 1 + len(y) // COMPARED
    X, y = X[::stride], y[::stride]
    ranks, nearest = y.argsort().argsort(), neighbours(X, X, 2)[:, 1]
    leap = np.median(np.linalg.norm(np.diff(X, axis=0), axis=1))
    spacing = np.median(np.linalg.norm(X - X[nearest], axis=1))
    return bool(np.corrcoef(ranks, ranks[nearest])[0, 1] > ALIKE and leap > 2 * spacing)
