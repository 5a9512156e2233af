"""Stretches in which a reading did not respond to the settings, as when the beam is lost.

A drift model takes such a stretch for a jump of the zero, after which all settings are equally
good. So it is found from the readings alone. They change abruptly to a level that they had not
passed before, and stay there. Either the settings are to blame or the machine is, and a reading at
a setting that was good before decides.

Notation: `y` holds `n` readings of one quantity, and `X` their `n x d` points. A machine that is
off most often reads low; the caller chooses the sign to make that so.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist
from scipy.stats import median_abs_deviation

from kids_bo.tuning.model.places import SAME, same

# A stretch is compared with this many readings before it.
BEFORE = 8
# Three flat readings are worth a check. A fourth, at a known setting, can make them a silence.
SHORTEST = 3
# A stretch stays within this share of its fall from the readings before.
BAND = 0.2
# A noisy one of some length may stray by so many standard deviations, up to half of the fall.
NOISY_BAND = 4
# The fall is at least so many times that noise.
LOUDEST = 6
# Of that fall, this share comes within the last two readings.
ABRUPT = 0.6
# A rise is at least so many times the usual change from one reading to the next.
LEAST_RISE = 3
# A reading that differs from a stretch by so many times its fall is wild, and proves nothing.
WILD = 5
# A leap is so many times as steep as most changes before it.
LEAP = 3
# Of a steered reading's range, a fall that is only its settling.
SLIGHT = 0.03
# This share of its changes is taken to be noise alone.
CALMEST = 1 / 3
# Noise alone spreads some dozen readings over about half as many standard deviations.
RESPONSE = 8
# Only the start of a stretch is searched for repeats, since later ones differ by the drift too.
SEARCHED = 40


class Silence(NamedTuple):
    """Each field marks `n` readings."""

    proven: np.ndarray  # The machine did not respond.
    suspected: np.ndarray  # The latest readings look that way, and have not been checked.
    unchecked_opening: np.ndarray  # The first readings do, since a leap has ended them.


def silence(
    X: np.ndarray, y: np.ndarray, least_fall: float = 0.0, steered: bool = False
) -> Silence:
    """Find the silent stretches. Readings that are NaN are passed over, and so are small falls.

    Args:
        steered: Whether tuning aims the readings at a target, so that they are meant to level off.
            Then only a leap makes a stretch suspect, and only a repeat proves it.
    """
    rows = np.flatnonzero(~np.isnan(y))
    marks = np.zeros((len(Silence._fields), len(y)), bool)
    if len(rows) > SHORTEST:
        # Differences of the wildest readings must not overflow when they are squared.
        marks[:, rows] = _scan(X[rows], y[rows].clip(-1e150, 1e150), least_fall, steered)
    return Silence._make(marks)


def _scan(X: np.ndarray, y: np.ndarray, least_fall: float, steered: bool) -> Silence:
    proven, suspected, unchecked = np.zeros((3, len(y)), bool)
    opening, was_silent = _opening(X, y)
    proven[opening], unchecked[opening] = was_silent, not was_silent
    resume = opening.stop if was_silent else 0
    if steered:
        noise = np.quantile(abs(np.diff(y)), CALMEST)
        least_fall = max(least_fall, SLIGHT * np.ptp(y), LOUDEST * noise)
    least_rise = max(least_fall, LEAST_RISE * np.median(abs(np.diff(y))))
    starts = _flat_starts(y, steered * least_fall)
    for start, is_likely in zip(starts, _are_likely(y, starts, least_rise), strict=True):
        if not is_likely and not proven[start - BEFORE : start].any():
            continue
        live = np.flatnonzero(~proven[:start])
        if start < resume or len(live) < 2:
            continue
        length, fall = _stretch(y[live[-BEFORE:]], X[start:], y[start:])
        rows = np.arange(start, start + length)
        is_slight = 0 < fall < least_fall or 0 < -fall < least_rise
        if length < SHORTEST or is_slight or _falls_further(y, rows, fall):
            continue
        if _responds(X[rows], y[rows], y[live[-2 * BEFORE :]]):
            continue
        resume = start + length
        verdict = _is_contradicted(X, y, rows, live, fall, steered)
        proven[rows] = bool(verdict)
        # Repeats of one setting are meant to be flat.
        moved = not same(X[rows[:1]], X[rows]).all()
        is_odd = not (steered and fall) or _is_leap(X[: start + 1], y[: start + 1])
        suspected[rows] = verdict is None and moved and is_odd and resume == len(y)
    return Silence(proven, suspected, unchecked)


def _flat_starts(y: np.ndarray, least_fall: float) -> np.ndarray:
    """Return, quickly, the rows at which a stretch could begin, and some others."""
    ahead = sliding_window_view(y, SHORTEST)
    behind = sliding_window_view(np.r_[np.full(BEFORE, y[0]), y], BEFORE)[: len(ahead)]
    heights = behind - ahead[:, :1]
    band, spread = BAND * abs(heights).max(axis=1), np.ptp(ahead, axis=1)
    extreme = (heights.min(axis=1) > -2 * band) | (heights.max(axis=1) < 0)
    extreme &= abs(heights[:, -2:]).max(axis=1) >= ABRUPT * least_fall
    return np.flatnonzero((spread <= 2 * band) & (band > 0) & (extreme | (spread == 0)))


def _are_likely(y: np.ndarray, starts: np.ndarray, least_rise: float) -> np.ndarray:
    """Rule out most starts at once, for a long run's sake, if no reading before them is silent."""
    windows = y[(starts[:, None] + np.arange(-BEFORE, 2 * SHORTEST)).clip(0, len(y) - 1)]
    heights = windows - np.median(windows[:, BEFORE : BEFORE + SHORTEST], axis=1, keepdims=True)
    before, after = np.sort(heights[:, :BEFORE]), abs(heights[:, BEFORE:])
    fall, rise, spread = before[:, -2], -before[:, -1], after[:, :SHORTEST].max(axis=1)
    is_abrupt = (heights[:, BEFORE - 2 : BEFORE].max(axis=1) > ABRUPT * fall) & (spread <= fall / 2)
    falls = (before[:, 0] > -BAND * fall) & (is_abrupt | (after.max(axis=1) <= BAND * fall / 4))
    return falls | (rise >= np.maximum(least_rise, 2 * spread)) | (spread == 0) | (starts < BEFORE)


def _stretch(before: np.ndarray, X: np.ndarray, after: np.ndarray) -> tuple[int, float]:
    """Return for how many readings `after` stays at a new level, and how far that is from `before`.

    `X` holds the points of `after`. The fall is negative for a rise.
    """
    level = np.median(after[:SHORTEST])
    heights = np.sort(before) - level
    # One wild reading sets no standard.
    fall = heights[-2]
    if fall > 0 and heights[0] > -BAND * fall:
        if before[-2:].max() - level > ABRUPT * fall and not _slides(before):
            return _flat_length(X, after, fall), fall
        # A drift gets there by degrees too, but does not lie so flat for so long.
        length = _leading(abs(after - level) <= BAND * fall / 4)
        return length * (length >= 2 * SHORTEST), fall
    # Good tuning makes readings rise and level off too, but not in such a leap.
    if heights[-1] < -(before.max() - np.median(before)):
        return _flat_length(X, after, -heights[-1]), heights[-1]
    # A monitor that is frozen repeats itself exactly, which a live one with noise never does.
    length = _leading(after == level)
    return length * bool(np.diff(before).all() and (X[:length] != X[0]).any()), 0.0


def _flat_length(X: np.ndarray, y: np.ndarray, fall: float) -> int:
    """Return for how many readings `y` stays level, compared with a fall or with its own noise."""
    level, band = np.median(y[:SHORTEST]), BAND * fall
    low = y[: _leading(abs(y - level) <= fall / 2)][:SEARCHED]
    if len(low) >= 2 * SHORTEST and _is_white(low) and low.std() <= fall / LOUDEST:
        level, noise = np.median(low), _noise_of_repeats(X[: len(low)], low)
        noise = median_abs_deviation(low, scale="normal") if noise is None else noise
        band = np.clip(NOISY_BAND * noise, band, fall / 2)
    return _leading(abs(y - level) <= band)


def _is_white(y: np.ndarray) -> bool:
    """Noise changes between readings by twice its variance, and a drift by far less."""
    return bool(np.square(np.diff(y)).mean() >= y.var())


def _falls_further(y: np.ndarray, rows: np.ndarray, fall: float) -> bool:
    """Return whether the next reading goes far beyond a stretch, which a dead one could not."""
    following = y[rows[-1] + 1 :][:1]
    return bool(fall and ((np.median(y[rows]) - following) / fall > 1 / 2).any())


def _noise_of_repeats(X: np.ndarray, y: np.ndarray) -> float | None:
    """Return the standard deviation of the noise, if enough settings were read again."""
    twins = np.tril(same(X[:SEARCHED], X[:SEARCHED]), -1)
    repeats = np.flatnonzero(twins.any(axis=1))
    if len(repeats) < SHORTEST:
        return None
    return float(np.sqrt(np.square(y[repeats] - y[twins[repeats].argmax(axis=1)]).mean() / 2))


def _slides(y: np.ndarray) -> bool:
    """Return whether readings have been falling steadily."""
    ranks = y.argsort().argsort()
    return len(y) == BEFORE and np.corrcoef(ranks, np.arange(BEFORE))[0, 1] < -0.7


def _responds(X: np.ndarray, y: np.ndarray, before: np.ndarray) -> bool:
    """Return whether a stretch varies by more than noise, as it does if only the zero jumped."""
    if np.ptp(y) <= np.quantile(abs(np.diff(before)), 0.5, method="lower") / 3:
        return False
    if (noise := _noise_of_repeats(X, y)) is None:
        # Tuning that goes on after a jump settles down, so its later readings prove nothing.
        return len(before) >= BEFORE and y[: 2 * BEFORE].std() > 0.7 * before.std()
    return bool(np.ptp(y) > RESPONSE * noise)


def _is_leap(X: np.ndarray, y: np.ndarray) -> bool:
    """Return whether the last reading changed far more than any move of its size had done."""
    slopes = abs(np.diff(y)) / (np.linalg.norm(np.diff(X, axis=0), axis=1) + SAME)
    return bool(slopes[-1] > LEAP * np.quantile(slopes[:-1][-2 * BEFORE :], 0.75))


def _is_contradicted(
    X: np.ndarray, y: np.ndarray, rows: np.ndarray, live: np.ndarray, fall: float, steered: bool
) -> bool | None:
    """Return whether the settings of a stretch read otherwise elsewhere, or `None` if unknown."""
    own, live = rows[:: 1 + len(rows) // 500], live[-1000:]
    differences = abs(y[live] - y[own, None])
    differs = (differences > abs(fall) / 2) & ((differences < WILD * fall) | (fall <= 0))
    twins = same(X[own], X[live])
    # A setting that goes bad while it is held may be a bad setting. It counts on a return.
    held = np.logical_and.accumulate(same(X[own], X[live[-1:]])[:, 0])
    if (twins & differs)[~held].any():
        return True
    following = slice(rows[-1] + 1, rows[-1] + SHORTEST)
    if (same(X[own], X[following]) & (abs(y[following] - y[own, None]) > abs(fall) / 2)).any():
        return True
    # Somebody else's log has no repeats, but a long stretch may lie amid readings that differ.
    if fall > 0 and len(rows) >= BEFORE <= len(live) and not steered:
        distances = cdist(X[own], X[live])
        spacing = np.median(np.sort(cdist(X[live], X[live]), axis=1)[:, 1])
        amid = distances.min(axis=1) <= 1.5 * spacing
        nearest_differs = differs[np.arange(len(own)), distances.argmin(axis=1)]
        if (amid & nearest_differs).mean() > 1 / 3:
            return True
    return False if twins[:, y[live].argmax()].any() or twins.sum() >= SHORTEST else None


def _opening(X: np.ndarray, y: np.ndarray) -> tuple[slice, bool]:
    """Return the rows in which the machine may have been silent at first, and whether it was.

    Too little came before, so the proof must come later: a leap, and signal at one of their
    settings. There are no rows if one of their settings has since been read, and was no better.
    """
    unchecked = slice(0)
    for rows in (*_before_leaps(y, 0), *_before_leaps(y, 1)):
        top, later = y[rows].max(), slice(rows.stop, rows.stop + SEARCHED)
        is_signal = y[later] > top + (y[rows.stop] - top) / 4
        is_repeat = same(X[later], X[rows]).any(axis=1)
        if is_signal.sum() >= SHORTEST and (is_signal & is_repeat).any():
            return rows, True
        if is_signal.sum() >= SHORTEST and not is_repeat.any() and len(y) < later.stop:
            unchecked = rows
    return unchecked, False


def _before_leaps(y: np.ndarray, first: int) -> list[slice]:
    """Return the stretches from a first row on that are flat, compared with the next reading."""
    y = y[first:]
    highest, lowest = np.maximum.accumulate(y), np.minimum.accumulate(y)
    leaps = np.flatnonzero(BAND * (y[1:] - highest[:-1]) > (highest - lowest)[:-1]) + 1
    return [slice(first, first + int(end)) for end in leaps[leaps > SHORTEST]]


def _leading(marks: np.ndarray) -> int:
    return len(marks) if marks.all() else int(marks.argmin())
