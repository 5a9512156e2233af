"""Stretches in which a reading did not respond to the settings, as when the beam is lost.

A drift model takes such a stretch for a jump of the zero, after which all settings are equally
good. So it is found from the readings alone. They change abruptly to a level that they had not
passed before, and stay there. Either the settings are to blame or the machine is, and a reading at
a setting that was good before decides.

| Symbol | Shape | Meaning |
|---|---|---|
| `y` | `n` | One quantity, with the sign that makes a machine that is off read low |
| `X` | `n x d` | Their points |
| `rows` | | The rows of one flat stretch |
| `live` | | The rows before it that are not silent |
| `fall` | | How far the stretch lies below those. It is negative for a rise, and 0 if frozen. |
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist, squareform

from kids_bo.tuning.model import flats
from kids_bo.tuning.model.flats import BAND, BEFORE, LOUDEST, SEARCHED, SHORTEST
from kids_bo.tuning.model.places import SAME, same

# A rise is at least so many times the usual change from one reading to the next.
LEAST_RISE = 3
# A reading that differs from a stretch by so many times its fall is wild, and proves nothing.
WILD_FALLS = 5
# A leap is so many times as steep as most changes before it.
LEAP = 3
# Of a steered reading's range, a fall that is only its settling.
SLIGHT = 0.03
# This share of its changes is taken to be noise alone.
CALMEST = 1 / 3
# Noise alone spreads some dozen readings over about half as many standard deviations.
RESPONSE = 8
# Without repeats, a stretch responds if it varies by this share of what the readings before did.
LIVELY = 0.7
# At most so many rows of a stretch are compared, with so many live ones.
COMPARED, COMPARED_LIVE = 500, 1000
# A setting lies amid others if it is within so many times their usual spacing of one.
AMID = 1.5
# A stretch is contradicted if over this share of it lies amid settings that read otherwise.
SHARE_AMID = 1 / 3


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
    """Go through the flat stretches in order of time, since each is compared with live readings."""
    proven, suspected, unchecked = np.zeros((3, len(y)), bool)
    opening, was_silent = _opening(X, y)
    proven[opening], unchecked[opening] = was_silent, not was_silent
    least_fall, least_rise = _least_changes(y, least_fall, steered)
    starts = flats.flat_starts(y, least_fall if steered else 0)
    may_start = flats.may_start(y, starts, least_rise)
    last_end = opening.stop if was_silent else 0
    last_silent = last_end - 1 if was_silent else -BEFORE - 1
    for start, is_likely in zip(starts.tolist(), may_start.tolist(), strict=True):
        follows_silence = start - BEFORE <= last_silent
        if start < last_end or not (is_likely or follows_silence):
            continue
        live = np.flatnonzero(~proven[:start])
        if len(live) < 2:
            continue
        length, fall = flats.flat_stretch(y[live[-BEFORE:]], X[start:], y[start:])
        if length < SHORTEST or 0 < fall < least_fall or 0 < -fall < least_rise:
            continue
        rows = np.arange(start, start + length)
        if _falls_further(y, rows, fall) or _responds(X[rows], y[rows], y[live[-2 * BEFORE :]]):
            continue
        last_end = start + length
        is_silent = _is_contradicted(X, y, rows, live, fall, steered)
        if is_silent:
            proven[rows], last_silent = True, last_end - 1
        elif is_silent is None and last_end == len(y):
            suspected[rows] = _is_suspect(X, y, rows, needs_a_leap=steered and fall != 0)
    return Silence(proven, suspected, unchecked)


def _least_changes(y: np.ndarray, least_fall: float, steered: bool) -> tuple[float, float]:
    """Return the least fall and the least rise that may begin a silence."""
    changes = abs(np.diff(y))
    if steered:
        least_fall = max(least_fall, SLIGHT * np.ptp(y), LOUDEST * np.quantile(changes, CALMEST))
    return least_fall, max(least_fall, LEAST_RISE * np.median(changes))


def _is_suspect(X: np.ndarray, y: np.ndarray, rows: np.ndarray, needs_a_leap: bool) -> bool:
    """Repeats of one setting are meant to be flat, so a stretch is suspect only if it moved."""
    if same(X[rows[:1]], X[rows]).all():
        return False
    return not needs_a_leap or _is_leap(X[: rows[0] + 1], y[: rows[0] + 1])


def _falls_further(y: np.ndarray, rows: np.ndarray, fall: float) -> bool:
    """Return whether the next reading goes far beyond a stretch, which a dead one could not."""
    following = y[rows[-1] + 1 :][:1]
    return bool(fall and ((np.median(y[rows]) - following) / fall > 1 / 2).any())


def _responds(X: np.ndarray, y: np.ndarray, before: np.ndarray) -> bool:
    """Return whether a stretch varies by more than noise, as it does if only the zero jumped."""
    usual_change = np.quantile(abs(np.diff(before)), 0.5, method="lower")
    if np.ptp(y) <= usual_change / 3:
        return False
    if (noise := flats.noise_of_repeats(X, y)) is None:
        # Tuning that goes on after a jump settles down, so its later readings prove nothing.
        return len(before) >= BEFORE and y[: 2 * BEFORE].std() > LIVELY * before.std()
    return bool(np.ptp(y) > RESPONSE * noise)


def _is_leap(X: np.ndarray, y: np.ndarray) -> bool:
    """Return whether the last reading changed far more than any move of its size had done."""
    slopes = abs(np.diff(y)) / (np.linalg.norm(np.diff(X, axis=0), axis=1) + SAME)
    return bool(slopes[-1] > LEAP * np.quantile(slopes[:-1][-2 * BEFORE :], 0.75))


def _is_contradicted(
    X: np.ndarray, y: np.ndarray, rows: np.ndarray, live: np.ndarray, fall: float, steered: bool
) -> bool | None:
    """Return whether the settings of a stretch read otherwise elsewhere, or `None` if unknown."""
    own, live = rows[:: 1 + len(rows) // COMPARED], live[-COMPARED_LIVE:]
    differences = abs(y[live] - y[own, None])
    differs = (differences > abs(fall) / 2) & ((differences < WILD_FALLS * fall) | (fall <= 0))
    twins = same(X[own], X[live])
    # A setting that goes bad while it is held may be a bad setting. It counts on a return.
    is_held = np.logical_and.accumulate(same(X[own], X[live[-1:]])[:, 0])
    if (twins & differs)[~is_held].any():
        return True
    following = slice(rows[-1] + 1, rows[-1] + SHORTEST)
    has_recovered = abs(y[following] - y[own, None]) > abs(fall) / 2
    if (same(X[own], X[following]) & has_recovered).any():
        return True
    is_long_fall = fall > 0 and min(len(rows), len(live)) >= BEFORE
    if is_long_fall and not steered and _differs_from_neighbours(X[own], X[live], differs):
        return True
    is_borne_out = twins[:, y[live].argmax()].any() or twins.sum() >= SHORTEST
    return False if is_borne_out else None


def _differs_from_neighbours(own: np.ndarray, live: np.ndarray, differs: np.ndarray) -> bool:
    """Somebody else's log has no repeats, but much of a stretch may lie amid other readings.

    Args:
        own, live: The `a x d` points of the stretch, and `b x d` from before it.
        differs: Marks the `a x b` pairs whose readings differ.
    """
    distances = cdist(own, live)
    nearest_differs = differs[np.arange(len(own)), distances.argmin(axis=1)]
    if nearest_differs.mean() <= SHARE_AMID:
        return False  # This spares a long run the spacing, which is slow to find.
    spacing = np.median(np.partition(squareform(pdist(live)), 1, axis=1)[:, 1])
    is_amid = distances.min(axis=1) <= AMID * spacing
    return bool((is_amid & nearest_differs).mean() > SHARE_AMID)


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
