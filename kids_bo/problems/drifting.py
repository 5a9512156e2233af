"""Adds a drift to any problem."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor

from kids_bo import checks
from kids_bo.problems.base import Problem
from kids_bo.problems.biases import falling_wave
from kids_bo.problems.given import as_problem


def with_drift(problem: Any, drift: Callable[[int], float] | None = None) -> Problem:
    """Return a new problem whose readings drift, and whose regrets are the same.

    Args:
        problem: A `Problem`, a name for `get`, or a BoTorch test function.
        drift: From the round, counted from 1, to what is added to each reading, in its units. The
            default is `sin(0.2 t) - 0.1 t`, on ARES in millimetres. In a GLB it is added before
            the link. In a finite game it is added to the log odds of the last outcome.
    """
    if drift is not None and not callable(drift):
        raise checks.InputError(
            f"drift must be a function of the round, but got {drift!r:.80}. Pass for example "
            "lambda t: -0.01 * t."
        )
    plain = as_problem(problem)
    drift = drift or partial(_default, plain._drift_unit)
    return _drifting(plain.recipe, drift, plain.runs, plain.seed)


def _default(unit: float, round_: int) -> float:
    return unit * falling_wave(round_)


def _drifting(
    recipe: Callable[[int, int], Problem], drift: Callable[[int], float], runs: int, seed: int
) -> Problem:
    problem = recipe(runs, seed)
    problem.observe = _Drifted(problem, drift)  # type: ignore[method-assign]
    problem.drifts = True
    problem.recipe = partial(_drifting, recipe, drift)
    return problem


class _Drifted:
    """Stands in for a problem's `observe`, so that the problem keeps its class and attributes."""

    def __init__(self, problem: Problem, drift: Callable[[int], float]) -> None:
        self._observe = partial(problem._shifted, problem.observe)
        self._drift, self._round = drift, 0

    def __call__(self, actions: Tensor) -> Tensor:
        self._round += 1
        shift = checks.finite(f"drift({self._round})", self._drift(self._round))
        return self._observe(actions, shift)
