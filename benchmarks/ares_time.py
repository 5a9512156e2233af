"""The time of a step on ARES at 100 shots: on one number, on four readings, and with the optics."""

import math

import numpy as np
import torch
import typer
from ares import ours, simulated
from report import mean_and_error, print_row, ratio
from sizes import size
from tuner_time import WINDOW, milliseconds

from kids_bo import Tuner
from kids_bo.problems.ares import READINGS, Ares


def plain(problem, seed, drift):
    moves = {"start": problem.start, "max_step": problem.max_step}
    return Tuner(problem.variables, minimize="log_miss", **moves, seed=seed, drift=drift)


def timed(make, seed, drift):
    problem = Ares(1, seed, noise_std=20e-6)
    tuner = make(problem, seed, drift)

    def step():
        setting = tuner.ask()
        shown = problem.observe(torch.tensor([list(setting.values())], dtype=torch.float64))[0]
        reading = dict(zip(READINGS, shown.tolist(), strict=True))
        miss = float((shown - problem.targets[0]).abs().mean())
        tuner.tell(setting, reading | {"log_miss": math.log(miss)})

    milliseconds(step, WINDOW.start)
    return milliseconds(step, len(WINDOW))


def main(runs: int = size(3, 2), seed: int = 0, drift: str = "model") -> None:
    torch.set_num_threads(1)
    tuners = {"One number": plain, "Four readings": ours, "With the simulator": simulated}
    times = [[timed(make, seed + run, drift) for make in tuners.values()] for run in range(runs)]
    times = np.transpose(times)
    print_row("Tuner", "ms per step", "Over one number", header=True)
    for title, each in zip(tuners, times, strict=True):
        print_row(title, mean_and_error(each, 0), ratio(each, times[0]))


if __name__ == "__main__":
    typer.run(main)
