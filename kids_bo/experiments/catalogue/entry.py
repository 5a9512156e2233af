"""A problem, together with the policies that play it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from kids_bo.experiments.running.loop import Policy
from kids_bo.problems.base import Problem

# From a problem and a seed to a policy that is told only what a learner may know.
Player = Callable[[Any, int], Policy]


class Entry(NamedTuple):
    """`problem` takes the number of runs and a seed. `ids` is the variant that we recommend.

    `batch` is the most runs that play together. More would hardly be faster, and could not be
    shared among workers.
    """

    summary: str
    problem: Callable[[int, int], Problem]
    policies: Mapping[str, Player]
    rounds: int = 1000
    runs: int = 20
    batch: int = 400


def on_game(policy: Callable[..., Policy], drift: bool = False, **options: Any) -> Player:
    """Let a policy play the problem's game, with a model of the bias if `drift` is set."""
    return lambda problem, seed: policy(
        problem.game.with_drift() if drift else problem.game, problem.runs, seed, **options
    )
