"""Readings that the others contradict: single outliers, and jumps of the readings' zero."""

import torch
from scipy.special import stdtrit
from torch import Tensor

from kids_bo.models.beliefs.drift import DriftGP
from kids_bo.models.data.series import Series

# The chance that a reading which the model describes is taken for one.
FALSE_OUTLIER, FALSE_JUMP = 1e-9, 1e-6
# In standard units. Beyond it a reading is plainly wild, and would only cost us digits.
WILD = 1e4


def screened(model: DriftGP, false_outlier: float = FALSE_OUTLIER) -> Series:
    """Return the series without outliers, and with a new stretch after each jump.

    Either anomaly adds an unknown constant to some rows. We take the one that explains most, test
    it against the misfit that remains, and repeat. If a quarter of the rows seem wrong, it is the
    model that is wrong, and all are kept.
    """
    series, precision, y = model.series, model.precision, model.targets.clamp(-WILD, WILD)
    n, rows = len(y), torch.arange(len(y))
    kept, stretch = torch.ones(n, dtype=torch.bool), series.stretch
    freedom = int((stretch.diff() == 0).sum()) - 1
    peak = _confirmed_peak(series.X, y)
    later = None if series.t is None else precision.flip(0, 1).cumsum_(0).cumsum_(1).diagonal()
    for found in range(min(n // 4 + 1, freedom)):
        alpha = precision @ y
        gains = [alpha.square() / (precision.diagonal() + 1e-8)]
        if later is not None and series.t is not None:
            inner = (rows > 1) & (rows < n - 1) & (series.t.diff(prepend=series.t[:1]) > 0)
            gains.append((alpha.flip(0).cumsum(0).square() / (later + 1e-8)).flip(0) * inner)
        jump, row = divmod(int(torch.cat(gains).argmax()), n)
        gain = float(gains[jump][row])
        # Other outliers inflate the remaining misfit, so it counts only up to its expected size.
        rest = min(max(float(y @ alpha) - gain, 1e-12 * gain) / (freedom - found), 1)
        critical = stdtrit(freedom - found, FALSE_JUMP if jump else false_outlier)
        shifted = (rows >= row) if jump else (rows == row)
        column = precision @ shifted.double()
        weight = column[shifted].sum()
        if gain <= max(rest * critical**2, weight * (2 * peak) ** 2):
            return series._replace(stretch=stretch).select(kept) if found else series
        precision = precision.addr(column, column / -weight)
        later = None if later is None else later - column.flip(0).cumsum(0).square() / weight
        if jump:
            y, stretch = y - shifted * (column @ y / weight), stretch + shifted
        else:
            # Of two readings with a zero of their own, either may be the wrong one.
            fellows = kept & (stretch == stretch[row])
            wrong = fellows if fellows.sum() == 2 else shifted
            y, kept = y * ~wrong, kept & ~wrong
    return series


def _confirmed_peak(X: Tensor, y: Tensor) -> float:
    """Return the height of a narrow peak or dip that was read, left and read again.

    Such a peak is real, and until the model has taken it in, nothing of its size is an anomaly.
    """
    before, first, between, second = y.unfold(0, 4, 1).T if len(y) > 3 else y.new_zeros(4, 0)
    height = torch.stack([first - before, first - between, first]).abs().amin(dim=0)
    same_place = (X[3:] - X[1:-2]).abs().amax(dim=-1) < 0.01
    confirmed = same_place & ((first - second).abs() < 0.2 * height) & (height > 3)
    return max(height[confirmed].tolist(), default=0.0)
