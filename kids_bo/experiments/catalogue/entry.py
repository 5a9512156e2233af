"""A problem, together with the policies that play it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from kids_bo.experiments.running.loop import Policy
from kids_bo.problems.base import Problem

# From a problem and a seed to a policy that is told only what a learner may know.
Player = Callable[[Any, int], Policy]
# From a number of runs and a seed to a problem.
Maker = Callable[[int, int], Problem]


class Entry(NamedTuple):
    """A problem, the policies that can play it, and the default size of their comparison.

    Attributes:
        policies: Among them, `ids` is the variant that we recommend.
        batch: The most runs that play together. More would hardly be faster, and could not be
            shared among workers.
        fit: Fits the model of a continuous problem whose readings are not of its objective.
        design: If it is set, the objective depends on only so many of an action's first columns.
    """

    summary: str
    problem: Maker
    policies: Mapping[str, Player]
    rounds: int = 1000
    runs: int = 20
    batch: int = 400
    fit: Callable[..., Any] | None = None
    design: int | None = None

    def with_policies(self, more: Mapping[str, Player]) -> "Entry":
        """Return a copy that also has these policies, in place of any of the same names."""
        return self._replace(policies={**self.policies, **more})

    def with_only(self, names: Iterable[str]) -> "Entry":
        """Return a copy that has only these of its policies, in this order."""
        return self._replace(policies={name: self.policies[name] for name in names})


# From a problem's summary and its maker to its entry.
SetUp = Callable[[str, Maker], Entry]


def on_game(policy: Callable[..., Policy], drift: bool = False, **options: Any) -> Player:
    """Let a policy play the problem's game, with a model of the bias if `drift` is set."""
    return lambda problem, seed: policy(
        problem.game.with_drift() if drift else problem.game, problem.runs, seed, **options
    )
