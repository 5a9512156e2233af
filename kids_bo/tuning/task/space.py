"""Named variables in physical units, and their map to the model's points.

| Name | Shape | Meaning |
|---|---|---|
| `setting` | dict | Each variable's value, as the user sets it |
| `position` | dict | Where each knob truly is, which backlash sets apart from the setting |
| `d` | | The number of columns: one for each free knob, or for each value of a category |
| `X` | `... x d` | Points, in the units of the `axes` |
| `box` | `2 x d` | The lower and the upper corner of some points |
"""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.tuning.task.axes import Axis, axis, within_sight
from kids_bo.tuning.task.grids import ROUNDING
from kids_bo.tuning.task.variables import Category, Variable, variable

MAX_VARIABLES = 100
MAX_COLUMNS = 150
MAX_CONTEXTS = 10

Setting = dict[str, Any]


class Space:
    """All variables of a task, and the contexts that are read beside them.

    Args:
        earlier: The space before the run's arguments were changed.

    Attributes:
        axes: The axis of each variable that has columns.
        columns: The name of each column's variable.
        numeric: The names of the variables that are no categories.
        backlash: The backlash of each variable that has some.
        context: The names of what is read but not set.
        now: The present value of each context, if known.
    """

    def __init__(
        self, variables: Any, max_step: Any, context: Any = None, earlier: "Space | None" = None
    ) -> None:
        variables = checks.named("variables", variables, ())
        if not 1 <= len(variables) <= MAX_VARIABLES:
            raise checks.InputError(
                f"variables must have 1 to {MAX_VARIABLES} entries, which is the limit, but has "
                f"{len(variables)}. Tune them in groups."
            )
        steps = checks.named("max_step", {} if max_step is None else max_step, (), variables)
        before = earlier.variables if earlier else {}
        self.variables: dict[str, Variable] = {
            name: variable(name, given, steps.get(name), before.get(name))
            for name, given in variables.items()
        }
        self.numeric = [name for name, v in self.variables.items() if not isinstance(v, Category)]
        self.backlash = {name: v.backlash for name, v in self.variables.items() if v.backlash}
        self.context = _context(context)
        self.now: dict[str, float] = {}
        self._set_axes(earlier)
        self._set_strides()
        self._whole = self._box({})

    def _set_axes(self, earlier: "Space | None") -> None:
        # A variable that is held from now on keeps its column, since the readings differ in it.
        movable = {name: knob for name, knob in self.variables.items() if knob.lower < knob.upper}
        self._spans: dict[str, Variable] = (earlier._spans if earlier else {}) | movable
        # The model needs a column even if every variable is held.
        free = [name for name in self.variables if name in self._spans] or list(self.variables)[:1]
        self.axes = {name: axis(self.variables[name], self._spans.get(name)) for name in free}
        self._clicking = [each for each in self.axes.values() if each.clicks]

        self.columns: list[str] = []
        self._slices: dict[Axis, slice] = {}
        for name, each in self.axes.items():
            self._slices[each] = slice(len(self.columns), len(self.columns) + each.size)
            self.columns += [name] * each.size
        what = "The number of variables, with each value of a category counted as one,"
        checks.integer(what, len(self.columns), 1, MAX_COLUMNS)

    def _set_strides(self) -> None:
        """Find each column's longest move, in the units of `_straightened` points."""
        self._curved = [
            each
            for each in self.axes.values()
            if not each.variable.scale.is_linear and each.variable.max_step < math.inf
        ]
        strides = []
        for name in self.columns:
            each = self.axes[name]
            unit = 1 if each in self._curved else each.unit
            strides.append(each.variable.stride / unit)
        self._strides = torch.tensor(strides, dtype=torch.float64)

    @property
    def clicks(self) -> bool:
        """Whether some variable takes only certain values."""
        return bool(self._clicking)

    def at(self, now: Mapping[str, float], share: float) -> "Space":
        """Return the space in a context, and with a share of the declared backlash."""
        result = copy.copy(self)
        result.now = dict(now)
        if self.backlash:
            result.backlash = {n: share * self.variables[n].backlash for n in self.backlash}
            result._whole = result._box({})
        return result

    def ends(self, name: str) -> tuple[float, float]:
        """Return the least and the largest number at which a knob can truly be put."""
        knob = self.variables[name]
        play = self.backlash.get(name, 0)
        return knob.lower + play, knob.upper - play

    def checked(self, where: str, setting: Any) -> Setting:
        """Return a setting that was told. It may lie outside the bounds, or off the grid."""
        setting = checks.named(where, setting, self.variables, self.variables)
        return {name: each.checked(where, setting[name]) for name, each in self.variables.items()}

    def inside(self, where: str, setting: Any) -> Setting:
        """Return a setting, which must lie within the bounds, and on the grid."""
        setting = self.checked(where, setting)
        return {name: each.inside(where, setting[name]) for name, each in self.variables.items()}

    def reach(self, last: Setting | None) -> dict[str, tuple[float, float]]:
        """Return each variable's least and largest number that may follow `last`."""
        return {name: each.reach((last or {}).get(name)) for name, each in self.variables.items()}

    def require_a_way_in(self, last: Setting | None) -> None:
        """Raise if no step leads from `last` into the bounds."""
        self.reach(last)

    def clipped(self, setting: Setting, last: Setting | None = None) -> Setting:
        """Return the nearest setting that can follow `last`."""
        return {
            name: each.clipped(setting[name], (last or {}).get(name))
            for name, each in self.variables.items()
        }

    def box(self, ends: Mapping[str, tuple[float, float]] | None = None) -> Tensor:
        """Return the `2 x d` corners of the points between some ends, or of all that can be."""
        return self._whole.clone() if ends is None else self._box(ends)

    def _box(self, ends: Mapping[str, tuple[float, float]]) -> Tensor:
        boxes = [each.box(*ends.get(name, self.ends(name))) for name, each in self.axes.items()]
        return torch.cat(boxes, dim=-1)

    def numbers(self, setting: Mapping[str, Any]) -> dict[str, float]:
        """Return a setting with each category as its number."""
        return {name: each.number(setting[name]) for name, each in self.variables.items()}

    def points(self, settings: Sequence[Mapping[str, Any]]) -> Tensor:
        """Return the `n x d` points of settings."""
        numbers = [
            [each.variable.number(setting[name]) for setting in settings]
            for name, each in self.axes.items()
        ]
        by_axis = zip(self.axes.values(), self._whole.new_tensor(numbers), strict=True)
        return torch.cat([each.columns(own) for each, own in by_axis], dim=-1)

    def values(self, X: Tensor, clipped: bool = True) -> dict[str, Tensor]:
        """Return the `...` numbers of each variable and context at `... x d` points.

        Args:
            X: Any columns beyond `d` hold the points' own contexts, in place of the present one.
            clipped: Whether to bring the numbers within their bounds.
        """
        held = {name: each.lower for name, each in self.variables.items() if name not in self.axes}
        held |= {name: self.now.get(name, math.nan) for name in self.context}
        result = {name: X.new_full(X.shape[:-1], number) for name, number in held.items()}
        for name, each in self.axes.items():
            result[name] = each.numbers(X[..., self._slices[each]])
            # A category's number is a place in its list, which the bounds say nothing about.
            if clipped and each.size == 1:
                result[name] = result[name].clamp(each.variable.lower, each.variable.upper)
        own_contexts = X[..., len(self.columns) :].unbind(-1)
        result |= zip(self.context, own_contexts, strict=False)
        return {name: result[name] for name in [*self.variables, *self.context]}

    def setting(self, point: Tensor) -> Setting:
        """Return the setting at a point, within the bounds and on the grid."""
        numbers = self.values(point, clipped=False)
        values = {name: each.value(float(numbers[name])) for name, each in self.variables.items()}
        return self.clipped(values)

    def position(self, point: Tensor) -> Setting:
        """Return the position at a point. A knob with backlash may truly be off its grid."""
        numbers = self.values(point) if self.backlash else {}
        return self.setting(point) | {name: float(numbers[name]) for name in self.backlash}

    def snapped(self, X: Tensor) -> Tensor:
        """Move `... x d` points to the nearest on the grid."""
        return self._changed(X, self._clicking, lambda each, own: each.snapped(own))

    def near(self, centre: Tensor, radius: float, box: Tensor | None = None) -> Tensor:
        """Return the part of a box within a radius of a `1 x d` point, or nearest to that.

        However small the radius, a knob that clicks may click once.
        """
        ends = within_sight(torch.cat([centre - radius, centre + radius]))
        ends = self._changed(ends, self._clicking, lambda each, own: each.widened(own))
        return ends.clamp(*(self._whole if box is None else box))

    def neighbours(self, centre: Tensor) -> Tensor:
        """Return the `k x d` points that are one click of one knob from a `1 x d` point."""
        result = [centre[:0]]
        for each in self._clicking:
            clicks = each.neighbours(centre[0, self._slices[each]])
            points = centre.repeat(len(clicks), 1)
            points[:, self._slices[each]] = clicks
            result.append(points)
        return torch.cat(result)

    def marked(self, is_marked: Callable[[Axis], object]) -> Tensor:
        """Return `d` marks, which are set for the columns of the axes that pass a test."""
        return torch.tensor([bool(is_marked(self.axes[name])) for name in self.columns])

    def wholly(self, marks: Tensor) -> Tensor:
        """Keep those of `d` marks that hold for all columns of their variable."""
        return self.marked(lambda each: marks[self._slices[each]].all())

    def distances(self, start: Tensor, X: Tensor) -> Tensor:
        """Return how many steps lie between a `1 x d` point and each of `k x d`, with fractions."""
        moves = self._straightened(X) - self._straightened(start)
        return (moves.abs() / self._strides).amax(dim=-1)

    def steps(self, start: Tensor, end: Tensor) -> int:
        """Return the number of moves from one `1 x d` point to another, which is at least 1."""
        return max(1, math.ceil(float(self.distances(start, end).max()) - ROUNDING))

    def line(self, start: Tensor, end: Tensor) -> Tensor:
        """Return the fewest evenly spaced `k x d` stops from one `1 x d` point to another."""
        count = self.steps(start, end)
        shares = torch.arange(1, count, dtype=start.dtype)[:, None] / count
        stops = self._straightened(start).lerp(self._straightened(end), shares)
        return torch.cat([self._bent_back(stops), end])

    def hurried(self, start: Tensor, end: Tensor) -> Tensor:
        """Return the `k x d` stops between two `1 x d` points if each knob goes at its limit."""
        reach = torch.arange(1, self.steps(start, end) + 1)[:, None] * self._strides
        start, end = self._straightened(start), self._straightened(end)
        return self._bent_back(end.clamp(start - reach, start + reach))

    def adjacent(self, X: Tensor) -> Tensor:
        """Return whether one move leads from each of `k x d` points to each other."""
        X = self._straightened(X) / self._strides
        return torch.cdist(X, X, p=math.inf) <= 1 + ROUNDING

    def _straightened(self, X: Tensor) -> Tensor:
        """Return points in which a step is equally long everywhere.

        A step limit holds in physical units, so a knob on a curved scale gets its numbers back.
        """
        return self._changed(X, self._curved, lambda each, own: each.numbers(own).unsqueeze(-1))

    def _bent_back(self, X: Tensor) -> Tensor:
        """Return the points on the grid that are nearest to some `_straightened` ones."""
        X = self._changed(X, self._curved, lambda each, own: each.columns(own[..., 0]))
        return self.snapped(X)

    def _changed(
        self, X: Tensor, axes: list[Axis], change: Callable[[Axis, Tensor], Tensor]
    ) -> Tensor:
        """Return points in which each of some axes has changed its own columns."""
        X = X.clone() if axes else X
        for each in axes:
            X[..., self._slices[each]] = change(each, X[..., self._slices[each]])
        return X


def _context(names: Any) -> list[str]:
    if names is None:
        return []
    if isinstance(names, str):
        names = [names]
    if not isinstance(names, list | tuple) or not all(n and isinstance(n, str) for n in names):
        raise checks.InputError(
            f"context must list names, but got {names!r:.80}. Pass for example ['temperature']."
        )
    checks.integer("The number of names in context", len(names), 0, MAX_CONTEXTS)
    return list(names)
