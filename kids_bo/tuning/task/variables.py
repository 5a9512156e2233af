"""One knob: what it can be set to, and how far it may move, in physical units.

A *value* is what the user sets and tells. Its *number* is the same for most knobs, and the
value's place in the list for a category. A *trait* is an entry of the dict that describes a knob.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from kids_bo import checks
from kids_bo.tuning.task.grids import ROUNDING, Grid, Listed, Steps
from kids_bo.tuning.task.scales import SCALES, Linear, Scale, scale_for
from kids_bo.tuning.task.scales.logarithmic import Logarithmic

TRAITS = ("bounds", "values", "step", *SCALES, "unit", "backlash")
# The longest list of values that a knob may have.
MAX_VALUES = 10_000
# A list of texts must be shorter, since each text takes a column of the model.
MAX_CATEGORIES = 30
# With more steps between its bounds, rounding could hardly tell a knob's neighbours apart.
MAX_STEPS = 1e12


@dataclass(frozen=True)
class Variable:
    """A knob whose values are numbers.

    Attributes:
        stored: Its bounds or its traits, as a journal holds them.
        max_step: The longest move from one setting to the next.
        grid: The numbers that it can take, if those are not all between its bounds.
        scale: The scale along which it is searched.
        backlash: How far its true position may lag behind its setpoint.
    """

    name: str
    lower: float
    upper: float
    stored: Any
    max_step: float = math.inf
    grid: Grid | None = None
    scale: Scale = field(default_factory=Linear)
    unit: str = ""
    backlash: float = 0.0

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def log(self) -> bool:
        return isinstance(self.scale, Logarithmic)

    @property
    def stride(self) -> float:
        """How far the longest move gets."""
        return self.grid.stride(self.max_step) if self.grid else self.max_step

    def checked(self, where: str, value: Any) -> Any:
        """Return a value that was told. It may lie outside the bounds, or off the grid."""
        return checks.finite(f"{self.name!r} in {where}", value)

    def inside(self, where: str, value: Any) -> Any:
        """Return a checked value as the knob takes it, or raise if the knob cannot take it."""
        nearest = self.clipped(value)
        slack = ROUNDING * self.grid.widest_gap if self.grid else 0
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
        """Return the least and the largest number that may follow `last`, which may be `None`."""
        step = self.max_step
        if last is None or step == math.inf:
            return self.lower, self.upper
        lower = max(self.lower, _moved(last, -step))
        upper = min(self.upper, _moved(last, step))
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
        index = self.grid.nearest(torch.tensor(value, dtype=torch.float64))
        return self.grid.value(int(index))


@dataclass(frozen=True)
class Category(Variable):
    """A knob whose values have no order. A value's number is its place in `known`.

    Attributes:
        offered: The values that may be asked for.
        known: Those, and any that the run offered before its variables were changed.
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
    """Return a variable from its bounds or its traits.

    Args:
        earlier: The same variable before the run's arguments were changed.
    """
    traits = _checked_traits(name, given)
    knob = _ranged(name, traits) if "bounds" in traits else _listed(name, traits["values"])
    knob = replace(knob, max_step=_max_step(name, max_step))
    knob = _with_traits(knob, traits)
    if earlier is not None:
        knob = _continued(knob, earlier)
    _refuse_contradictions(knob)
    return knob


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


def _checked_traits(name: str, given: Any) -> dict[str, Any]:
    """Return a knob's description as a dict, with either `bounds` or `values`."""
    where = f"The variable {name!r}"
    if isinstance(given, list | tuple) and given and all(isinstance(each, str) for each in given):
        raise checks.InputError(
            f"the bounds of {name!r} must be numbers, but got {given!r:.80}. For a list of "
            "categories, pass {'values': [...]}."
        )
    if not isinstance(given, Mapping):
        return {"bounds": given}
    traits = checks.named(where, given, (), TRAITS)
    if ("bounds" in traits) == ("values" in traits) or traits.keys() >= {"values", "step"}:
        raise checks.InputError(
            f"{where} needs either 'bounds', with or without a 'step', or 'values', but has "
            f"{checks.listed(traits)}. Pass for example {{'bounds': (1, 7), 'step': 1}}."
        )
    return traits


def _ranged(name: str, traits: dict[str, Any]) -> Variable:
    """Return a knob that is given by its bounds, and perhaps a step."""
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
    last_step = grid.value(grid.size - 1)
    return Variable(name, lower, last_step, stored | {"step": step}, grid=grid)


def _listed(name: str, given: Any) -> Variable:
    """Return a knob that is given by a list of its values."""
    where = f"The values of {name!r}"
    is_list = hasattr(given, "__len__") and not isinstance(given, str | Mapping)
    if not is_list or not 1 <= len(given) <= MAX_VALUES:
        raise checks.InputError(
            f"{where} must be a list of 1 to {MAX_VALUES:,} numbers or texts, but got "
            f"{given!r:.80}. Pass for example ['in', 'out']."
        )
    values = list(dict.fromkeys(each.item() if hasattr(each, "item") else each for each in given))
    if all(isinstance(each, str) for each in values):
        is_unordered = isinstance(given, set | frozenset)
        return _category(name, sorted(values) if is_unordered else values)
    for each in values:
        checks.finite(f"{where} must be all text or all numbers. Each", each)
    values = sorted(each if isinstance(each, int) else float(each) for each in values)
    lower, upper = float(values[0]), float(values[-1])
    return Variable(name, lower, upper, {"values": values}, grid=Listed(values))


def _category(name: str, values: list[str]) -> Category:
    if odd := [each for each in values if not each or each != each.strip()]:
        raise checks.InputError(
            f"The values of {name!r} must not be empty, or begin or end with a space, which a log "
            f"would lose, but one is {odd[0]!r}. Rename it."
        )
    checks.integer(f"The number of values of {name!r}", len(values), 1, MAX_CATEGORIES)
    return Category(name, 0, len(values) - 1, {"values": values}, offered=values, known=values)


def _with_traits(knob: Variable, traits: dict[str, Any]) -> Variable:
    """Give a knob its scale, unit and backlash, and store those that are not the default."""
    unit = traits.get("unit") or ""
    for key in SCALES:
        flag = traits.get(key) or False
        if flag not in (True, False) or not isinstance(unit, str):
            raise checks.InputError(
                f"For {knob.name!r}, {key!r} must be true or false, and 'unit' text, but they are "
                f"{flag!r} and {unit!r}. Correct them."
            )
    scale_key = _scale_key(knob.name, traits)
    backlash = checks.number(f"The backlash of {knob.name!r}", traits.get("backlash") or 0)

    stored = dict(knob.stored)
    if scale_key:
        stored[scale_key] = True
    if unit:
        stored["unit"] = unit
    if backlash:
        stored["backlash"] = backlash
    is_held = knob.lower == knob.upper
    return replace(
        knob,
        stored=stored["bounds"] if list(stored) == ["bounds"] else stored,
        scale=scale_for(scale_key),
        unit=unit,
        # A knob that is held has nothing to lag behind.
        backlash=0.0 if is_held else backlash,
    )


def _scale_key(name: str, traits: dict[str, Any]) -> str | None:
    """Return the key of `SCALES` that some traits set, or `None` for a linear knob."""
    keys = [key for key in SCALES if traits.get(key)]
    if len(keys) > 1:
        raise checks.InputError(
            f"The variable {name!r} can have one scale, but has {checks.listed(keys)}. Keep one."
        )
    return keys[0] if keys else None


def _continued(knob: Variable, earlier: Variable) -> Variable:
    """Return a changed knob such that the readings so far keep their numbers."""
    if type(earlier) is not type(knob):
        raise checks.InputError(
            f"The variable {knob.name!r} cannot change between numbers and text within a run. "
            "Start a new one."
        )
    if isinstance(knob, Category) and isinstance(earlier, Category):
        return replace(knob, known=list(dict.fromkeys(earlier.known + knob.known)))
    return knob


def _refuse_contradictions(knob: Variable) -> None:
    name, width = knob.name, knob.upper - knob.lower
    needs_order = not knob.scale.is_linear or knob.backlash or knob.max_step < math.inf
    if isinstance(knob, Category) and needs_order:
        raise checks.InputError(
            f"The values of {name!r} are text and have no order, so it can have no max_step, "
            f"{checks.listed(SCALES)} or 'backlash'. Leave that out."
        )
    knob.scale.check_bounds(name, knob.lower, knob.upper)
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
    """Return `value + step`, rounded toward `value` so that no move passes its limit."""
    moved = value + step
    # `fsum` adds without rounding, and so gives the error of the plain sum.
    has_overshot = math.isinf(moved) or math.fsum((moved, -value, -step)) / step > 0
    return math.nextafter(moved, value) if has_overshot else moved
