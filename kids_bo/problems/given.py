"""Turns what a user gives as a problem into a `Problem`."""

from inspect import isclass
from typing import Any

from botorch.test_functions import SyntheticTestFunction
from torch import Tensor

from kids_bo import checks
from kids_bo.problems.base import Problem
from kids_bo.problems.functions import FunctionProblem
from kids_bo.problems.named import get


def as_problem(given: Any) -> Problem:
    """Accept a name, a BoTorch test function, a subclass of `Problem`, or an instance of one."""
    if isinstance(given, str):
        return get(given)
    if isinstance(given, SyntheticTestFunction):
        return FunctionProblem(1, 0, given)
    if isclass(given) and issubclass(given, Problem):
        return given(runs=1, seed=0)
    if not isinstance(given, Problem):
        raise checks.InputError(
            "problem must be a name, a Problem or a BoTorch SyntheticTestFunction with one "
            f"objective, but got {given!r:.80}. Pass for example 'camelback' or Branin()."
        )
    _refuse_changes(given)
    return given


def _refuse_changes(problem: Problem) -> None:
    """A problem is built anew for each policy, which would lose what was assigned to it since."""
    if not hasattr(problem, "seed"):
        raise checks.InputError(
            f"{type(problem).__name__}'s __init__ must call super().__init__(runs, seed), but has "
            "not. Add that."
        )
    fresh = problem.recipe(problem.runs, problem.seed)
    for name, value in vars(problem).items():
        is_setting = not name.startswith("_") and name != "rounds"
        if is_setting and _differs(value, getattr(fresh, name, None)):
            raise checks.InputError(
                f"problem is built anew for each policy, but its {name!r} has changed since it was "
                "built. Pass a fresh one, and give it its settings as arguments."
            )


def _differs(value: Any, fresh: Any) -> bool:
    """Compare tensors, numbers and text. Other objects have no equality that we could trust."""
    if isinstance(value, Tensor):
        return not (isinstance(fresh, Tensor) and value.equal(fresh))
    return isinstance(value, int | float | str) and value != fresh
