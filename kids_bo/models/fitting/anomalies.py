"""Readings that the others contradict: single outliers, and jumps of the readings' zero.

Either anomaly adds an unknown constant to some of the `n` rows: to one, or to all from one on. Let
`s` mark those rows, `y` be the readings and `P` their precision. Fitting the constant explains
`(s P y)² / (s P s)` of the misfit `y P y`, and leaves the precision `P - P s sᵀ P / (s P s)`.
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
WILD = 1e4
# Keeps a row whose constant is already fitted from being found again.
SPENT = 1e-8
# A peak is confirmed by a repeat this near, in the unit box, and this close, as a share of its
# height, which must be this many standard units.
SAME_PLACE, SAME_HEIGHT, LEAST_PEAK = 0.01, 0.2, 3


class Anomaly(NamedTuple):
    row: int
    is_jump: bool
    explained: float  # Of the misfit.


def screened(model: DriftBelief, false_outlier: float = FALSE_OUTLIER, least: float = 0) -> Series:
    """Return the series without outliers, and with a new stretch after each jump.

    We take the anomaly that explains most, test it against the misfit that remains, and repeat. If
    a quarter of the rows seem wrong, it is the model that is wrong, and all are kept.

    Args:
        least: The physical size below which nothing is an anomaly, however exact the other rows.
    """
    if len(parts := model.series.by_instrument()) > 1:
        # Many readings of a monitor must not outvote the few of a wire. Nor need their zeros
        # jump together, so no jump is taken up.
        own = (screened(DriftBelief(part, model.fit), false_outlier, least) for part in parts)
        kept = torch.isin(model.series.source, torch.cat([part.source for part in own]))
        return model.series if kept.all() else model.series.select(kept)
    series, screen = model.series, _Screen(model, least)
    freedom = int((series.stretch.diff() == 0).sum()) - 1
    for found in range(min(len(series.y) // 4 + 1, freedom)):
        anomaly = screen.likeliest()
        chance = FALSE_JUMP if anomaly.is_jump else false_outlier
        if not screen.is_real(anomaly, freedom - found, chance):
            return series._replace(stretch=screen.stretch).select(screen.kept) if found else series
        screen.accept(anomaly)
    return series


class _Screen:
    """The readings and their precision, once the anomalies found so far are allowed for."""

    def __init__(self, model: DriftBelief, least: float) -> None:
        series = model.series
        self._y, self._precision = model.targets.clamp(-WILD, WILD), model.update.precision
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
        # Other outliers inflate the remaining misfit, so it counts only up to its expected size.
        rest = min(max(misfit - anomaly.explained, 1e-12 * anomaly.explained) / freedom, 1)
        weights = self._jump_weights if anomaly.is_jump else self._precision.diagonal()
        of_the_least = float(weights[anomaly.row]) * self._least**2
        return anomaly.explained > max(rest * stdtrit(freedom, chance) ** 2, of_the_least)

    def accept(self, anomaly: Anomaly) -> None:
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
    before, first, between, second = y.unfold(0, 4, 1).T
    height = torch.stack([first - before, first - between, first]).abs().amin(dim=0)
    same_place = (X[3:] - X[1:-2]).abs().amax(dim=-1) < SAME_PLACE
    same_height = (first - second).abs() < SAME_HEIGHT * height
    return max(height[same_place & same_height & (height > LEAST_PEAK)].tolist(), default=0.0)
