"""A problem, together with the policies that play it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from kids_bo.experiments.running.loop import Policy
from kids_bo.problems.base import Problem

# From a problem and a seed to a policy that is told only what a learner may know.
Player = Callable[[Any, int], Policy]
# From a number of runs and a seed to a problem.
Maker = Callable[[int, int], Problem]


class Entry(NamedTuple):
    """Among the policies, `ids` is the variant that we recommend.

    `batch` is the most runs that play together. More would hardly be faster, and could not be
    shared among workers. If a continuous problem's readings are not of its objective, `fit` gives
    its model, and the objective may depend on only the first `design` columns.
    """

    summary: str
    problem: Maker
    policies: Mapping[str, Player]
    rounds: int = 1000
    runs: int = 20
    batch: int = 400
    fit: Callable[..., Any] | None = None
    design: int | None = None


# From a problem's summary and its maker to its entry.
SetUp = Callable[[str, Maker], Entry]


def on_game(policy: Callable[..., Policy], drift: bool = False, **options: Any) -> Player:
    """Let a policy play the problem's game, with a model of the bias if `drift` is set."""
    return lambda problem, seed: policy(
        problem.game.with_drift() if drift else problem.game, problem.runs, seed, **options
    )
