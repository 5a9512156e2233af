"""Named variables in physical units, and their map to the model's points."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from kids_bo import checks

MAX_VARIABLES = 50
# In units: a step that the limit allows or, without one, a tenth of the range.
STEP = 0.1
# In units. Settings further off teach nothing, and their squares could overflow.
FARTHEST = 100
# As a share of a step.
ROUNDING = 1e-9

Setting = dict[str, float]


class Variable(NamedTuple):
    lower: float
    upper: float
    step: float

    def reach(self, name: str, last: float) -> tuple[float, float]:
        """Return the ends of the interval that the bounds and the step limit allow, exactly."""
        lower, upper = self.lower, self.upper
        if self.step < math.inf:
            lower, upper = max(lower, _moved(last, -self.step)), min(upper, _moved(last, self.step))
        if lower > upper:
            raise checks.InputError(
                f"{name!r} was last at {last!r}, more than its max_step of {self.step:g} outside "
                f"its bounds ({self.lower!r}, {self.upper!r}). Move it back by hand, and tell a "
                "reading from there."
            )
        return lower, upper


class Space:
    """Points have a column for each variable that is free to move.

    A column's unit is the variable's range or, if steps are short, the part that a run can see.
    """

    def __init__(self, variables: Any, max_step: Any, earlier: "Space | None" = None) -> None:
        variables = checks.named("variables", variables, ())
        if not 1 <= len(variables) <= MAX_VARIABLES:
            raise checks.InputError(
                f"variables must have 1 to {MAX_VARIABLES} entries, which is the limit, but has "
                f"{len(variables)}. Tune them in groups."
            )
        steps = checks.named("max_step", {} if max_step is None else max_step, (), variables)
        self.variables = {
            name: Variable(*_bounds(name, bounds), _step(name, steps.get(name)))
            for name, bounds in variables.items()
        }
        widths = {name: upper - lower for name, (lower, upper, _) in self.variables.items()}
        # A variable that is held from now on keeps its column, since the readings differ in it.
        self._widths: dict[str, float] = (earlier._widths if earlier else {}) | {
            name: width for name, width in widths.items() if width
        }
        self.free = [name for name in variables if name in self._widths] or list(variables)[:1]
        columns = torch.tensor([self.variables[name] for name in self.free], dtype=torch.float64)
        self._lower, _, steps = columns.T
        width = columns.new_tensor([self._widths.get(name, 1) for name in self.free])
        self._unit = (steps / STEP).clamp(width / FARTHEST, width)
        self._step = steps / self._unit

    def checked(self, where: str, setting: Any) -> Setting:
        """Return a setting as finite floats. It may lie outside the bounds."""
        setting = checks.named(where, setting, self.variables, self.variables)
        return {
            name: checks.finite(f"{name!r} in {where}", setting[name]) for name in self.variables
        }

    def inside(self, where: str, setting: Any) -> Setting:
        """Return a setting as finite floats, which must lie within the bounds."""
        setting = self.checked(where, setting)
        for name, value in setting.items():
            lower, upper, _ = self.variables[name]
            if not lower <= value <= upper:
                raise checks.InputError(
                    f"{where} of {name!r} must lie within its bounds ({lower!r}, {upper!r}), but "
                    f"is {value!r}. Move it, or widen the bounds."
                )
        return setting

    def reach(self, last: Setting | None) -> tuple[Setting, Setting]:
        """Return the lowest and the highest setting that may follow `last`."""
        ends = {
            name: variable[:2] if last is None else variable.reach(name, last[name])
            for name, variable in self.variables.items()
        }
        return {name: ends[name][0] for name in ends}, {name: ends[name][1] for name in ends}

    def clipped(self, setting: Setting, last: Setting | None = None) -> Setting:
        lower, upper = self.reach(last)
        return {name: min(max(setting[name], lower[name]), upper[name]) for name in lower}

    def box(self, last: Setting | None = None) -> Tensor:
        """Return the `2 x d` corners of the points that may follow `last`."""
        return self.points(self.reach(last))

    def points(self, settings: Sequence[Mapping[str, float]]) -> Tensor:
        """Return the `n x d` points of settings."""
        rows = [[setting[name] for name in self.free] for setting in settings]
        values = self._lower.new_tensor(rows).reshape(len(rows), len(self.free))
        return ((values - self._lower) / self._unit).clamp(-FARTHEST, 2 * FARTHEST)

    def values(self, X: Tensor, clipped: bool = True) -> dict[str, Tensor]:
        """Return each variable's `...` values at `... x d` points."""
        columns = dict(zip(self.free, (self._lower + self._unit * X).unbind(-1), strict=True))
        if clipped:
            columns = {name: x.clamp(*self.variables[name][:2]) for name, x in columns.items()}
        return {
            name: columns[name] if name in columns else X.new_full(X.shape[:-1], variable.lower)
            for name, variable in self.variables.items()
        }

    def distances(self, start: Tensor, X: Tensor) -> Tensor:
        """Return how many steps lie between a `1 x d` point and each of `k x d`, with fractions."""
        return ((X - start).abs() / self._step).amax(dim=-1)

    def steps(self, start: Tensor, end: Tensor) -> int:
        """Return the number of moves from one `1 x d` point to another, which is at least 1."""
        return max(1, math.ceil(float(self.distances(start, end).max()) - ROUNDING))

    def hurried(self, start: Tensor, end: Tensor) -> Tensor:
        """Return the `k x d` stops between two `1 x d` points if each knob goes at its limit."""
        reach = torch.arange(1, self.steps(start, end) + 1)[:, None] * self._step
        return end.clamp(start - reach, start + reach)

    def adjacent(self, X: Tensor) -> Tensor:
        """Return whether one move leads from each of `k x d` points to each other."""
        return torch.cdist(X / self._step, X / self._step, p=math.inf) <= 1 + ROUNDING

    def walk(self, last: Setting, stops: Tensor, goal: Setting) -> list[Setting]:
        """Return the settings at `k x d` stops, of which the last is the goal, in exact steps."""
        settings = [last]
        for point in stops[:-1]:
            settings.append(self.clipped(self.setting(point), settings[-1]))
        # Rounding may leave the goal a hair out of reach, which takes one more move.
        while len(settings) == len(stops) or settings[-1] != goal:
            settings.append(self.clipped(goal, settings[-1]))
        return settings[1:]

    def setting(self, point: Tensor) -> Setting:
        """Return the setting at a point, within the bounds."""
        held = {name: variable.lower for name, variable in self.variables.items()}
        values = (self._lower + self._unit * point).tolist()
        return self.clipped(held | dict(zip(self.free, values, strict=True)))


def interval(what: str, ends: Any) -> tuple[float, float]:
    """Return a pair of ordered ends, either of which may be infinite or `None`."""
    try:
        lower, upper = list([] if isinstance(ends, str | Mapping | set) else ends)
    except (TypeError, ValueError):
        raise checks.InputError(
            f"{what} must be a pair (lower, upper), but got {ends!r}. Pass for example (0, 30)."
        ) from None
    lower = -math.inf if lower is None else checks.scalar(f"Each of {what}", lower)
    upper = math.inf if upper is None else checks.scalar(f"Each of {what}", upper)
    if not lower <= upper:
        raise checks.InputError(
            f"{what} must be two numbers, the lower one first, but got {ends!r}. Correct them."
        )
    return lower, upper


def _bounds(name: str, bounds: Any) -> tuple[float, float]:
    lower, upper = interval(f"the bounds of {name!r}", bounds)
    if not math.isfinite(upper - lower):
        raise checks.InputError(
            f"the bounds of {name!r} must be finite, but got {bounds!r}. Give the range to search."
        )
    return lower, upper


def _step(name: str, step: Any) -> float:
    where = f"max_step of {name!r}"
    if step is None or checks.scalar(where, step) == math.inf:
        return math.inf
    return checks.number(where, step, strict=True)


def _moved(value: float, step: float) -> float:
    """Return `value + step`, rounded toward `value`."""
    moved = value + step
    overshot = math.isinf(moved) or math.fsum((moved, -value, -step)) / step > 0
    return math.nextafter(moved, value) if overshot else moved
