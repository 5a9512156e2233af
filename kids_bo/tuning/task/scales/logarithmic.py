"""The scale of a knob whose effect goes by factors, such as a gain or an exposure time."""

import math
import sys

from torch import Tensor

from kids_bo import checks
from kids_bo.tuning.task.scales.base import Scale


class Logarithmic(Scale):
    plotted_as = "log"

    def levels(self, numbers: Tensor) -> Tensor:
        return numbers.clamp_min(sys.float_info.min).log()

    def numbers(self, levels: Tensor) -> Tensor:
        return levels.exp()

    def check_bounds(self, name: str, lower: float, upper: float) -> None:
        if lower <= 0:
            raise checks.InputError(
                f"The bounds of {name!r} must lie above 0, since it is logarithmic, but begin at "
                f"{lower!r}. Give the least value that matters, such as 1e-6."
            )

    def level(self, number: float) -> float:
        return math.log(number)

    def rise(self, start: float, move: float) -> float:
        """A difference of two logarithms would lose the digits of a short move."""
        return math.log1p(move / start)

    def magnitude(self, number: float, width: float) -> float:
        return abs(number)
