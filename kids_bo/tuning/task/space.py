"""Named variables in physical units, and their map to the model's points."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.tuning.task.axes import FARTHEST, Axis, axis
from kids_bo.tuning.task.grids import ROUNDING
from kids_bo.tuning.task.variables import Category, Variable, variable

MAX_VARIABLES, MAX_COLUMNS, MAX_CONTEXTS = 100, 150, 10

Setting = dict[str, Any]


class Space:
    """Points have `d` columns, for the variables that are free to move.

    Attributes:
        axes: Of the free variables.
        columns: The name of each column's variable.
        numeric: The names of the variables that are no categories.
        backlash: Of the variables that have some.
        context: The names of what is read but not set.
        now: Their present values, if known.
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
        # A variable that is held from now on keeps its column, since the readings differ in it.
        self._spans: dict[str, Variable] = (earlier._spans if earlier else {}) | {
            name: each for name, each in self.variables.items() if each.lower < each.upper
        }
        free = [name for name in variables if name in self._spans] or list(variables)[:1]
        self.axes = {name: axis(self.variables[name], self._spans.get(name)) for name in free}
        self.columns = [name for name, each in self.axes.items() for _ in range(each.size)]
        what = "The number of variables, with each value of a category counted as one,"
        checks.integer(what, len(self.columns), 1, MAX_COLUMNS)
        self._set_columns()

    def _set_columns(self) -> None:
        axes, ends = self.axes.values(), accumulate(each.size for each in self.axes.values())
        self._slices = {
            each: slice(end - each.size, end) for each, end in zip(axes, ends, strict=True)
        }
        self._clicking = [each for each in axes if each.clicks]
        self._curved = [a for a in axes if a.variable.log and a.variable.max_step < math.inf]
        strides = [
            each.variable.stride / (1 if each in self._curved else each.unit)
            for each in map(self.axes.__getitem__, self.columns)
        ]
        self._strides = torch.tensor(strides, dtype=torch.float64)
        self._whole = self._box({})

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
        knob, play = self.variables[name], self.backlash.get(name, 0)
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
        boxes = (a.box(*ends.get(name, self.ends(name))) for name, a in self.axes.items())
        return torch.cat(list(boxes), dim=-1)

    def numbers(self, setting: Mapping[str, Any]) -> dict[str, float]:
        """Return a setting with each category as its number."""
        return {name: each.number(setting[name]) for name, each in self.variables.items()}

    def points(self, settings: Sequence[Mapping[str, Any]]) -> Tensor:
        """Return the `n x d` points of settings."""
        numbers = [[a.variable.number(s[name]) for s in settings] for name, a in self.axes.items()]
        pairs = zip(self.axes.values(), self._whole.new_tensor(numbers), strict=True)
        return torch.cat([each.columns(own) for each, own in pairs], dim=-1)

    def values(self, X: Tensor, clipped: bool = True) -> dict[str, Tensor]:
        """Return the `...` numbers of each variable and context at `... x d` points.

        Further columns hold the points' own contexts, in place of the present one.
        """
        held = {name: each.lower for name, each in self.variables.items() if name not in self.axes}
        held |= {name: self.now.get(name, math.nan) for name in self.context}
        result = {name: X.new_full(X.shape[:-1], number) for name, number in held.items()}
        for name, each in self.axes.items():
            numbers, knob = each.numbers(X[..., self._slices[each]]), each.variable
            is_kept = not clipped or each.size > 1
            result[name] = numbers if is_kept else numbers.clamp(knob.lower, knob.upper)
        result |= zip(self.context, X[..., len(self.columns) :].unbind(-1), strict=False)
        return {name: result[name] for name in [*self.variables, *self.context]}

    def setting(self, point: Tensor) -> Setting:
        """Return the setting at a point, within the bounds and on the grid."""
        numbers = self.values(point, clipped=False)
        variables = self.variables.items()
        return self.clipped({name: each.value(float(numbers[name])) for name, each in variables})

    def position(self, point: Tensor) -> Setting:
        """Return the same, but for the knobs with backlash, which may truly be off their grid."""
        numbers = self.values(point) if self.backlash else {}
        return self.setting(point) | {name: float(numbers[name]) for name in self.backlash}

    def snapped(self, X: Tensor) -> Tensor:
        """Move `... x d` points to the nearest on the grid."""
        return self._changed(X, self._clicking, lambda each, own: each.snapped(own))

    def near(self, centre: Tensor, radius: float, box: Tensor | None = None) -> Tensor:
        """Return the part of a box within a radius of a `1 x d` point, or nearest to that.

        However small the radius, a knob that clicks may click once.
        """
        ends = torch.cat([centre - radius, centre + radius]).clamp(-FARTHEST, 2 * FARTHEST)
        ends = self._changed(ends, self._clicking, lambda each, own: each.widened(own))
        return ends.clamp(*(self._whole if box is None else box))

    def neighbours(self, centre: Tensor) -> Tensor:
        """Return the `k x d` points that are one click of one knob from a `1 x d` point."""
        result = [centre[:0]]
        for each in self._clicking:
            clicks = each.neighbours(centre[0, self._slices[each]])
            result.append(centre.repeat(len(clicks), 1))
            result[-1][:, self._slices[each]] = clicks
        return torch.cat(result)

    def marked(self, is_marked: Callable[[Axis], object]) -> Tensor:
        """Mark the `d` columns of some axes."""
        return torch.tensor([bool(is_marked(self.axes[name])) for name in self.columns])

    def wholly(self, marks: Tensor) -> Tensor:
        """Keep those of `d` marks that hold for all columns of their variable."""
        return self.marked(lambda each: marks[self._slices[each]].all())

    def distances(self, start: Tensor, X: Tensor) -> Tensor:
        """Return how many steps lie between a `1 x d` point and each of `k x d`, with fractions."""
        return ((self._straight(X) - self._straight(start)).abs() / self._strides).amax(dim=-1)

    def steps(self, start: Tensor, end: Tensor) -> int:
        """Return the number of moves from one `1 x d` point to another, which is at least 1."""
        return max(1, math.ceil(float(self.distances(start, end).max()) - ROUNDING))

    def line(self, start: Tensor, end: Tensor) -> Tensor:
        """Return the fewest evenly spaced `k x d` stops from one `1 x d` point to another."""
        count = self.steps(start, end)
        shares = torch.arange(1, count, dtype=start.dtype)[:, None] / count
        return torch.cat([self._bent(self._straight(start).lerp(self._straight(end), shares)), end])

    def hurried(self, start: Tensor, end: Tensor) -> Tensor:
        """Return the `k x d` stops between two `1 x d` points if each knob goes at its limit."""
        reach = torch.arange(1, self.steps(start, end) + 1)[:, None] * self._strides
        start, end = self._straight(start), self._straight(end)
        return self._bent(end.clamp(start - reach, start + reach))

    def adjacent(self, X: Tensor) -> Tensor:
        """Return whether one move leads from each of `k x d` points to each other."""
        X = self._straight(X) / self._strides
        return torch.cdist(X, X, p=math.inf) <= 1 + ROUNDING

    def _straight(self, X: Tensor) -> Tensor:
        """A step limit holds in physical units, also for a logarithmic knob."""
        return self._changed(X, self._curved, lambda each, own: each.numbers(own).unsqueeze(-1))

    def _bent(self, X: Tensor) -> Tensor:
        return self.snapped(self._changed(X, self._curved, lambda a, own: a.columns(own[..., 0])))

    def _changed(
        self, X: Tensor, axes: list[Axis], change: Callable[[Axis, Tensor], Tensor]
    ) -> Tensor:
        X = X.clone() if axes else X
        for each in axes:
            X[..., self._slices[each]] = change(each, X[..., self._slices[each]])
        return X


def _context(names: Any) -> list[str]:
    names = [names] if isinstance(names, str) else [] if names is None else names
    if not isinstance(names, list | tuple) or not all(n and isinstance(n, str) for n in names):
        raise checks.InputError(
            f"context must list names, but got {names!r:.80}. Pass for example ['temperature']."
        )
    checks.integer("The number of names in context", len(names), 0, MAX_CONTEXTS)
    return list(names)
