"""Plays several policies on one problem."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import torch
from botorch.test_functions import SyntheticTestFunction
from botorch.utils.sampling import draw_sobol_samples

from kids_bo import checks
from kids_bo.experiments.catalogue.entry import Entry, Player
from kids_bo.experiments.catalogue.index import PROBLEMS
from kids_bo.experiments.catalogue.outside import Acquiring
from kids_bo.experiments.catalogue.own import game_entry, own_players, problem_entry
from kids_bo.experiments.results import Results, writable_folder
from kids_bo.experiments.running.sweep import Sweep
from kids_bo.games import GLBGame, LinearGame
from kids_bo.problems import Problem
from kids_bo.problems.named import as_problem

MAX_RUNS, MAX_ROUNDS, MAX_RECORDED = 10_000, 10**8, 10**7
Policies = str | Iterable[str] | Mapping[str, Any] | None


def compare(
    problem: str | Problem | type[Problem] | SyntheticTestFunction | LinearGame | GLBGame,
    policies: Policies = None,
    *,
    theta: Any = None,
    rounds: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    progress: bool = True,
    log_time: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str | torch.device = "cpu",
    record: bool = False,
    compile: bool = False,
) -> Results:
    """Play each policy on the same instances and noise, and return their regrets.

    Args:
        problem: A name from `list_problems`, a `Problem`, a BoTorch test function, or a game. A
            `Problem` is built anew, with this call's `runs` and `seed`.
        policies: Names, in a list or joined by commas. The default is all of the problem's.
            Or a dict from your own labels to such names, to results of `from_acquisition`, or to
            functions of `(game, runs, seed)` like the classes of `kids_bo.policies`.
        theta: The true `(d,)` parameter of a game.
        rounds: The number of evaluations in a run. The default is the problem's.
        runs: The number of independent runs. The default is the problem's.
        seed: With `runs`, it fixes each policy's result, whichever others are listed.
        out: A folder for `results.csv` and `regret.png`. It is checked before the first round.
            It keeps the finished pieces of an interrupted call, with which the same call goes on,
            unless the problem or the policies are your own, or `record` is set.
        progress: Whether to show a progress bar on standard error.
        log_time: Whether the saved plot has a log time axis, as for `Results.plot`.
        workers: The number of local Dask processes to start. They do not change the regrets.
        scheduler: Or the address of your own Dask cluster.
        device: Where the batched policies compute.
        record: Whether the results also hold every action and reading.
        compile: Whether to compile each `IDS` that takes `compile=True`. The others play as ever.
    """
    entry, identity = _entry(problem, theta, runs)
    entry = entry._replace(policies=_players(entry, policies), **sized(entry, rounds, runs))
    if record:
        checks.integer("With record, rounds times runs", entry.rounds * entry.runs, 1, MAX_RECORDED)
    sweep = Sweep(seed, progress, workers, scheduler, device, record, compile)
    folder = None if out is None else writable_folder(out)
    # Nothing would tell us that a user's own code had changed since a piece was kept.
    if folder and identity and not (_are_own(policies) or record):
        size = [entry.rounds, entry.runs]
        sweep.keep_in(folder, {"problem": identity, "policies": [*entry.policies], "size": size})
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


def _entry(problem: Any, theta: Any, runs: int | None) -> tuple[Entry, str | None]:
    """Return a problem's entry under its name, and what tells it from all others."""
    name = type(problem).__name__
    if isinstance(problem, LinearGame | GLBGame):
        return game_entry(problem, theta, runs)._replace(summary=name), None
    if theta is not None:
        raise checks.InputError(f"theta belongs to a game, but got {problem!r}. Leave it out.")
    if isinstance(problem, str):
        entry = PROBLEMS[checks.one_of("problem", problem, PROBLEMS)]
        return entry._replace(summary=problem), problem
    entry = problem_entry(instance := as_problem(problem))
    if isinstance(problem, SyntheticTestFunction):
        return entry._replace(summary=name), _fingerprint(problem)
    return entry._replace(summary=instance.catalogued or type(instance).__name__), None


def _players(entry: Entry, policies: Any) -> dict[str, Player]:
    if _are_own(policies):
        return own_players(entry, policies)
    if isinstance(policies, Acquiring) or callable(policies):
        policies = [policies]
    if isinstance(policies, str):
        policies = [policy.strip() for policy in policies.split(",") if policy.strip()]
    if policies is not None:
        policies = list(policies)
        if any(callable(each) or isinstance(each, Acquiring) for each in policies):
            raise checks.InputError(
                "A list of policies holds names, but this one has a policy of your own. Pass a "
                "dict that gives each a label, such as {'mine': policy, 'ucb': 'ucb'}."
            )
    chosen = {
        policy: entry.policies[checks.one_of("policy", policy, entry.policies)]
        for policy in (entry.policies if policies is None else policies)
    }
    if not chosen:
        raise checks.InputError(f"policies is empty. Choose from: {', '.join(entry.policies)}.")
    return chosen


def _are_own(policies: Any) -> bool:
    return isinstance(policies, Mapping) and len(policies) > 0


def _fingerprint(function: SyntheticTestFunction) -> str:
    """Functions of one name may differ, so they are known by what they give."""
    X = draw_sobol_samples(function.bounds, 4, 1, seed=0).squeeze(1)
    integers = function.discrete_inds + function.categorical_inds
    X[:, integers] = X[:, integers].round()
    values = function(X, noise=False).tolist()
    return repr([X.tolist(), values, function.noise_std, function.optimal_value])
