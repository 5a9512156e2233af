"""The scales along which a knob is searched. To add one, subclass `Scale` and list it here."""

from pkgutil import resolve_name

from kids_bo.tuning.task.scales.base import Linear, Scale

__all__ = ["SCALES", "Linear", "Scale", "scale_for"]

# The key that chooses a scale in a variable's dict, and the scale's module and class.
SCALES = {
    "log": "kids_bo.tuning.task.scales.logarithmic:Logarithmic",
}


def scale_for(key: str | None) -> Scale:
    """Return the scale of a key in `SCALES`. A variable without such a key is linear."""
    if key is None:
        return Linear()
    return resolve_name(SCALES[key])()
