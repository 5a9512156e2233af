"""Checks the actions that users, and their policies, hand to a problem."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor

from kids_bo import checks
from kids_bo.problems.base import Problem

# Rounding may take an arm this far out of the unit ball.
LENGTH_TOLERANCE = 1e-6


def checked_actions(name: str, problem: Any, actions: Any) -> Tensor:
    """Return `(runs,)` indices, or `runs x d` points in float64."""
    if not hasattr(problem, "game"):
        columns = problem.variables if hasattr(problem, "variables") else problem.bounds[0]
        return checks.tensor(name, actions, (problem.runs, len(columns)))
    if not getattr(problem.game, "is_ball", False):
        return checks.indices(name, actions, problem.game.num_actions, (problem.runs,))
    arms = checks.tensor(name, actions, (problem.runs, problem.game.num_actions))
    lengths = arms.norm(dim=-1)
    checks.refuse(name, lengths, lengths > 1 + LENGTH_TOLERANCE, "have lengths of at most 1")
    return arms


def guarded(problem: Problem) -> Problem:
    """Make a problem check its actions. It keeps its class and attributes."""
    for method in "observe", "regret":
        setattr(problem, method, partial(_after_check, problem, getattr(problem, method)))
    return problem


def _after_check(problem: Problem, method: Callable[[Tensor], Tensor], actions: Any) -> Tensor:
    return method(checked_actions("actions", problem, actions))
