"""Plays several policies on one problem."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import torch
from botorch.test_functions import SyntheticTestFunction
from botorch.utils.sampling import draw_sobol_samples

from kids_bo import checks
from kids_bo.experiments.catalogue import PROBLEMS, function_entry
from kids_bo.experiments.results import Results, writable_folder
from kids_bo.experiments.sweep import Sweep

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
    workers: int | None = None,
    scheduler: str | None = None,
    device: str | torch.device = "cpu",
) -> Results:
    """Play each policy on the same instances and noise, and return their regrets.

    Args:
        problem: A name from `list_problems`, or a BoTorch test function.
        policies: Names, in a list or joined by commas. The default is all of the problem's.
        rounds: The number of evaluations in a run. The default is the problem's.
        runs: The number of independent runs. The default is the problem's.
        seed: With `runs`, it fixes each policy's result, whichever others are listed.
        out: A folder for `results.csv` and `regret.png`. It is checked before the first round.
            It keeps the finished pieces of an interrupted call, with which the same call goes on.
        progress: Whether to show a progress bar on standard error.
        log_time: Whether the saved plot has a log time axis, as for `Results.plot`.
        workers: The number of local Dask processes to start. They do not change the regrets.
        scheduler: Or the address of your own Dask cluster.
        device: Where the batched policies compute.
    """
    if isinstance(problem, SyntheticTestFunction):
        name, entry = type(problem).__name__, function_entry(problem)
        identity = _fingerprint(problem)
    elif isinstance(problem, str):
        name, entry = problem, PROBLEMS[checks.one_of("problem", problem, PROBLEMS)]
        identity = name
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
    entry = entry._replace(summary=name, policies=chosen, **sized(entry, rounds, runs))
    sweep = Sweep(seed, progress, workers, scheduler, device)
    if out is not None:
        subject = {"problem": identity, "policies": [*chosen], "size": [entry.rounds, entry.runs]}
        sweep.keep_in(writable_folder(out), subject)
    (results,) = sweep.play([entry])
    if out is not None:
        results.save(out, log_time=log_time)
    sweep.finish()
    return results


def sized(default: Any, rounds: int | None, runs: int | None) -> dict[str, Any]:
    """Return the checked `rounds` and `runs`, each of which may be left to a default."""
    rounds = checks.integer("rounds", default.rounds if rounds is None else rounds, 1, MAX_ROUNDS)
    runs = checks.integer("runs", default.runs if runs is None else runs, 1, MAX_RUNS)
    return {"rounds": rounds, "runs": runs}


def _fingerprint(function: SyntheticTestFunction) -> str:
    """Functions of one name may differ, so they are known by what they give."""
    X = draw_sobol_samples(function.bounds, 4, 1, seed=0).squeeze(1)
    values = function(X, noise=False).tolist()
    return repr([X.tolist(), values, function.noise_std, function.optimal_value])
