"""The named problems, each with the policies that can play it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from botorch.test_functions import Branin, Hartmann, SyntheticTestFunction

from kids_bo.experiments.adapters import (
    Suggest,
    SuggestionPolicy,
    suggest_ei,
    suggest_ids,
    suggest_ucb,
)
from kids_bo.experiments.loop import Policy
from kids_bo.policies import EI, IDS, UCB, OnePointIDS, TwoPointIDS
from kids_bo.problems.base import Problem
from kids_bo.problems.biases import Bias, Calibration, Drift
from kids_bo.problems.camelback import camelback
from kids_bo.problems.functions import FunctionProblem

# From a problem and a seed to a policy that is told only what a learner may know.
Player = Callable[[Any, int], Policy]


class Entry(NamedTuple):
    """`problem` takes the number of runs and a seed. `ids` is the variant that we recommend."""

    summary: str
    problem: Callable[[int, int], Problem]
    policies: Mapping[str, Player]
    rounds: int = 1000
    runs: int = 20


def on_game(policy: Callable[..., Policy], drift: bool = False, **options: Any) -> Player:
    """Let a policy play the problem's game, with a model of the bias if `drift` is set."""
    return lambda problem, seed: policy(
        problem.game.with_drift() if drift else problem.game, problem.runs, seed, **options
    )


def on_box(suggest: Callable[..., Any], **options: Any) -> Player:
    """Let a BoTorch loop play the problem's box."""
    step: Suggest = partial(suggest, **options)
    return partial(SuggestionPolicy, suggest=step)


def camelback_entry(summary: str, bias: Callable[[], Bias] | None = None) -> Entry:
    policies = {
        "ids": on_game(IDS, drift=bias is not None),
        "ids-two-point": on_game(TwoPointIDS),
        "ids-one-point": on_game(OnePointIDS),
        "ucb": on_game(UCB),
        "ei": on_game(EI),
        "ucb-bias-model": on_game(UCB, drift=True),
    }
    return Entry(f"Camelback on a 30 × 30 grid{summary}", partial(camelback, bias=bias), policies)


def function_entry(function: SyntheticTestFunction) -> Entry:
    name, noise = type(function).__name__, function.noise_std or 0
    return Entry(
        f"{name} in {function.dim}-D with noise of standard deviation {noise}, on a fitted GP",
        partial(FunctionProblem, function=function),
        {"ids": on_box(suggest_ids), "ucb": on_box(suggest_ucb), "ei": on_box(suggest_ei)},
        rounds=50,
        runs=5,
    )


PROBLEMS = {
    "camelback": camelback_entry(""),
    "camelback-drift": camelback_entry(", whose readings drift", Drift),
    "camelback-calibration": camelback_entry(", whose sensor shifts its own zero", Calibration),
    "branin": function_entry(Branin(noise_std=1.0)),
    "hartmann3": function_entry(Hartmann(3, noise_std=0.3)),
    "hartmann6": function_entry(Hartmann(6, noise_std=0.05)),
}


def list_problems() -> dict[str, list[str]]:
    """Return the name of each problem, with the names of the policies that can play it."""
    return {name: list(entry.policies) for name, entry in PROBLEMS.items()}
