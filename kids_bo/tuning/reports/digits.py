"""Numbers with as many digits as mean something."""

import math
from typing import Any

from kids_bo.tuning.task.variables import Variable

# As a share of a knob's range, or of ten steps if that is less, the least change that is shown.
RESOLUTION = 1e-3


def rounded(value: float, unit: float, sign: str = "") -> str:
    """Spell a number down to the first digit of a unit."""
    if not math.isfinite(value):
        return "undefined"
    if not 0 < unit < math.inf:
        return f"{value or 0:{sign}.6g}"
    place = math.floor(math.log10(unit))
    if not (value := round(value, -place)):
        return "0"
    size = math.floor(math.log10(abs(value)))
    if -4 <= size < 7:
        return f"{value:{sign}.{min(max(-place, 0), 12)}f}"
    return f"{value:{sign}.{min(max(size - place, 0), 12)}e}"


def with_error(mean: float, std: float, sign: str = "") -> str:
    """An error gets two digits, and its mean goes as far."""
    return f"{rounded(mean, std / 10, sign)} ± {rounded(std, std / 10)}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def span(ends: tuple[float, float]) -> str:
    lower, upper = ends
    if math.isinf(lower) or math.isinf(upper):
        return f"at most {upper:g}" if math.isinf(lower) else f"at least {lower:g}"
    return f"from {lower:g} to {upper:g}"


def of_knob(knob: Variable, value: Any) -> str:
    """A value of a grid keeps all its digits."""
    if isinstance(value, str):
        return value
    return f"{value:.12g}" if knob.grid else rounded(value, _unit(knob, value))


def change_of_knob(knob: Variable, old: Any, new: Any) -> str:
    if isinstance(new, str):
        return "" if old == new else "switched"
    if knob.grid and old != new:
        return f"{new - old:+.9g}"
    return rounded(new - old, _unit(knob, max(abs(old), abs(new))), "+")


def _unit(knob: Variable, value: float) -> float:
    """Return the least change of a knob that is worth showing near a value."""
    magnitude = knob.scale.magnitude(value, knob.upper - knob.lower)
    return RESOLUTION * min(magnitude, 10 * knob.max_step)
