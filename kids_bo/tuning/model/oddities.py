"""Numbers that are not what they seem: penalties, dropouts, and rows in the order of their result.

Notation: `y` holds `n` readings of one quantity, NaN where there is none, and `X` their points.
"""

import bisect

import numpy as np

from kids_bo.tuning.model.places import neighbours, same
from kids_bo.tuning.task.axes import STEP

NEIGHBOURS = 5
# Neighbours that are farther off than this may well read otherwise.
NEIGHBOURHOOD = 3 * STEP
# A penalty lies this many times farther from the real readings than they do from each other.
PENALTY_GAP = 3
# By chance, so many rows are in order once in 20,000 tables.
SORTED_ROWS = 8
# A longer table counts as sorted if this share of it is, as after sorting by a rounded result.
IN_ORDER = 0.65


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
    lowest = read[y[read] <= y[read].min() + room / 10][-200:]
    nearest = read[neighbours(X[lowest], X[read], 1 + NEIGHBOURS)[:, 1:]]
    usual = np.median(y[nearest], axis=1)
    scatter = np.median(abs(y[nearest] - usual[:, None]), axis=1)
    lack = usual - y[lowest]
    distance = np.median(abs(X[nearest] - X[lowest, None]).max(axis=-1), axis=1)
    stands_out = (lack > 6 * scatter + room / 4) & (distance <= NEIGHBOURHOOD)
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
    changes = np.diff(y)
    length = 1 + max(np.r_[ordered, False].argmin() for ordered in (changes >= 0, changes <= 0))
    # A strong drift can order a short stretch too, so more rows are needed if others follow.
    if length < min(len(y), 2 * SORTED_ROWS):
        length = 0
    nearly = max(_nearly_rising(y), _nearly_rising(-y))
    if nearly > length and _follows_from_settings(X[:nearly], y[:nearly]):
        length = nearly
    if len(np.unique(y[:length])) < SORTED_ROWS:
        return 0
    moves = np.diff(X[:length], axis=0)
    turns_back = (moves[1:] * moves[:-1]).sum(axis=1) < 0
    return int(rows[length - 1]) + 1 if turns_back.mean() > 0.4 else 0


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
    X, y = X[:: 1 + len(y) // 200], y[:: 1 + len(y) // 200]
    ranks, nearest = y.argsort().argsort(), neighbours(X, X, 2)[:, 1]
    leap, spacing = (
        np.median(np.linalg.norm(each, axis=1)) for each in (np.diff(X, axis=0), X - X[nearest])
    )
    return bool(np.corrcoef(ranks, ranks[nearest])[0, 1] > 0.5 and leap > 2 * spacing)
