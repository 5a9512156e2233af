"""Plays several policies on one problem."""

from collections.abc import Iterable
from os import PathLike

import numpy as np
from botorch.test_functions import SyntheticTestFunction
from tqdm import tqdm

from kids_bo import checks
from kids_bo.experiments.catalogue import PROBLEMS, function_entry
from kids_bo.experiments.entry import Entry
from kids_bo.experiments.loop import Policy, play
from kids_bo.experiments.results import Results, writable_folder
from kids_bo.problems.base import Problem

MAX_RUNS, MAX_ROUNDS = 10_000, 10**8


def compare(
    problem: str | SyntheticTestFunction,
    policies: str | Iterable[str] | None = None,
    *,
    rounds: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    progress: bool = True,
    log_time: bool = False,
) -> Results:
    """Play each policy on the same instances and noise, and return their regrets.

    Args:
        problem: A name from `list_problems`, or a BoTorch test function.
        policies: Names, in a list or joined by commas. The default is all of the problem's.
        rounds: The number of evaluations in a run. The default is the problem's.
        runs: The number of independent runs. The default is the problem's.
        seed: With `runs`, it fixes each policy's result, whichever others are listed.
        out: A folder for `results.csv` and `regret.png`. It is checked before the first round.
        progress: Whether to show a progress bar on standard error.
        log_time: Whether the saved plot has a log time axis, as for `Results.plot`.
    """
    if isinstance(problem, SyntheticTestFunction):
        name, entry = type(problem).__name__, function_entry(problem)
    elif isinstance(problem, str):
        name, entry = problem, PROBLEMS[checks.one_of("problem", problem, PROBLEMS)]
    else:
        raise checks.InputError(
            "problem must be a name or a BoTorch SyntheticTestFunction with one objective, but got "
            f"{problem!r}. Pass for example 'camelback' or Branin(noise_std=1.0)."
        )
    if isinstance(policies, str):
        policies = [policy.strip() for policy in policies.split(",") if policy.strip()]
    chosen = {
        policy: entry.policies[checks.one_of("policy", policy, entry.policies)]
        for policy in (entry.policies if policies is None else policies)
    }
    if not chosen:
        raise checks.InputError(f"policies is empty. Choose from: {', '.join(entry.policies)}.")
    entry = entry._replace(
        policies=chosen,
        rounds=checks.integer("rounds", entry.rounds if rounds is None else rounds, 1, MAX_ROUNDS),
        runs=checks.integer("runs", entry.runs if runs is None else runs, 1, MAX_RUNS),
    )
    seed = checks.seed(seed)
    folder = None if out is None else writable_folder(out)
    results = run_entry(name, entry, seed, progress)
    if folder is not None:
        results.save(folder, log_time=log_time)
    return results


def run_entry(name: str, entry: Entry, seed: int, progress: bool) -> Results:
    """Play every policy of an entry."""
    traces = {}
    with tqdm(total=len(entry.policies) * entry.rounds, unit="round", disable=not progress) as bar:
        for policy in entry.policies:
            bar.set_description(policy)
            problem, player = set_up(entry, policy, seed)
            traces[policy] = play(problem, player, entry.rounds, bar.update)
    return Results(name, traces, problem.slope)


def set_up(entry: Entry, policy: str, seed: int) -> tuple[Problem, Policy]:
    """Return a fresh copy of an entry's problem, and one of its policies, ready to play."""
    problem_seed, policy_seed = np.random.SeedSequence(seed).generate_state(2).tolist()
    problem = entry.problem(entry.runs, problem_seed)
    problem.rounds = entry.rounds
    return problem, entry.policies[policy](problem, policy_seed)
