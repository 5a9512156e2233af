"""The task that a dump describes, as the arguments of a `Tuner`."""

import math
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from kids_bo import checks
from kids_bo.tuning.records.dumps.loading import Dump, as_cell, as_mapping, is_json
from kids_bo.tuning.task.scales import SCALES

# The fields of `IDSGenerator` that are one value each, and their types.
PLAIN_OPTIONS = {"drift": str, "policy": str, "beta": float, "caution": float, "seed": int}

Domains = dict[str, dict[str, Any]]


def arguments_of(dump: Dump) -> dict[str, Any]:
    """Return the arguments of `Tuner` that a dump holds."""
    variables = as_mapping(dump.vocs.get("variables"))
    objectives = as_mapping(dump.vocs.get("objectives"))
    constraints = as_mapping(dump.vocs.get("constraints"))
    fields = _given_fields(dump.generator)
    try:
        if len(objectives) != 1:
            raise ValueError(f"it has {len(objectives)} objectives, and not one")
        ((objective, sense),) = objectives.items()
        context = [name for name, each in variables.items() if "contextual" in _kind(each)]
        domains = {
            name: _domain(name, each) for name, each in variables.items() if name not in context
        }
        limits = {name: _limits(name, each) for name, each in constraints.items()}
        task = {
            "variables": {name: each | _knob_traits(dump, name) for name, each in domains.items()},
            "context": context,
            _sense(sense): objective,
            "constraints": limits,
        }
        if fields.get("name") == "ids":
            return task | _our_options(dump, fields)
        if shares := [float(share) for share in fields.get("max_travel_distances", ())]:
            return task | {"max_step": _xopts_steps(dump, domains, shares)}
        return task
    except (ValueError, TypeError) as error:
        raise checks.InputError(
            f"'{dump.path}' does not describe a task for the Tuner: {error}. Name a TOML file of "
            "variables after it."
        ) from error


def _given_fields(generator: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in generator.items() if as_cell(value)}


def _our_options(dump: Dump, fields: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that an `IDSGenerator` has as its fields."""
    options = {name: kind(fields[name]) for name, kind in PLAIN_OPTIONS.items() if name in fields}
    for option in {"start", "max_step"} & fields.keys():
        # An infinite step is dumped as a missing one.
        entries = as_mapping(fields[option]).items()
        options[option] = {name: float(as_cell(value) or "inf") for name, value in entries}
    formulas = as_mapping(fields.get("formulas"))
    options["formulas"] = _constants(dump) | formulas if formulas else {}
    instruments = as_mapping(fields.get("instruments")).items()
    options["instruments"] = {name: _instrument_traits(each) for name, each in instruments}
    return options


def _xopts_steps(dump: Dump, domains: Domains, shares: list[float]) -> dict[str, float]:
    """Xopt's own limit on a move is a share of each range, in the order of the variables."""
    bounds = {name: each["bounds"] for name, each in domains.items() if "bounds" in each}
    may_be_reordered = not is_json(dump.path) and list(bounds) == sorted(bounds)
    if may_be_reordered and len(set(shares)) > 1:
        warnings.warn(
            f"'{dump.path}' lists its variables by name, so it is unknown which of "
            f"max_travel_distances is whose. The least, {min(shares):g}, now holds for all. "
            "For other steps, name a TOML file after it.",
            stacklevel=4,
        )
        shares = [min(shares)] * len(shares)
    pairs = zip(bounds.items(), shares, strict=True)
    return {name: share * (upper - lower) for (name, (lower, upper)), share in pairs}


def _constants(dump: Dump) -> dict[str, float]:
    """Return those of Xopt's constants that are numbers, which formulas may name."""
    result = {}
    for name, constant in as_mapping(dump.vocs.get("constants")).items():
        with suppress(ValueError, TypeError):
            result[name] = float(as_mapping(constant).get("value", constant))
    return result


def _knob_traits(dump: Dump, name: str) -> dict[str, Any]:
    kinds: dict[str, Callable[[Any], Any]] = {"step": float, "backlash": float}
    kinds |= dict.fromkeys(SCALES, _is_true)
    knobs = as_mapping(dump.generator.get("knobs"))
    traits = as_mapping(knobs.get(name))
    return {trait: kinds.get(trait, str)(each) for trait, each in traits.items() if as_cell(each)}


def _instrument_traits(instrument: Any) -> dict[str, Any]:
    return {
        trait: float(value) if trait == "cost" else _is_true(value)
        for trait, value in as_mapping(instrument).items()
    }


def _is_true(value: Any) -> bool:
    return str(value).lower() in ("true", "1")


def _kind(entry: Any) -> str:
    """Return the kind of an entry of the VOCS, which each release spells its own way."""
    if isinstance(entry, dict):
        entry = entry.get("type")
    elif isinstance(entry, list):
        entry = entry[0] if entry else None
    return re.sub("objective|constraint|_", "", as_cell(entry).lower())


def _sense(objective: Any) -> str:
    if (kind := _kind(objective)) not in ("minimize", "maximize"):
        raise ValueError(
            f"its objective is to {kind or 'do nothing'}, and not to minimize or maximize"
        )
    return kind


def _domain(name: str, variable: Any) -> dict[str, Any]:
    if isinstance(variable, dict) and (values := variable.get("values")):
        # YAML writes a set as a mapping without values.
        return {"values": sorted(map(float, values))}
    ends = variable.get("domain") if isinstance(variable, dict) else variable
    if not isinstance(ends, list) or len(ends) != 2:
        raise ValueError(f"the variable {name!r} has no lower and upper bound")
    lower, upper = map(float, ends)
    if "int" in as_cell(as_mapping(variable).get("dtype")):
        return {"bounds": [math.ceil(lower), math.floor(upper)], "step": 1}
    return {"bounds": [lower, upper]}


def _limits(name: str, constraint: Any) -> list[float | None]:
    if isinstance(constraint, dict):
        values = constraint.get("range") or [constraint.get("value")]
    else:
        values = constraint[1:] if isinstance(constraint, list) else []
    match _kind(constraint), values:
        case "lessthan", [upper, *_]:
            return [None, float(upper)]
        case "greaterthan", [lower, *_]:
            return [float(lower), None]
        case "bounds", [lower, upper, *_]:
            return [float(lower), float(upper)]
    raise ValueError(f"the constraint {name!r} is not LESS_THAN, GREATER_THAN or BOUNDS")
