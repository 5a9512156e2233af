"""The numbers that a knob with steps or a list of values can take.

A number's *index* counts from 0, in rising order. A *place* is an index with fractions, so that
any number has one.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

import torch
from torch import Tensor

# The share of a gap that is put down to rounding. In floating point, 0.8 - 0.7 is more than 0.1.
ROUNDING = 1e-9


class Grid(ABC):
    """A finite set of numbers."""

    size: int
    widest_gap: float
    is_whole: bool  # Whether all numbers are integers.

    @abstractmethod
    def value(self, index: int) -> float:
        """Return the number at an index as the user would write it: 0.3, and not 0.1 + 0.2."""

    @abstractmethod
    def numbers(self, indices: Tensor) -> Tensor:
        """Return the numbers at some indices, up to rounding."""

    @abstractmethod
    def places(self, numbers: Tensor) -> Tensor:
        """Return the places of any numbers."""

    @abstractmethod
    def stride(self, max_step: float) -> float:
        """Return how far the longest move within `max_step` gets."""

    def nearest(self, numbers: Tensor) -> Tensor:
        """Return the indices that are nearest to any numbers."""
        return (self.places(numbers) + 0.5).floor().clamp(0, self.size - 1)

    def within(self, lower: float, upper: float) -> tuple[int, int]:
        """Return the first and the last index in an interval. If it has none, they cross."""
        first, last = self.places(torch.tensor([lower, upper], dtype=torch.float64)).tolist()
        return math.ceil(first - ROUNDING), math.floor(last + ROUNDING)


class Steps(Grid):
    """Evenly spaced numbers. They are integers if the first and the step are."""

    def __init__(self, lower: float, upper: float, step: float) -> None:
        self._lower = lower
        self.widest_gap = step
        self.size = 1 + math.floor((upper - lower) / step + ROUNDING)
        self.is_whole = lower == int(lower) and step == int(step)

    def value(self, index: int) -> float:
        lower, step = Decimal(repr(self._lower)), Decimal(repr(self.widest_gap))
        exact = lower + index * step
        return int(exact) if self.is_whole else float(exact)

    def numbers(self, indices: Tensor) -> Tensor:
        return self._lower + self.widest_gap * indices

    def places(self, numbers: Tensor) -> Tensor:
        return (numbers - self._lower) / self.widest_gap

    def stride(self, max_step: float) -> float:
        if max_step == math.inf:
            return max_step
        clicks = math.floor(max_step / self.widest_gap + ROUNDING)
        return self.widest_gap * max(clicks, 1)


class Listed(Grid):
    """Numbers that the user has listed, at any distances."""

    def __init__(self, values: Sequence[float]) -> None:
        self._values = sorted(values)
        self.size = len(values)
        self.is_whole = all(each == int(each) for each in values)
        self.widest_gap = max((b - a for a, b in pairwise(self._values)), default=0)
        # A single number gets a neighbour, so that there is a gap to measure by.
        numbers = self._values if self.size > 1 else [values[0], values[0] + (abs(values[0]) or 1)]
        self._numbers = torch.tensor(numbers, dtype=torch.float64)

    def value(self, index: int) -> float:
        return self._values[index]

    def numbers(self, indices: Tensor) -> Tensor:
        return self._numbers[indices.long()]

    def places(self, numbers: Tensor) -> Tensor:
        # Without the two ends, a number outside the list counts as part of the outermost gap.
        below = torch.searchsorted(self._numbers[1:-1], numbers.contiguous())
        return below + (numbers - self._numbers[below]) / self._numbers.diff()[below]

    def stride(self, max_step: float) -> float:
        return max_step
