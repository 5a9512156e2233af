"""One quantity's readings in order of time, and their standard units.

| Word | Meaning |
|---|---|
| stretch | The rows between two jumps of the readings' zero |
| level | The median of a stretch's readings |
| clock | A row's context, time and stretch: the columns that nobody sets |
| tick | The typical interval between two readings, which is the model's unit of time |
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

# In typical intervals. After a pause this long the level is unknown, however long it lasts.
LONGEST_PAUSE = 1000
# A function is at most so many times as large as the usual change between two readings.
SIZE_IN_CHANGES = 4


class Series(NamedTuple):
    """Every field has `n` rows. `t` is `None` if the readings do not drift."""

    X: Tensor
    y: Tensor
    noise_var: Tensor  # NaN where it is unknown.
    stretch: Tensor  # Counts up whenever the readings' zero may have jumped.
    source: Tensor  # The index of the reading.
    t: Tensor | None
    instrument: Tensor | None = None  # Its number, if there are several.
    basis: Tensor | None = None  # n x p, if `y` is what a prior mean leaves. See `BasisKernel`.
    context: Tensor | None = None  # n x c, in standard units.
    present: Tensor | None = None  # The context of the next reading, the same in each row.

    def inputs(self, instrument: int | None = None) -> Tensor:
        """Return the rows' points without clocks, as if read by another instrument if named."""
        numbers = self.instrument
        if numbers is not None and instrument is not None:
            numbers = torch.full_like(numbers, instrument)
        return torch.column_stack([x for x in (self.X, numbers, self.basis) if x is not None])

    def select(self, rows: Tensor | slice) -> "Series":
        return Series._make(None if field is None else field[rows] for field in self)

    @property
    def contexts(self) -> Tensor:
        """The `n x c` contexts, of which there may be none."""
        return self.X[:, :0] if self.context is None else self.context

    @property
    def times(self) -> Tensor:
        """Without drift, time stands still."""
        return torch.zeros_like(self.y) if self.t is None else self.t

    def clocks(self) -> Tensor:
        """Return the `n x (c + 2)` columns that nobody sets: contexts, times and stretches."""
        return torch.column_stack([self.contexts, self.times, self.stretch])

    def next_clock(self) -> Tensor:
        """Return the clock of the next reading, which is expected one interval after the last."""
        time = 0 if self.t is None else self.t[-1] + 1
        present = [] if self.present is None else self.present[-1].tolist()
        return self.y.new_tensor([*present, time, self.stretch[-1]])

    def levels(self) -> Tensor:
        """Return, for each row, the median of its stretch. Under a prior mean the first is 0."""
        levels = medians(self.y, self.stretch)
        return levels if self.basis is None else levels - levels[0]

    def spread(self) -> float:
        """Return the size of what the settings may explain, or 0 if the readings do not vary."""
        if self.instrument is not None:
            return max(each._replace(instrument=None).spread() for each in self.by_instrument())
        deviations = self.y - medians(self.y, self.stretch)
        largest = float(deviations.abs().max())
        if largest == 0:
            return 0.0
        y = deviations / largest  # So that its squares neither overflow nor vanish.
        in_one_stretch = self.stretch.diff() == 0
        spread = ((y - y.mean()).square().sum() / in_one_stretch.sum()).sqrt()
        has_a_past = self.t is not None and self.t[0] < self.t[len(y) // 2]
        if has_a_past:
            spread = spread.minimum(spread_of_changes(y.diff()[in_one_stretch]))
        return largest * float(spread)

    def carried(self, values: Tensor, sources: Tensor) -> Tensor:
        """Carry a value for each row over to other readings, by the rows on either side."""
        order = self.source.argsort()
        return torch.from_numpy(np.interp(sources, self.source[order], values[order]))

    def noise_std(self) -> float:
        """Return the typical noise of the readings that state theirs, or else 0."""
        return float(self.noise_var.nanmedian().nan_to_num().sqrt())

    def by_instrument(self) -> list["Series"]:
        if self.instrument is None:
            return [self]
        return [self.select(self.instrument == number) for number in self.instrument.unique()]


def spread_of_changes(changes: Tensor) -> Tensor:
    """Bound a function's size by the changes between readings. A slow drift may be far larger."""
    return SIZE_IN_CHANGES * changes.square().mean().sqrt()


def joined(parts: list[Series]) -> Series:
    fields = zip(*parts, strict=True)
    return Series._make(None if field[0] is None else torch.cat(field) for field in fields)


def typical_interval(times: Tensor) -> float:
    """Return the median time from one reading to a later one, or 1 if all are at once."""
    intervals = times.diff()
    return float(intervals[intervals > 0].median().nan_to_num(1))


def ticks(times: Tensor, interval: float) -> Tensor:
    """Count times from the first, in units of an interval. They never go back."""
    steps = (times.diff() / interval).clamp(0, LONGEST_PAUSE)
    return torch.cat([times[:1] * 0, steps.cumsum(0)])


def medians(values: Tensor, group: Tensor) -> Tensor:
    """Return, for each value, the lower median of its group."""
    by_value = values.argsort()
    by_group_and_value = by_value[group[by_value].argsort(stable=True)]
    counts = group.bincount()
    middles = counts.cumsum(0) - counts // 2 - 1
    return values[by_group_and_value[middles[group]]]
