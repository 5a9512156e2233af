"""The Tuner on ARES, with formulas and a simulator, beside Xopt's EI and Nelder-Mead.

Finished trials are kept in `folder`, so a run that was stopped goes on. Empty it after a change.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import typer
from ares_trials import CHECKPOINTS, Trial, played
from ares_xopt import XoptEI, XoptNelderMead
from keeping import kept
from report import mean_and_error, print_row, ratio
from sizes import size

from kids_bo import Tuner
from kids_bo.problems.ares import PRIORS, Ares, miswired_optics, optics
from kids_bo.tuning import Simulator


def ours(problem, seed, drift="none", function=None, **options):
    return Tuner(
        problem.variables,
        start=problem.start,
        max_step=problem.max_step,
        seed=seed,
        drift=drift,
        simulator=function and Simulator(function, PRIORS),
        **problem.aim(0),
        **options,
    )


class Variant(NamedTuple):
    title: str
    tuner: object
    readings: int
    is_main: bool = False  # Whether it plays all trials, and not only the first few.
    settles_from: int | None = None
    patience: int = 0
    flaws: tuple = ()  # The machine's noise and errors.


SHORT, SECOND, THIRD, LONG = CHECKPOINTS
simulated = partial(ours, function=optics)
VARIANTS = {
    "formula": Variant("Formula", ours, LONG, is_main=True, settles_from=SECOND),
    "simulator": Variant("Simulator", simulated, SHORT, is_main=True, patience=THIRD),
    "flawed": Variant(
        "Simulator 5% wrong, noise",
        simulated,
        SHORT,
        is_main=True,
        patience=THIRD,
        flaws=(2e-5, 0.05),
    ),
    "formula-drift": Variant("Formula, default drift", partial(ours, drift="model"), LONG),
    "simulator-drift": Variant(
        "Simulator, default drift", partial(simulated, drift="model"), SHORT, patience=THIRD
    ),
    "formula-75": Variant("Formula, 75 readings", ours, THIRD),
    "miswired": Variant(
        "Simulator with a wrong sign", partial(ours, function=miswired_optics), THIRD
    ),
    "ei": Variant(
        "Formula, EI on our model", partial(ours, policy="ei"), LONG, settles_from=SECOND
    ),
    "xopt-ei": Variant("Xopt's EI", XoptEI, LONG),
    "nelder-mead": Variant("Xopt's Nelder-Mead", XoptNelderMead, LONG),
}
FIRST_TARGET, PATIENCE = size(40, 4), size(60, 4)


def trial(name, seed):
    variant = VARIANTS[name]
    problem = Ares(1, seed, *variant.flaws)
    tuner = variant.tuner(problem, seed)
    return played(problem, tuner, variant.readings, variant.settles_from, variant.patience)


def second_target(name, seed):
    """Both start where the first target left the machine. The cold one has forgotten all."""
    problem = Ares(1, seed)
    first = ours(problem, seed)
    played(problem, first, FIRST_TARGET)
    problem.start = first.history[list(problem.variables)].iloc[-1].to_dict()
    problem.draw_targets()
    data = first.history.drop(columns="miss") if name == "warm" else None
    return played(problem, ours(problem, seed, data=data), 0, patience=PATIENCE)


def job(folder, name, seed):
    torch.set_num_threads(1)
    play = trial if name in VARIANTS else second_target
    return Trial(*kept(folder / name / f"{seed}.json", partial(play, name, seed)))


def misses(trials, count):
    return np.array([each.advised.get(str(count), np.nan) for each in trials])


def print_trials(title, trials, readings):
    moves = np.array([each.moves for each in trials])
    medians = (np.median(misses(trials, count)) for count in CHECKPOINTS)
    print_row(
        title,
        len(trials),
        " / ".join("-" if np.isnan(median) else f"{median:.1f}" for median in medians),
        *(mean_and_error(misses(trials, count)) for count in (SHORT, readings)),
        f"{np.mean(moves < SHORT):.1%} / {np.isfinite(moves).mean():.1%}",
        f"{np.nanmedian(moves):g}" if np.isfinite(moves).any() else "-",
        sum(bool(each.warnings) for each in trials),
    )


def print_ratios(results, few):
    print_row("Mean miss at 150 readings, on the same trials", "Ratio", header=True)
    for name in [name for name in ("ei", "xopt-ei", "nelder-mead") if name in results]:
        both = (misses(results[each][:few], LONG) for each in ("formula", name))
        print_row(f"Formula / {VARIANTS[name].title}", ratio(*both))


def print_second_target(warm, cold):
    """A trial that never arrives counts as the longest."""
    moves = [np.nan_to_num([each.moves for each in runs], nan=PATIENCE) for runs in (warm, cold)]
    print_row("A second target", "Warm", "Cold", "Ratio", header=True)
    medians = np.median(moves, axis=1)
    print_row("Median moves", *medians, f"{medians[0] / medians[1]:.2f}")
    print_row("Mean moves", *map(mean_and_error, moves), ratio(*moves))
    print_row("Arrive", *(f"{np.mean(each < PATIENCE):.0%}" for each in moves), "")


def main(
    trials: int = size(300, 2),
    few: int = size(30, 2),
    only: str = ",".join([*VARIANTS, "warm", "cold"]),
    workers: int = size(2, 1),
    folder: Path = Path("results/ares"),
) -> None:
    results = {}
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        for name in only.split(","):
            count = trials if name in VARIANTS and VARIANTS[name].is_main else few
            results[name] = list(pool.map(partial(job, folder, name), range(count)))

    titles = "Median miss at 20 / 40 / 75 / 150", "Mean at 20", "Mean at the end"
    print_row("Method", "Trials", *titles, "Arrive by 20 / at all", "Moves", "Warned", header=True)
    for name in filter(results.get, VARIANTS):
        print_trials(VARIANTS[name].title, results[name], VARIANTS[name].readings)
    if "formula" in results:
        print_ratios(results, few)
    if results.keys() >= {"warm", "cold"}:
        print_second_target(results["warm"], results["cold"])


if __name__ == "__main__":
    typer.run(main)
