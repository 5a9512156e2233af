"""How a variable's numbers become columns of the model's points, and back."""

import math
import sys

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from kids_bo.tuning.task.variables import Category, Variable

# In units: a step that the limit allows or, without one, a tenth of the range.
STEP = 0.1
# In units. Settings further off teach nothing, and their squares could overflow.
FARTHEST = 100
# The column of a category's present value holds this, and its others 0.
CHOSEN = 0.5


class Axis:
    """One column. Its unit is the range or, if steps are short, the part that a run can see.

    Args:
        span: The variable as it was when it last could move.

    Attributes:
        clicks: Whether only some points can be reached. With backlash any can, nearly.
    """

    size = 1

    def __init__(self, variable: Variable, span: Variable | None) -> None:
        self.variable, self.clicks = variable, bool(variable.grid) and not variable.backlash
        lower, upper = (span.lower, span.upper) if span else (1, 2)
        self.origin, width, step = variable.lower, upper - lower, variable.max_step
        if variable.log:
            self.origin, width = math.log(variable.lower), math.log1p(width / variable.lower)
            step = math.log1p(step / variable.lower)
        self.unit = min(max(step / STEP, width / FARTHEST), width)

    def columns(self, numbers: Tensor) -> Tensor:
        """Return the `... x size` columns of `...` numbers."""
        numbers = numbers.clamp_min(sys.float_info.min).log() if self.variable.log else numbers
        return ((numbers - self.origin) / self.unit).clamp(-FARTHEST, 2 * FARTHEST).unsqueeze(-1)

    def numbers(self, columns: Tensor) -> Tensor:
        numbers = self.origin + self.unit * columns[..., 0]
        return numbers.exp() if self.variable.log else numbers

    def box(self, lower: float, upper: float) -> Tensor:
        """Return the `2 x size` corners around the numbers between two."""
        return self.columns(torch.tensor([lower, upper], dtype=torch.float64))

    def snapped(self, columns: Tensor) -> Tensor:
        grid = self.variable.grid
        assert grid
        return self.columns(grid.numbers(grid.nearest(self.numbers(columns))))

    def neighbours(self, columns: Tensor) -> Tensor:
        """Return the `k x size` columns that are at most one click from some."""
        grid = self.variable.grid
        assert grid
        indices = grid.nearest(self.numbers(columns[None])) + torch.tensor([-1, 1])
        return self.columns(grid.numbers(indices.clamp(0, grid.size - 1)))

    def widened(self, box: Tensor) -> Tensor:
        """Move the corners of a `2 x size` box out to the grid."""
        grid = self.variable.grid
        assert grid
        lower, upper = grid.places(self.numbers(box))
        indices = torch.stack([lower.floor(), upper.ceil()]).clamp(0, grid.size - 1)
        return self.columns(grid.numbers(indices))


class CategoryAxes(Axis):
    """A column for each value, so that all values are equally far apart."""

    def __init__(self, variable: Category) -> None:
        self.variable, self.size, self.clicks = variable, len(variable.known), True
        self.origin, self.unit = 0.0, 1.0
        offered = [each in variable.offered for each in variable.known]
        self._offered = torch.tensor(offered, dtype=torch.float64)

    def columns(self, numbers: Tensor) -> Tensor:
        """NaN, for a value that was not told, stays NaN."""
        chosen = one_hot(numbers.nan_to_num().long(), self.size).to(numbers)
        return CHOSEN * chosen + 0 * numbers.unsqueeze(-1)

    def numbers(self, columns: Tensor) -> Tensor:
        return columns.argmax(dim=-1).to(columns)

    def box(self, lower: float, upper: float) -> Tensor:
        return torch.stack([0 * self._offered, CHOSEN * self._offered])

    def snapped(self, columns: Tensor) -> Tensor:
        return self.columns(self.numbers(columns + self._offered))

    def neighbours(self, columns: Tensor) -> Tensor:
        return self.columns(self._offered.nonzero()[:, 0].to(columns))

    def widened(self, box: Tensor) -> Tensor:
        return self.box(0, 0)


def axis(variable: Variable, span: Variable | None) -> Axis:
    return CategoryAxes(variable) if isinstance(variable, Category) else Axis(variable, span)
