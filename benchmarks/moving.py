"""An optimum that moves: `peak`, `default`, `still`, `warm` or `ares`.

Finished runs are kept in `results/moving`. Empty it after a change.
"""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import typer
from ares import ours as on_ares
from keeping import columns
from machines import shots_of
from report import mean_and_error, print_row, ratio
from sizes import size
from xopt import VOCS
from xopt.generators.sequential.extremumseeking import ExtremumSeekingGenerator
from xopt_peer import XoptPeer

from kids_bo import Tuner
from kids_bo.problems.ares import READINGS, UNKNOWNS, Ares, optics
from kids_bo.problems.rough.moving import MovedOvernight, MovingPeak

runs_of = partial(columns, Path("results/moving"))
app = typer.Typer()
GAINS, SIZES = (2, 4, 8, 16), (0.02, 0.04, 0.08, 0.12)
# Xopt's UCB forgets after 130 shots. Its clock counts 10 seconds for each.
FORGETTING = 1300
SHOTS, STILL_SHOTS, TODAY, SLIDE = size((600, 300, 60, 80), (7, 7, 4, 4))


def play(machine, tuner, shots):
    for _ in range(shots):
        tuner.tell(*machine.read(tuner.ask()))
    return tuner


def ours(seed, shift=1.5, shots=SHOTS, **options):
    """Return the mean signal, and whether the last advice has a false gain, and a warning."""
    machine = MovingPeak(seed, shift, shots)
    tuner = play(machine, Tuner(**machine.arguments, **options), shots)
    verdict = machine.verdict(tuner.recommend())
    return np.mean(machine.signals), verdict.overstated, verdict.warned


def left_alone(seed):
    machine = MovingPeak(seed, shots=SHOTS)
    for _ in range(machine.shots):
        machine.read(machine.arguments["start"])
    return [np.mean(machine.signals)]


def extremum_seeking(seed, gain, amplitude):
    machine = MovingPeak(seed, shots=SHOTS)
    variables = {name: list(ends) for name, ends in machine.arguments["variables"].items()}
    vocs = VOCS(variables=variables, objectives={"y": "MAXIMIZE"})
    generator = ExtremumSeekingGenerator(vocs=vocs, k=gain, oscillation_size=amplitude)
    setting = machine.arguments["start"]
    for shot in range(machine.shots):
        generator.add_data(pd.DataFrame([setting | machine.read(setting)[1]], index=[shot]))
        setting = generator.generate(1)[0]
    return [np.mean(machine.signals)]


def time_dependent_ucb(seed):
    machine = MovingPeak(seed, shots=SHOTS)
    peer = XoptPeer(**machine.arguments, drift="moving", forgetting=FORGETTING)
    play(machine, peer, machine.shots)
    return [np.mean(machine.signals)]


@app.command()
def peak(runs: int = size(24, 2), slow_runs: int = size(4, 2)):
    by_time, *time_flags = runs_of("time", partial(ours, drift="moving"), runs)
    told, *told_flags = runs_of("context", partial(ours, context=["temperature"]), runs)
    seekers = {
        (gain, amplitude): partial(extremum_seeking, gain=gain, amplitude=amplitude)
        for gain, amplitude in product(GAINS, SIZES)
    }
    tried = {key: runs_of(f"es-{key}", each, slow_runs).mean() for key, each in seekers.items()}
    best = max(tried, key=tried.get)
    peers = {
        "Left alone": runs_of("alone", left_alone, runs),
        f"Xopt's extremum seeking, gain and size {best}": runs_of(
            f"es-{best}", seekers[best], runs
        ),
        "Xopt's time-dependent UCB": runs_of("ucb", time_dependent_ucb, slow_runs),
    }
    print_row("Method", "Seeds", "Mean signal", "By time / this", "Context / this", header=True)
    for title, (signal,) in peers.items():
        ratios = (ratio(each[: len(signal)], signal) for each in (by_time, told))
        print_row(title, len(signal), mean_and_error(signal, 3), *ratios)
    print_row("Tuner", "Mean signal", "Warned", "False gain, unwarned", header=True)
    print_advice('drift="moving"', by_time, *time_flags)
    print_advice("context", told, *told_flags)


def print_advice(title, signal, overstated, warned):
    print_row(title, mean_and_error(signal, 3), warned.sum(), (overstated > warned).sum())


@app.command()
def default(runs: int = size(24, 2)):
    print_row("Tuner", "Mean signal", "Warned", "False gain, unwarned", header=True)
    print_advice('drift="model"', *runs_of("default", ours, runs))


@app.command()
def still(runs: int = size(24, 2)):
    print_row("A peak that stands still", "Mean signal", "Warned", "False gain", header=True)
    for drift in "model", "moving":
        play_still = partial(ours, shift=0, shots=STILL_SHOTS, drift=drift)
        print_advice(drift, *runs_of(f"still-{drift}", play_still, runs))


def next_day(seed):
    """Return today's mean signal and that at its advice: with yesterday's data, and without."""
    result, machine = [], MovedOvernight(seed)
    yesterday = play(machine, Tuner(**machine.arguments), shots_of(machine))
    machine.overnight(yesterday.recommend().setting)
    for data in yesterday.history, None:
        machine.visited.clear()
        advice = play(machine, Tuner(**machine.arguments, data=data), TODAY).recommend()
        result += [np.mean([*map(machine.signal, machine.visited)]), machine.verdict(advice).signal]
    return result


@app.command()
def warm(runs: int = size(24, 2)):
    warm_start, cold_start = np.split(runs_of("warm", next_day, runs), 2)
    print_row("The day after", "Warm", "Cold", "Ratio", header=True)
    for title, *both in zip(("Mean signal", "At the advice"), warm_start, cold_start, strict=True):
        print_row(title, *(mean_and_error(each, 3) for each in both), ratio(*both))


def sliding_beam(seed, drift, function):
    """Return the mean miss in µm, over all shots and over the second half."""
    problem, misses = Ares(1, seed), []
    is_beam = torch.tensor([not name.startswith(("q", "screen")) for name in UNKNOWNS])
    first = problem.unknowns
    last = Ares(1, seed + 10_000).unknowns.where(is_beam, first)
    tuner = on_ares(problem, seed, drift, function)
    for shot in range(SLIDE):
        problem.unknowns, setting = first.lerp(last, shot / (SLIDE - 1)), tuner.ask()
        point = torch.tensor([list(setting.values())], dtype=torch.float64)
        tuner.tell(setting, dict(zip(READINGS, problem.observe(point)[0].tolist(), strict=True)))
        misses.append(1e6 * float(problem.misses(point)))
    return np.mean(misses), np.mean(misses[SLIDE // 2 :])


@app.command()
def ares(runs: int = size(24, 2)):
    print_row("Model", "Drift", "Mean miss", "Over the second half", "Its median", header=True)
    for function, drift in (None, "moving"), (optics, "moving"), (optics, "none"):
        title = "Simulator" if function else "Formula"
        trial = partial(sliding_beam, drift=drift, function=function)
        whole, late = runs_of(f"ares-{title}-{drift}", trial, runs)
        print_row(title, drift, *map(mean_and_error, (whole, late)), f"{np.median(late):.1f}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    app()
