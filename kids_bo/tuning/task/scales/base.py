"""What a scale must do, and the linear scale that a knob has by default."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor


class Scale(ABC):
    """A rising map from a knob's numbers to *levels*, along which the objective is smooth.

    The model sees only levels. Bounds, step limits, settings and journals stay in numbers.
    A new scale needs `levels`, `numbers` and `check_bounds`. The rest have defaults.

    Attributes:
        is_linear: Whether equal moves of the knob are equal moves of its level.
        plotted_as: The name of the Matplotlib scale on which the knob is drawn.
    """

    is_linear = False
    plotted_as = "linear"

    @abstractmethod
    def levels(self, numbers: Tensor) -> Tensor:
        """Return the levels of any numbers, without NaN. A reading may lie outside the bounds."""

    @abstractmethod
    def numbers(self, levels: Tensor) -> Tensor:
        """Return the numbers at any levels, without NaN. This is the inverse of `levels`."""

    @abstractmethod
    def check_bounds(self, name: str, lower: float, upper: float) -> None:
        """Raise an `InputError` that names the knob if its bounds do not suit this scale."""

    def level(self, number: float) -> float:
        """Return the level of one number."""
        return float(self.levels(torch.tensor(number, dtype=torch.float64)))

    def rise(self, start: float, move: float) -> float:
        """Return by how much the level rises in a move up from `start`, which may be infinite."""
        return self.level(start + move) - self.level(start)

    def magnitude(self, number: float, width: float) -> float:
        """Return the size that a report's digits of a number go by. `width` is the knob's range."""
        return width


class Linear(Scale):
    """The levels are the numbers themselves."""

    is_linear = True

    def levels(self, numbers: Tensor) -> Tensor:
        return numbers

    def numbers(self, levels: Tensor) -> Tensor:
        return levels

    def check_bounds(self, name: str, lower: float, upper: float) -> None:
        """Any bounds will do."""

    def rise(self, start: float, move: float) -> float:
        return move
