"""Numbers with as many digits as mean something."""

import math
from typing import Any

from kids_bo.tuning.task.variables import Variable

# The least change of a knob that is shown, as a share of the lesser of its range and ten steps.
RESOLUTION = 1e-3
# Numbers with these exponents are spelt without one: from 0.0001 to 9999999.
PLAIN_EXPONENTS = range(-4, 7)
# More decimals than these would show the rounding of floating point.
MAX_DECIMALS = 12


def rounded(value: float, unit: float, sign: str = "") -> str:
    """Spell a number down to the first digit of a unit. `sign="+"` always shows its sign."""
    if not math.isfinite(value):
        return "undefined"
    if not 0 < unit < math.inf:
        return f"{value or 0:{sign}.6g}"
    last_exponent = math.floor(math.log10(unit))
    value = round(value, -last_exponent)
    if value == 0:
        return "0"
    exponent = math.floor(math.log10(abs(value)))
    if exponent in PLAIN_EXPONENTS:
        decimals, form = -last_exponent, "f"
    else:
        decimals, form = exponent - last_exponent, "e"
    return f"{value:{sign}.{min(max(decimals, 0), MAX_DECIMALS)}{form}}"


def with_error(mean: float, std: float, sign: str = "") -> str:
    """Spell `mean ± std`. The error gets two digits, and the mean ends at the same place."""
    return f"{rounded(mean, std / 10, sign)} ± {rounded(std, std / 10)}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def span(ends: tuple[float, float]) -> str:
    lower, upper = ends
    if math.isinf(lower) or math.isinf(upper):
        return f"at most {upper:g}" if math.isinf(lower) else f"at least {lower:g}"
    return f"from {lower:g} to {upper:g}"


def of_knob(knob: Variable, value: Any) -> str:
    """Spell a knob's value. One on a grid keeps all its digits."""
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
