"""Plays several policies on one problem."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import torch
from botorch.test_functions import SyntheticTestFunction
from botorch.utils.sampling import draw_sobol_samples

from kids_bo import checks
from kids_bo.experiments.catalogue.choice import are_labelled, chosen_players
from kids_bo.experiments.catalogue.entry import Entry
from kids_bo.experiments.catalogue.index import PROBLEMS
from kids_bo.experiments.catalogue.own import game_entry, problem_entry
from kids_bo.experiments.results import Results, writable_folder
from kids_bo.experiments.running.sweep import Sweep
from kids_bo.games import GLBGame, LinearGame
from kids_bo.problems import Problem
from kids_bo.problems.given import as_problem

# Larger sizes are refused as slips, since they would exhaust the memory or never end.
MAX_RUNS = 10_000
MAX_ROUNDS = 10**8
MAX_RECORDED = 10**7  # Rounds in all runs together, if each action and reading is kept.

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
        progress: Whether to show a progress bar on standard error, if that is a terminal.
        log_time: Whether the saved plot has a log time axis, as for `Results.plot`.
        workers: The number of local Dask processes to start. They do not change the regrets.
        scheduler: Or the address of your own Dask cluster.
        device: Where the batched policies compute.
        record: Whether the results also hold every action and reading.
        compile: Whether to compile each `IDS` that takes `compile=True`. The others play as ever.
    """
    entry, identity = _entry(problem, theta, runs)
    players = chosen_players(entry, policies)
    rounds, runs = checked_size(entry, rounds, runs)
    entry = entry._replace(policies=players, rounds=rounds, runs=runs)
    if record:
        checks.integer("With record, rounds times runs", rounds * runs, 1, MAX_RECORDED)
    sweep = Sweep(seed, progress, workers, scheduler, device, record, compile)
    folder = None if out is None else writable_folder(out)
    # Nothing would tell us that a user's own code had changed since a piece was kept.
    can_resume = identity is not None and not are_labelled(policies) and not record
    if folder and can_resume:
        sweep.keep_in(folder, {"problem": identity, "policies": [*players], "size": [rounds, runs]})
    (results,) = sweep.play([entry])
    if out is not None:
        results.save(out, log_time=log_time)
    sweep.finish()
    return results


def checked_size(default: Any, rounds: int | None, runs: int | None) -> tuple[int, int]:
    """Return the checked `rounds` and `runs`, each of which may be left to a default."""
    rounds = checks.integer("rounds", default.rounds if rounds is None else rounds, 1, MAX_ROUNDS)
    runs = checks.integer("runs", default.runs if runs is None else runs, 1, MAX_RUNS)
    return rounds, runs


def _entry(problem: Any, theta: Any, runs: int | None) -> tuple[Entry, str | None]:
    """Return a problem's entry, whose summary is its name, and its identity.

    The identity is a text that no other problem has. A user's own problem or game has none.
    """
    name = type(problem).__name__
    if isinstance(problem, LinearGame | GLBGame):
        return game_entry(problem, theta, runs)._replace(summary=name), None
    if theta is not None:
        raise checks.InputError(f"theta belongs to a game, but got {problem!r}. Leave it out.")
    if isinstance(problem, str):
        entry = PROBLEMS[checks.one_of("problem", problem, PROBLEMS)]
        return entry._replace(summary=problem), problem
    instance = as_problem(problem)
    entry = problem_entry(instance)
    if isinstance(problem, SyntheticTestFunction):
        return entry._replace(summary=name), _fingerprint(problem)
    return entry._replace(summary=instance.catalogued or type(instance).__name__), None


def _fingerprint(function: SyntheticTestFunction) -> str:
    """Identify a function by its values at a few points, since two of one name may differ."""
    X = draw_sobol_samples(function.bounds, 4, 1, seed=0).squeeze(1)
    integers = function.discrete_inds + function.categorical_inds
    X[:, integers] = X[:, integers].round()
    values = function(X, noise=False).tolist()
    return repr([X.tolist(), values, function.noise_std, function.optimal_value])
