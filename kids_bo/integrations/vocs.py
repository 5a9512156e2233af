"""Turns Xopt's VOCS (variables, objectives, constraints and statics) into a task for the Tuner."""

import math
from typing import Any

import numpy as np

from kids_bo import checks

with checks.extra("xopt"):
    from gest_api.vocs import (
        VOCS,
        BoundsConstraint,
        ContextualVariable,
        DiscreteVariable,
        GreaterThanConstraint,
        LessThanConstraint,
        MaximizeObjective,
        MinimizeObjective,
    )

SENSES = {MinimizeObjective: "minimize", MaximizeObjective: "maximize"}


def task_arguments(
    vocs: VOCS, traits: dict[str, dict[str, Any]], formulas: dict[str, str] | None
) -> dict[str, Any]:
    """Return the arguments of `Tuner` that say what is tuned, and to what end.

    Args:
        traits: For some variables, what a VOCS cannot say, such as their step or unit.
        formulas: They may use the constants of the VOCS that are numbers.
    """
    ((objective, sense),) = vocs.objectives.items()
    if type(sense) not in SENSES:
        raise checks.InputError(
            f"The objective {objective!r} must be MINIMIZE or MAXIMIZE, but is "
            f"{type(sense).__name__}. To explore, use Xopt's bayesian_exploration."
        )
    variables = vocs.variables
    context = [name for name in variables if isinstance(variables[name], ContextualVariable)]
    knobs = [name for name in variables if name not in context]
    checks.named("knobs", traits, (), knobs)
    if formulas:
        formulas = _numeric_constants(vocs) | formulas
    return {
        "variables": {
            name: _domain(name, variables[name]) | traits.get(name, {}) for name in knobs
        },
        "context": context,
        SENSES[type(sense)]: objective,
        "constraints": {name: _ends(name, each) for name, each in vocs.constraints.items()},
        "formulas": formulas,
    }


def _numeric_constants(vocs: VOCS) -> dict[str, Any]:
    values = {name: constant.value for name, constant in vocs.constants.items()}
    return {name: value for name, value in values.items() if type(value) in (int, float)}


def _domain(name: str, variable: Any) -> dict[str, Any]:
    if isinstance(variable, DiscreteVariable):
        if any(isinstance(value, str) for value in variable.values):
            raise checks.InputError(
                f"The values of {name!r} must be numbers, since Xopt evaluates no others, but are "
                f"{checks.listed(variable.values)}. Number them."
            )
        return {"values": sorted(variable.values)}
    kind = "f" if variable.dtype is None else np.dtype(variable.dtype).kind
    lower, upper = variable.domain
    if kind in "iu":
        return {"bounds": (math.ceil(lower), math.floor(upper)), "step": 1}
    if kind != "f":
        raise checks.InputError(
            f"The variable {name!r} must be a float or an integer, but has the dtype "
            f"{variable.dtype!r}. Leave that out, or list its values."
        )
    return {"bounds": (lower, upper)}


def _ends(name: str, constraint: Any) -> list[float | None]:
    match constraint:
        case LessThanConstraint():
            return [None, constraint.value]
        case GreaterThanConstraint():
            return [constraint.value, None]
        case BoundsConstraint():
            return constraint.range
    raise checks.InputError(
        f"The constraint {name!r} must be LESS_THAN, GREATER_THAN or BOUNDS, but is {constraint!r}."
    )
