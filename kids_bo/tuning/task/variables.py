"""One knob: what it can be set to, and how far it may move, in physical units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from kids_bo import checks
from kids_bo.tuning.task.grids import ROUNDING, Grid, Listed, Steps

TRAITS = ("bounds", "values", "step", "log", "unit", "backlash")
MAX_VALUES, MAX_CATEGORIES, MAX_STEPS = 10_000, 30, 1e12


@dataclass(frozen=True)
class Variable:
    """A knob whose values are numbers. `stored` is its description, for a journal."""

    name: str
    lower: float
    upper: float
    stored: Any
    max_step: float = math.inf
    grid: Grid | None = None
    log: bool = False
    unit: str = ""
    backlash: float = 0.0

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def stride(self) -> float:
        """How far the longest move gets."""
        return self.grid.stride(self.max_step) if self.grid else self.max_step

    def checked(self, where: str, value: Any) -> Any:
        """Return a value that was told. It may lie outside the bounds, or off the grid."""
        return checks.finite(f"{self.name!r} in {where}", value)

    def inside(self, where: str, value: Any) -> Any:
        """Return a checked value as the knob takes it, which it must be able to."""
        nearest, slack = self.clipped(value), ROUNDING * self.grid.widest_gap if self.grid else 0
        if abs(nearest - value) <= slack:
            return nearest
        if self.lower <= value <= self.upper:
            raise checks.InputError(
                f"{where} of {self.name!r} must be one of its steps or values, but is {value!r}. "
                f"The nearest is {nearest!r}."
            )
        raise checks.InputError(
            f"{where} of {self.name!r} must lie within its bounds ({self.lower!r}, "
            f"{self.upper!r}), but is {value!r}. Move it, or widen the bounds."
        )

    def number(self, value: Any) -> float:
        return value

    def value(self, number: float) -> Any:
        return number

    def reach(self, last: Any) -> tuple[float, float]:
        """Return the least and the largest number that may follow a value, or `None`, exactly."""
        lower, upper, step = self.lower, self.upper, self.max_step
        if last is None or step == math.inf:
            return lower, upper
        lower, upper = max(lower, _moved(last, -step)), min(upper, _moved(last, step))
        if self.grid:
            first, final = self.grid.within(lower, upper)
            if first <= final:
                return self.grid.value(first), self.grid.value(final)
        elif lower <= upper:
            return lower, upper
        raise checks.InputError(
            f"{self.name!r} was last at {last!r}, more than its max_step of {step:g} outside "
            f"its bounds ({self.lower!r}, {self.upper!r}). Move it back by hand, and tell a "
            "reading from there."
        )

    def clipped(self, value: Any, last: Any = None) -> Any:
        """Return the nearest value that the knob can take after `last`."""
        lower, upper = self.reach(last)
        value = min(max(value, lower), upper)
        if self.grid is None:
            return value
        return self.grid.value(int(self.grid.nearest(torch.tensor(value, dtype=torch.float64))))


@dataclass(frozen=True)
class Category(Variable):
    """A knob whose values have no order. A value's number is its place in `known`.

    Attributes:
        known: All values that the run has had, of which `offered` may be asked for.
    """

    offered: list[str] = field(default_factory=list)
    known: list[str] = field(default_factory=list)

    def checked(self, where: str, value: Any) -> str:
        return str(checks.one_of(f"{self.name!r} in {where}", value, self.known))

    def inside(self, where: str, value: Any) -> str:
        return checks.one_of(f"{self.name!r} in {where}", value, self.offered)

    def number(self, value: Any) -> float:
        return self.known.index(value) if isinstance(value, str) else math.nan

    def value(self, number: float) -> str:
        return self.known[int(number)]

    def clipped(self, value: Any, last: Any = None) -> str:
        return value if value in self.offered else self.offered[0]


def variable(name: str, given: Any, max_step: Any, earlier: Variable | None = None) -> Variable:
    """Return a variable from its bounds or its traits, and what it was before a change."""
    where = f"The variable {name!r}"
    traits = (
        checks.named(where, given, (), TRAITS) if isinstance(given, Mapping) else {"bounds": given}
    )
    if isinstance(given, list | tuple) and given and all(isinstance(each, str) for each in given):
        raise checks.InputError(
            f"the bounds of {name!r} must be numbers, but got {given!r:.80}. For a list of "
            "categories, pass {'values': [...]}."
        )
    if ("bounds" in traits) == ("values" in traits) or traits.keys() >= {"values", "step"}:
        raise checks.InputError(
            f"{where} needs either 'bounds', with or without a 'step', or 'values', but has "
            f"{checks.listed(traits)}. Pass for example {{'bounds': (1, 7), 'step': 1}}."
        )
    result = _ranged(name, traits) if "bounds" in traits else _listed(name, traits["values"])
    result = _with_traits(replace(result, max_step=_max_step(name, max_step)), traits)
    if earlier is not None and type(earlier) is not type(result):
        raise checks.InputError(
            f"{where} cannot change between numbers and text within a run. Start a new one."
        )
    if isinstance(result, Category) and isinstance(earlier, Category):
        result = replace(result, known=list(dict.fromkeys(earlier.known + result.known)))
    _refuse_contradictions(result)
    return result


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


def _ranged(name: str, traits: dict[str, Any]) -> Variable:
    lower, upper = interval(f"the bounds of {name!r}", traits["bounds"])
    if not math.isfinite(upper - lower):
        raise checks.InputError(
            f"the bounds of {name!r} must be finite, but got {traits['bounds']!r}. Give the range "
            "to search."
        )
    stored: dict[str, Any] = {"bounds": [lower, upper]}
    if traits.get("step") is None:
        return Variable(name, lower, upper, stored)
    step = checks.number(f"The step of {name!r}", traits["step"], strict=True)
    if lower < upper and not 1 - ROUNDING <= (upper - lower) / step <= MAX_STEPS:
        raise checks.InputError(
            f"The step of {name!r} must fit its bounds 1 to {MAX_STEPS:g} times, but is {step:g}. "
            "Correct it, or leave it out."
        )
    grid = Steps(lower, upper, step)
    return Variable(name, lower, grid.value(grid.size - 1), stored | {"step": step}, grid=grid)


def _listed(name: str, given: Any) -> Variable:
    where = f"The values of {name!r}"
    is_list = hasattr(given, "__len__") and not isinstance(given, str | Mapping)
    if not is_list or not 1 <= len(given) <= MAX_VALUES:
        raise checks.InputError(
            f"{where} must be a list of 1 to {MAX_VALUES:,} numbers or texts, but got "
            f"{given!r:.80}. Pass for example ['in', 'out']."
        )
    values = list(dict.fromkeys(each.item() if hasattr(each, "item") else each for each in given))
    if all(isinstance(each, str) for each in values):
        values = sorted(values) if isinstance(given, set | frozenset) else values
        if odd := [each for each in values if not each or each != each.strip()]:
            raise checks.InputError(
                f"{where} must not be empty, or begin or end with a space, which a log would lose, "
                f"but one is {odd[0]!r}. Rename it."
            )
        checks.integer(f"The number of values of {name!r}", len(values), 1, MAX_CATEGORIES)
        return Category(name, 0, len(values) - 1, {"values": values}, offered=values, known=values)
    for each in values:
        checks.finite(f"{where} must be all text or all numbers. Each", each)
    values = sorted(each if isinstance(each, int) else float(each) for each in values)
    return Variable(
        name, float(values[0]), float(values[-1]), {"values": values}, grid=Listed(values)
    )


def _with_traits(plain: Variable, traits: dict[str, Any]) -> Variable:
    name, log, unit = plain.name, traits.get("log") or False, traits.get("unit") or ""
    if log not in (True, False) or not isinstance(unit, str):
        raise checks.InputError(
            f"For {name!r}, 'log' must be true or false, and 'unit' text, but they are {log!r} "
            f"and {unit!r}. Correct them."
        )
    backlash = checks.number(f"The backlash of {name!r}", traits.get("backlash") or 0)
    own: dict[str, Any] = {"log": bool(log), "unit": unit, "backlash": backlash}
    stored = plain.stored | {trait: each for trait, each in own.items() if each}
    # A knob that is held has nothing to lag behind.
    own["backlash"] *= plain.lower < plain.upper
    return replace(plain, stored=stored["bounds"] if list(stored) == ["bounds"] else stored, **own)


def _refuse_contradictions(knob: Variable) -> None:
    name, width = knob.name, knob.upper - knob.lower
    if isinstance(knob, Category) and (knob.log or knob.backlash or knob.max_step < math.inf):
        raise checks.InputError(
            f"The values of {name!r} are text and have no order, so it can have no max_step, "
            "'log' or 'backlash'. Leave that out."
        )
    if knob.log and knob.lower <= 0:
        raise checks.InputError(
            f"The bounds of {name!r} must lie above 0, since it is logarithmic, but begin at "
            f"{knob.lower!r}. Give the least value that matters, such as 1e-6."
        )
    if knob.grid and width and knob.max_step < knob.grid.widest_gap * (1 - ROUNDING):
        raise checks.InputError(
            f"max_step of {name!r} must be at least its own step, {knob.grid.widest_gap:g}, but "
            f"is {knob.max_step:g}. Raise it."
        )
    if 0 < width <= 2 * knob.backlash:
        raise checks.InputError(
            f"The backlash of {name!r} must be less than half of its range, but is "
            f"{knob.backlash:g}. Give it in the variable's units."
        )


def _max_step(name: str, step: Any) -> float:
    where = f"max_step of {name!r}"
    if step is None or checks.scalar(where, step) == math.inf:
        return math.inf
    return checks.number(where, step, strict=True)


def _moved(value: float, step: float) -> float:
    """Return `value + step`, rounded toward `value`."""
    moved = value + step
    overshot = math.isinf(moved) or math.fsum((moved, -value, -step)) / step > 0
    return math.nextafter(moved, value) if overshot else moved
