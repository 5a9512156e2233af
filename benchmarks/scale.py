"""The time and memory of the four hot paths, at their usual size and at ten times that."""

import multiprocessing
import resource
import time
from functools import partial

import numpy as np
import torch
import typer
from botorch.models import SingleTaskGP
from botorch.test_functions import Hartmann
from machines import Hartmann6
from report import mean_and_error, print_row, ratio
from sizes import size

from kids_bo import Tuner
from kids_bo.acquisitions import KernelizedIDS, optimize_ids
from kids_bo.experiments.running.loop import play
from kids_bo.games import LinearGame
from kids_bo.policies import IDS, OFUGLB
from kids_bo.problems.glb import random_arms
from kids_bo.problems.linear import LinearProblem, unit_vectors

STEPS = size(10, 1)
# These are not timed. In one of them, a Tuner catches up on the fits for its loaded readings.
WARM_UP = size(5, 1)


def tuner_step(seed, readings=100):
    machine = Hartmann6(seed, "smooth")
    tuner = Tuner(machine.variables, maximize="value", seed=seed)
    for x in machine.rng.uniform(size=(readings, 6)):
        tuner.tell(dict(zip(machine.variables, x, strict=True)), machine.read(x))
    return lambda: tuner.tell(setting := tuner.ask(), machine.read(machine.point(setting)))


def suggestion(seed, readings=100):
    torch.manual_seed(seed)
    function, X = Hartmann(negate=True, noise_std=0.05), torch.rand(readings, 6).double()
    model = SingleTaskGP(X, function(X).unsqueeze(-1))
    return lambda: optimize_ids(KernelizedIDS(model, function.bounds.double()))


def rounds_of(policy, problem, seed):
    player = policy(problem.game, problem.runs, seed)
    play(problem, player, size(50, 2))
    return lambda: player.tell(actions := player.ask(), problem.observe(actions))


def linear_round(seed, runs=100, k=50, d=5):
    return rounds_of(IDS, LinearProblem(runs, seed, LinearGame(unit_vectors(seed, k, d))), seed)


def planner_round(seed, runs=100, k=20, d=5):
    return rounds_of(OFUGLB, random_arms(runs, seed, d=d, k=k), seed)


CASES = {
    "The Tuner's step": (tuner_step, {"readings": 1000}),
    "`KernelizedIDS` and `optimize_ids`": (suggestion, {"readings": 1000}),
    "A round of `IDS`": (linear_round, {"runs": 1000, "k": 500, "d": 50}),
    "A round of `OFUGLB`": (planner_round, {"runs": 1000, "k": 200, "d": 50}),
}


def measured(prepare, repeats, seed):
    """Return each repeat's milliseconds per step, and the peak MB beyond that of the imports."""
    torch.set_num_threads(1)
    before, times = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, []
    for repeat in range(repeats):
        step = prepare(seed + repeat)
        for _ in range(WARM_UP):
            step()
        start = time.perf_counter()
        for _ in range(STEPS):
            step()
        times.append(1000 * (time.perf_counter() - start) / STEPS)
    return np.array(times), (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3


def main(repeats: int = size(3, 2), seed: int = 0) -> None:
    titles = "Usual, ms", "Ten times, ms", "Ratio", "Usual, MB", "Ten times, MB"
    print_row("Work", "Larger size", *titles, header=True)
    # Each case has a process of its own, so that its peak memory is its own too.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=size(1, None)) as pool:
        for work, (prepare, sizes) in CASES.items():
            usual, memory = pool.apply(measured, (prepare, repeats, seed))
            for name, count in sizes.items():
                count = size(count, min(count, 20))
                large, more = pool.apply(
                    measured, (partial(prepare, **{name: count}), repeats, seed)
                )
                times = mean_and_error(usual, 2), mean_and_error(large), ratio(large, usual)
                print_row(work, f"{name} = {count:,}", *times, f"{memory:.0f}", f"{more:.0f}")


if __name__ == "__main__":
    typer.run(main)
