"""How a variable's numbers become columns of the model's points, and back.

| Name | Shape | Meaning |
|---|---|---|
| `numbers` | `...` | What the knob is set to, in physical units |
| `levels` | `...` | The same along the knob's `Scale` |
| `columns` | `... x size` | The levels above the lower bound, in the axis's `unit` |
| `box` | `2 x size` | The lower and the upper corner of some columns |
"""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from kids_bo.tuning.task.grids import Grid
from kids_bo.tuning.task.variables import Category, Variable

# The length of a step in a column: one that `max_step` allows, or else a tenth of the range.
STEP = 0.1
# A range is at most so many units wide, and a column reaches at most so far beyond it. Settings
# further off teach nothing, and their squares could overflow.
FARTHEST = 100
# The column of a category's present value holds this, and its others 0.
CHOSEN = 0.5


class Axis:
    """The one column of a knob whose values are numbers.

    Args:
        span: The variable as it was when it last could move, or `None` if it never could.

    Attributes:
        unit: The rise in level that makes a column 1 larger. It is that of the whole range or, if
            steps are short, of the part that a run can see.
        clicks: Whether only some points can be reached. With backlash nearly any can.
    """

    size = 1

    def __init__(self, variable: Variable, span: Variable | None) -> None:
        self.variable = variable
        self.clicks = bool(variable.grid) and not variable.backlash
        scale = variable.scale
        self._origin = scale.level(variable.lower)
        width = scale.rise(variable.lower, span.upper - span.lower if span else 1)
        step = scale.rise(variable.lower, variable.max_step)
        self.unit = min(max(step / STEP, width / FARTHEST), width)

    def columns(self, numbers: Tensor) -> Tensor:
        """Return the `... x size` columns of `...` numbers."""
        levels = self.variable.scale.levels(numbers)
        return within_sight((levels - self._origin) / self.unit).unsqueeze(-1)

    def numbers(self, columns: Tensor) -> Tensor:
        """Return the `...` numbers at `... x size` columns."""
        return self.variable.scale.numbers(self._origin + self.unit * columns[..., 0])

    def box(self, lower: float, upper: float) -> Tensor:
        """Return the `2 x size` corners around the numbers between two."""
        return self.columns(torch.tensor([lower, upper], dtype=torch.float64))

    def snapped(self, columns: Tensor) -> Tensor:
        """Move `... x size` columns to the nearest on the grid."""
        indices = self._grid.nearest(self.numbers(columns))
        return self.columns(self._grid.numbers(indices))

    def neighbours(self, columns: Tensor) -> Tensor:
        """Return the `k x size` columns that are at most one click from some."""
        index = self._grid.nearest(self.numbers(columns[None]))
        return self._at_indices(index + torch.tensor([-1, 1]))

    def widened(self, box: Tensor) -> Tensor:
        """Move the corners of a `2 x size` box out to the grid."""
        lower, upper = self._grid.places(self.numbers(box))
        return self._at_indices(torch.stack([lower.floor(), upper.ceil()]))

    @property
    def _grid(self) -> Grid:
        assert self.variable.grid, "Only an axis that clicks has a grid."
        return self.variable.grid

    def _at_indices(self, indices: Tensor) -> Tensor:
        return self.columns(self._grid.numbers(indices.clamp(0, self._grid.size - 1)))


class CategoryAxes(Axis):
    """A column for each value, so that all values are equally far apart."""

    def __init__(self, variable: Category) -> None:
        self.variable = variable
        self.size = len(variable.known)
        self.clicks = True
        self.unit = 1.0
        offered = [each in variable.offered for each in variable.known]
        self._offered = torch.tensor(offered, dtype=torch.float64)

    def columns(self, numbers: Tensor) -> Tensor:
        """NaN, for a value that was not told, stays NaN."""
        chosen = one_hot(numbers.nan_to_num().long(), self.size).to(numbers)
        return CHOSEN * chosen + 0 * numbers.unsqueeze(-1)

    def numbers(self, columns: Tensor) -> Tensor:
        return columns.argmax(dim=-1).to(columns)

    def box(self, lower: float, upper: float) -> Tensor:
        """Any offered value can follow any other, so the ends do not matter."""
        return torch.stack([0 * self._offered, CHOSEN * self._offered])

    def snapped(self, columns: Tensor) -> Tensor:
        # Adding 1 lifts each offered value above all that were withdrawn.
        return self.columns(self.numbers(columns + self._offered))

    def neighbours(self, columns: Tensor) -> Tensor:
        return self.columns(self._offered.nonzero()[:, 0].to(columns))

    def widened(self, box: Tensor) -> Tensor:
        return self.box(0, 0)


def axis(variable: Variable, span: Variable | None) -> Axis:
    return CategoryAxes(variable) if isinstance(variable, Category) else Axis(variable, span)


def within_sight(columns: Tensor) -> Tensor:
    """Clamp columns to `FARTHEST` on either side of the widest range, which begins at 0."""
    return columns.clamp(-FARTHEST, 2 * FARTHEST)
