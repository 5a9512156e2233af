"""Finds the stretches in which readings have changed abruptly to a new level, and stay there.

The notation is that of `silence`, which decides whether the machine is to blame for them.
"""

from statistics import median  # On a handful of numbers it is ten times as fast as NumPy's.

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import median_abs_deviation

from kids_bo.tuning.model.places import same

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
# A slow approach counts only if it then lies within this share of the band, for twice as long.
SLOW_BAND = 1 / 4
# Readings have been falling steadily if their ranks correlate with time below this.
SLIDING = -0.7
# Only the start of a stretch is searched for repeats, since later ones differ by the drift too.
SEARCHED = 40


def flat_starts(y: np.ndarray, least_fall: float) -> np.ndarray:
    """Return, quickly, the rows at which a stretch could begin, and some others."""
    ahead = sliding_window_view(y, SHORTEST)
    behind = sliding_window_view(np.r_[np.full(BEFORE, y[0]), y], BEFORE)[: len(ahead)]
    heights = behind - ahead[:, :1]
    band, spread = BAND * abs(heights).max(axis=1), np.ptp(ahead, axis=1)
    is_extreme = (heights.min(axis=1) > -2 * band) | (heights.max(axis=1) < 0)
    is_abrupt = abs(heights[:, -2:]).max(axis=1) >= ABRUPT * least_fall
    is_flat = (spread <= 2 * band) & (band > 0)
    return np.flatnonzero(is_flat & ((is_extreme & is_abrupt) | (spread == 0)))


def may_start(y: np.ndarray, starts: np.ndarray, least_rise: float) -> np.ndarray:
    """Mark the starts that meet what `flat_stretch` needs at least, if all before them are live.

    It rules out most of a long run's starts at once. A test holds that it changes no verdict.
    """
    windows = y[(starts[:, None] + np.arange(-BEFORE, 2 * SHORTEST)).clip(0, len(y) - 1)]
    heights = windows - np.median(windows[:, BEFORE : BEFORE + SHORTEST], axis=1, keepdims=True)
    before, after = np.sort(heights[:, :BEFORE]), abs(heights[:, BEFORE:])
    fall, rise, spread = before[:, -2], -before[:, -1], after[:, :SHORTEST].max(axis=1)
    is_abrupt = (heights[:, BEFORE - 2 : BEFORE].max(axis=1) > ABRUPT * fall) & (spread <= fall / 2)
    is_very_flat = after.max(axis=1) <= SLOW_BAND * BAND * fall
    falls = (before[:, 0] > -BAND * fall) & (is_abrupt | is_very_flat)
    rises = rise >= np.maximum(least_rise, 2 * spread)
    return falls | rises | (spread == 0) | (starts < BEFORE)


def flat_stretch(before: np.ndarray, X: np.ndarray, after: np.ndarray) -> tuple[int, float]:
    """Return for how many readings `after` stays at a new level, and its fall from `before`.

    `X` holds the points of `after`.
    """
    level = _level(after)
    heights = np.sort(before) - level
    fall = heights[-2]  # One wild reading sets no standard.
    if fall > 0 and heights[0] > -BAND * fall:
        if before[-2:].max() - level > ABRUPT * fall and not _slides(before):
            return _flat_length(X, after, fall), fall
        # A drift gets there by degrees too, but does not lie so flat for so long.
        length = _leading(abs(after - level) <= SLOW_BAND * BAND * fall)
        return (length if length >= 2 * SHORTEST else 0), fall
    # Good tuning makes readings rise and level off too, but not in such a leap.
    rise = -heights[-1]
    if rise > before.max() - median(before.tolist()):
        return _flat_length(X, after, rise), -rise
    # A monitor that is frozen repeats itself exactly, which a live one with noise never does.
    length = _leading(after == level)
    is_frozen = np.diff(before).all() and (X[:length] != X[0]).any()
    return (length if is_frozen else 0), 0.0


def noise_of_repeats(X: np.ndarray, y: np.ndarray) -> float | None:
    """Return the standard deviation of the noise, if enough settings were read again."""
    twins = np.tril(same(X[:SEARCHED], X[:SEARCHED]), -1)
    repeats = np.flatnonzero(twins.any(axis=1))
    if len(repeats) < SHORTEST:
        return None
    return float(np.sqrt(np.square(y[repeats] - y[twins[repeats].argmax(axis=1)]).mean() / 2))


def _level(y: np.ndarray) -> float:
    return median(y[:SHORTEST].tolist())


def _flat_length(X: np.ndarray, y: np.ndarray, fall: float) -> int:
    """Return for how many readings `y` stays level, compared with a fall or with its own noise."""
    level, band = _level(y), BAND * fall
    low = y[: _leading(abs(y - level) <= fall / 2)][:SEARCHED]
    if len(low) >= 2 * SHORTEST and _is_white(low) and low.std() <= fall / LOUDEST:
        level, noise = np.median(low), noise_of_repeats(X[: len(low)], low)
        noise = median_abs_deviation(low, scale="normal") if noise is None else noise
        band = np.clip(NOISY_BAND * noise, band, fall / 2)
    return _leading(abs(y - level) <= band)


def _is_white(y: np.ndarray) -> bool:
    """Noise changes between readings by twice its variance, and a drift by far less."""
    return bool(np.square(np.diff(y)).mean() >= y.var())


def _slides(y: np.ndarray) -> bool:
    """Return whether readings have been falling steadily, by Spearman's rank correlation."""
    if len(y) < BEFORE:
        return False
    shifts = y.argsort().argsort() - np.arange(BEFORE)
    return bool(1 - 6 * (shifts @ shifts) / (BEFORE**3 - BEFORE) < SLIDING)


def _leading(marks: np.ndarray) -> int:
    return len(marks) if marks.all() else int(marks.argmin())
