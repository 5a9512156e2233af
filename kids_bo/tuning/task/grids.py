"""The numbers that a knob which clicks can take. They are counted from 0, in rising order."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

import torch
from torch import Tensor

# As a share of a gap. In floating point, 0.8 is more than 0.1 from 0.7.
ROUNDING = 1e-9


class Grid(ABC):
    size: int
    widest_gap: float
    is_whole: bool  # Whether all are integers.

    @abstractmethod
    def value(self, index: int) -> float:
        """Return a number as the user would write it."""

    @abstractmethod
    def numbers(self, indices: Tensor) -> Tensor: ...

    @abstractmethod
    def places(self, numbers: Tensor) -> Tensor:
        """Return the indices of any numbers, with fractions."""

    @abstractmethod
    def stride(self, max_step: float) -> float:
        """Return how far a move gets that may be so long."""

    def nearest(self, numbers: Tensor) -> Tensor:
        return (self.places(numbers) + 0.5).floor().clamp(0, self.size - 1)

    def within(self, lower: float, upper: float) -> tuple[int, int]:
        """Return the first and the last index in an interval. If it has none, they cross."""
        first, last = self.places(torch.tensor([lower, upper], dtype=torch.float64)).tolist()
        return math.ceil(first - ROUNDING), math.floor(last + ROUNDING)


class Steps(Grid):
    """Evenly spaced numbers. They are integers if the first and the step are."""

    def __init__(self, lower: float, upper: float, step: float) -> None:
        self._lower, self.widest_gap = lower, step
        self.size = 1 + math.floor((upper - lower) / step + ROUNDING)
        self.is_whole = lower == int(lower) and step == int(step)

    def value(self, index: int) -> float:
        lower, step = Decimal(repr(self._lower)), Decimal(repr(self.widest_gap))
        return (int if self.is_whole else float)(lower + index * step)

    def numbers(self, indices: Tensor) -> Tensor:
        return self._lower + self.widest_gap * indices

    def places(self, numbers: Tensor) -> Tensor:
        return (numbers - self._lower) / self.widest_gap

    def stride(self, max_step: float) -> float:
        if max_step == math.inf:
            return max_step
        return self.widest_gap * max(math.floor(max_step / self.widest_gap + ROUNDING), 1)


class Listed(Grid):
    def __init__(self, values: Sequence[float]) -> None:
        self._values, self.size = sorted(values), len(values)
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
        below = torch.searchsorted(self._numbers[1:-1], numbers.contiguous())
        return below + (numbers - self._numbers[below]) / self._numbers.diff()[below]

    def stride(self, max_step: float) -> float:
        return max_step
