"""Readings that the others contradict: single outliers, and jumps of the readings' zero.

Either anomaly adds an unknown constant to some of the rows: to one, or to all from one on.

| Symbol | Shape | Meaning |
|---|---|---|
| `y` | `n` | The readings, in standard units |
| `P` | `n x n` | Their precision under the model |
| `s` | `n` | 1 in the rows that an anomaly shifts, and 0 in the others |
| misfit | | `y P y` |
| weight | | `s P s` |

Fitting the constant explains `(s P y)² / weight` of the misfit, and leaves the precision
`P - P s sᵀ P / weight`.
"""

from typing import NamedTuple

import torch
from scipy.special import stdtrit
from torch import Tensor

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.data.series import Series

# The chance that a reading which the model describes is taken for one.
FALSE_OUTLIER, FALSE_JUMP = 1e-9, 1e-6
# In standard units. Beyond it a reading is plainly wild, and would only cost us digits.
LARGEST_TARGET = 1e4
# Keeps a row whose constant is already fitted from being found again.
SPENT = 1e-8
# The share of a misfit that rounding may leave, however exactly it is explained.
ROUNDING = 1e-12
# If more than this share of the rows seem wrong, it is the model that is wrong, and all are kept.
MOST_ANOMALIES = 1 / 4
# A peak is confirmed by a repeat within this distance, in the unit box,
SAME_PLACE = 0.01
# whose reading agrees to this share of the peak's height.
SAME_HEIGHT = 0.2
# In standard units. A lower peak would not be taken for an anomaly anyway.
LEAST_PEAK = 3


class Anomaly(NamedTuple):
    row: int
    is_jump: bool
    explained: float  # Of the misfit.


def screened(model: DriftBelief, false_outlier: float = FALSE_OUTLIER, least: float = 0) -> Series:
    """Return the series without outliers, and with a new stretch after each jump.

    We take the anomaly that explains most, test it against the misfit that remains, and repeat.
    If nothing is found, the result is `model.series` itself.

    Args:
        least: The physical size below which nothing is an anomaly, however exact the other rows.
    """
    series = model.series
    if len(series.by_instrument()) > 1:
        return _screened_apart(model, false_outlier, least)
    screen = _Screen(model, least)
    # Each stretch spends a row on its level, and the anomaly under test spends one more.
    freedom = int((series.stretch.diff() == 0).sum()) - 1
    tests = min(int(MOST_ANOMALIES * len(series.y)) + 1, freedom)
    for found in range(tests):
        anomaly = screen.likeliest()
        chance = FALSE_JUMP if anomaly.is_jump else false_outlier
        if not screen.is_real(anomaly, freedom - found, chance):
            return series._replace(stretch=screen.stretch).select(screen.kept) if found else series
        screen.accept(anomaly)
    return series


def _screened_apart(model: DriftBelief, false_outlier: float, least: float) -> Series:
    """Screen each instrument alone, lest the many readings of a monitor outvote the few of a wire.

    Their zeros need not jump together, so no jump is taken up.
    """
    series = model.series
    beliefs = (DriftBelief(part, model.fit) for part in series.by_instrument())
    sources = [screened(belief, false_outlier, least).source for belief in beliefs]
    kept = torch.isin(series.source, torch.cat(sources))
    return series if kept.all() else series.select(kept)


class _Screen:
    """The readings and their precision, once the anomalies found so far are allowed for."""

    def __init__(self, model: DriftBelief, least: float) -> None:
        series = model.series
        self._y, self._precision = (
            model.targets.clamp(-LARGEST_TARGET, LARGEST_TARGET),
            model.update.precision,
        )
        self._rows = rows = torch.arange(len(self._y))
        self._least = max(2 * _confirmed_peak(series.X, self._y), least / model.fit.scale)
        self.kept, self.stretch = torch.ones_like(rows, dtype=torch.bool), series.stretch
        # A jump needs two readings on each side, and some time in which to happen.
        time = series.times
        self._may_jump = (rows > 1) & (rows < len(rows) - 1) & (time.diff(prepend=time[:1]) > 0)
        self._jump_weights = _corner_sums(self._precision)

    def likeliest(self) -> Anomaly:
        pull = self._precision @ self._y
        by_outlier = pull.square() / (self._precision.diagonal() + SPENT)
        by_jump = _sums_onward(pull).square() / (self._jump_weights + SPENT) * self._may_jump
        explained, index = torch.cat([by_outlier, by_jump]).max(dim=0)
        is_jump, row = divmod(int(index), len(pull))
        return Anomaly(row, bool(is_jump), float(explained))

    def is_real(self, anomaly: Anomaly, freedom: int, chance: float) -> bool:
        """Make Student's test, and ask that the constant be twice the size of any true peak."""
        misfit = float(self._y @ self._precision @ self._y)
        remaining = max(misfit - anomaly.explained, ROUNDING * anomaly.explained)
        # Other outliers inflate what remains, so it counts only up to its expected size.
        variance = min(remaining / freedom, 1)
        by_chance = variance * stdtrit(freedom, chance) ** 2
        weights = self._jump_weights if anomaly.is_jump else self._precision.diagonal()
        by_the_least = float(weights[anomaly.row]) * self._least**2
        return anomaly.explained > max(by_chance, by_the_least)

    def accept(self, anomaly: Anomaly) -> None:
        """Fit its constant. A jump then begins a new stretch, and an outlier is dropped."""
        shifted = self._rows >= anomaly.row if anomaly.is_jump else self._rows == anomaly.row
        column = self._precision @ shifted.double()
        weight = column[shifted].sum()
        self._precision = self._precision.addr(column, column / -weight)
        self._jump_weights = self._jump_weights - _sums_onward(column).square() / weight
        if anomaly.is_jump:
            self._y = self._y - shifted * (column @ self._y / weight)
            self.stretch = self.stretch + shifted
            return
        # Of two readings with a zero of their own, either may be the wrong one.
        fellows = self.kept & (self.stretch == self.stretch[anomaly.row])
        wrong = fellows if fellows.sum() == 2 else shifted
        self._y, self.kept = self._y * ~wrong, self.kept & ~wrong


def _corner_sums(precision: Tensor) -> Tensor:
    """Return `s P s` for a jump at each row, which is the sum of `P[row:, row:]`."""
    return _sums_onward(2 * precision.triu().sum(dim=-1) - precision.diagonal())


def _sums_onward(values: Tensor) -> Tensor:
    return values.flip(0).cumsum(0).flip(0)


def _confirmed_peak(X: Tensor, y: Tensor) -> float:
    """Return the height of a narrow peak or dip that was read, left and read again.

    Such a peak is real, and until the model has taken it in, nothing of its size is an anomaly.
    """
    if len(y) < 4:
        return 0.0
    # Each four rows in turn: one before, the peak, one elsewhere, and the peak again.
    before, first, between, second = y.unfold(0, 4, 1).T
    height = torch.stack([first - before, first - between, first]).abs().amin(dim=0)
    same_place = (X[3:] - X[1:-2]).abs().amax(dim=-1) < SAME_PLACE
    same_height = (first - second).abs() < SAME_HEIGHT * height
    return max(height[same_place & same_height & (height > LEAST_PEAK)].tolist(), default=0.0)
