"""One quantity's readings in order of time: their standard units, and how many become few."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

# In typical intervals. After a pause this long the level is unknown, however long it lasts.
LONGEST_PAUSE = 1000
TIME_BINS, NEWEST_UNMERGED, MERGE_ABOVE = 16, 50, 100


class Series(NamedTuple):
    """Every field has `n` rows. `t` is `None` if the readings do not drift."""

    X: Tensor
    y: Tensor
    noise_var: Tensor  # NaN where it is unknown.
    stretch: Tensor  # Counts up whenever the readings' zero may have jumped.
    source: Tensor  # The index of the reading.
    t: Tensor | None

    def select(self, rows: Tensor) -> "Series":
        return Series._make(None if field is None else field[rows] for field in self)

    def levels(self) -> Tensor:
        """Return, for each row, the median of its stretch."""
        return _medians(self.y, self.stretch)

    def spread(self) -> float:
        """Return the size of what the settings may explain, or 0 if the readings do not vary."""
        y = self.y - self.levels()
        largest, within = float(y.abs().max()), self.stretch.diff() == 0
        if largest == 0:
            return 0.0
        y = y / largest
        spread = ((y - y.mean()).square().sum() / within.sum()).sqrt()
        if self.t is not None and self.t[0] < self.t[len(y) // 2]:
            # A slow drift may be far larger than anything that happens between two readings.
            spread = spread.minimum(4 * y.diff()[within].square().mean().sqrt())
        return largest * float(spread)


def condensed(series: Series, most: int) -> Series:
    """Return at most `most` rows, by merging repeats and, if that is not enough, by thinning.

    Their times count from the first, in units of the typical interval.
    """
    if series.t is not None:
        series = series._replace(t=_ticks(series.t))
    if len(series.y) > (MERGE_ABOVE if series.t is None else most):
        series = _merged(series)
    if (n := len(series.y)) <= most:
        return series
    kept = torch.zeros(n, dtype=torch.bool)
    kept[-most // 3 :] = True
    kept[series.y.argsort(stable=True)[-most // 6 :]] = True
    others = (~kept).nonzero().flatten()
    wanted = most - int(kept.sum())
    kept[others[torch.arange(wanted) * len(others) // wanted]] = True
    return series.select(kept)


def _ticks(times: Tensor) -> Tensor:
    intervals = times.diff().clamp_min(0)
    if intervals.any():
        intervals = (intervals / intervals[intervals > 0].median()).clamp_max(LONGEST_PAUSE)
    return torch.cat([times.new_zeros(1), intervals.cumsum(0)])


def _merged(series: Series) -> Series:
    """Average the readings of one setting that are close in time, without the wild ones."""
    n = len(series.y)
    order = torch.arange(n)
    period = torch.where(order < n - NEWEST_UNMERGED, order * TIME_BINS // n, order)
    keys = torch.column_stack([series.X, series.stretch, period * (series.t is not None)]).numpy()
    rows = np.ascontiguousarray(keys).view(f"V{keys.itemsize * keys.shape[1]}").ravel()
    cell = torch.as_tensor(np.unique(rows, return_inverse=True)[1])
    counts = cell.bincount()
    if n - len(counts) < MERGE_ABOVE // 2:
        return series

    def total(values: Tensor) -> Tensor:
        return values.new_zeros(len(counts)).index_add(0, cell, values)

    medians = _medians(series.y, cell)
    deviation = series.y - medians
    sane = deviation.abs() <= 6 * deviation[counts[cell] > 1].abs().quantile(0.9)
    deviation = torch.where(sane, deviation, 0)
    scatter = total(deviation.square()) - total(deviation).square() / total(sane.double())
    pooled = scatter.sum() / (sane.sum() - len(counts)).clamp_min(1)
    noise_var = torch.where(series.noise_var.isnan(), pooled, series.noise_var)
    least = torch.full_like(scatter, torch.inf).scatter_reduce(0, cell, noise_var, "amin")
    weight = sane * torch.where(noise_var > 0, least[cell] / noise_var, 1).clamp_min(1e-12)
    weights = total(weight)
    last = torch.zeros_like(counts).scatter_reduce(0, cell, order, "amax")
    merged = series.select(last)._replace(
        y=medians[last] + total(weight * deviation) / weights,
        noise_var=least / weights,
        t=None if series.t is None else total(weight * series.t) / weights,
    )
    return merged.select((last if merged.t is None else merged.t).argsort(stable=True))


def _medians(values: Tensor, group: Tensor) -> Tensor:
    """Return, for each value, the lower median of its group."""
    order = values.argsort()
    order = order[group[order].argsort(stable=True)]
    counts = group.bincount()
    return values[order[(counts.cumsum(0) - counts // 2 - 1)[group]]]
