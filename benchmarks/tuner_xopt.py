"""The Tuner beside Xopt. Xopt needs about two hours, so its finished runs are kept in a folder."""

import pickle
from pathlib import Path

import torch
import typer
from machines import READINGS, Beamline, Lossy, beam_size, column, tune
from report import mean_and_error, print_row, ratio
from sizes import size
from xopt_peer import XoptPeer

from kids_bo import Tuner


def both(kind, drift, readings, seeds, cache):
    """Return our outcomes and Xopt's. We keep our defaults, and Xopt is told if there is drift."""
    ours, theirs = [], []
    for seed in seeds:
        machine, file = kind(seed, drift), cache / f"{kind.__name__}-{seed}.pickle"
        ours.append(
            tune(machine, Tuner(machine.variables, seed=seed, **machine.options()), readings)
        )
        if not file.exists():
            machine = kind(seed, drift)
            peer = XoptPeer(machine.variables, seed=seed, drift=drift, **machine.options())
            file.write_bytes(pickle.dumps(tune(machine, peer, readings)))
        theirs.append(pickle.loads(file.read_bytes()))
    return ours, theirs


def print_measure(title, outcomes, field, digits):
    values = [column(each, field) for each in outcomes]
    print_row(title, *(mean_and_error(each, digits) for each in values), ratio(*values))


def main(
    runs: int = size(8, 2),
    seed: int = 0,
    cache: Path = Path(size("results/xopt", "results/xopt-tiny")),
) -> None:
    torch.set_num_threads(1)
    cache.mkdir(parents=True, exist_ok=True)
    seeds = range(seed, seed + runs)
    print_row("Task and measure", "Tuner", "Xopt", "Tuner / Xopt", header=True)
    outcomes = both(Beamline, "smooth", READINGS, seeds, cache)
    ours, theirs = (column(each, "value") for each in outcomes)
    print_row("Beamline: beam, µm", beam_size(ours), beam_size(theirs), beam_size(ours - theirs, 1))
    print_measure("Beamline: mean objective", outcomes, "mean_value", 2)
    outcomes = both(Lossy, "none", size(60, READINGS), seeds, cache)
    print_measure("Constraint: violations", outcomes, "violations", 1)
    print_measure("Constraint: recommended objective", outcomes, "value", 3)
    broken = (f"{sum(column(each, 'loss') > Lossy.limit)} of {runs}" for each in outcomes)
    print_row("Constraint: recommendations past the limit", *broken, "")


if __name__ == "__main__":
    typer.run(main)
