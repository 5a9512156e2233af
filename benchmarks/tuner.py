"""The Tuner on the beamline and on test functions, under drift: 100 readings a run."""

import numpy as np
import torch
import typer
from machines import Beamline, Flat, Hartmann6, Knobs, beam_size, column, tune
from report import mean_and_error, print_row, ratio
from sizes import size

from kids_bo import Tuner

app = typer.Typer()


def outcomes(kind, machine_drift, seeds, **options):
    machines = [kind(seed, machine_drift) for seed in seeds]
    return [
        tune(machine, Tuner(machine.variables, seed=seed, **machine.options(), **options))
        for machine, seed in zip(machines, seeds, strict=True)
    ]


def coverage(runs):
    covered = sum(abs(run.advice.gain - run.true_gain) <= 2 * run.advice.gain_std for run in runs)
    return f"{covered} of {len(runs)}"


UCB = {"policy": "ucb"}
OTHER_ROWS = [
    ("smooth", "IDS, paired", {"drift": "paired"}),
    ("smooth", "UCB", UCB),
    ("smooth", "EI", {"policy": "ei"}),
    ("smooth", "UCB, no model of drift", UCB | {"drift": "none"}),
    ("step", "IDS", {}),
    ("none", "IDS", {}),
]


@app.command()
def beamline(runs: int = size(24, 2), default_runs: int = size(96, 3), seed: int = 0) -> None:
    """The first row, which has the Tuner's defaults, is also played on more machines."""
    print_row("Drift", "Tuner", "Beam, µm", "Mean objective", "Gain covered", header=True)
    many = outcomes(Beamline, "smooth", range(seed, seed + max(runs, default_runs)))
    print_beams("smooth", f"IDS, {len(many)} machines", many)
    print_beams("smooth", "IDS", many[:runs])
    for drift, name, options in OTHER_ROWS:
        print_beams(drift, name, outcomes(Beamline, drift, range(seed, seed + runs), **options))


def print_beams(drift, name, results):
    during = mean_and_error(column(results, "mean_value"), 2)
    print_row(drift, name, beam_size(column(results, "value")), during, coverage(results))


@app.command()
def functions(runs: int = size(24, 2), seed: int = 0) -> None:
    seeds = range(seed, seed + runs)
    titles = "IDS", "UCB", "Ratio", "Ratio of cumulative regrets", "Gain covered"
    print_row("Simple regret", *titles, header=True)
    for kind in Hartmann6, Knobs:
        both = [outcomes(kind, "smooth", seeds, **options) for options in ({}, UCB)]
        final, during = (
            kind.best - np.array([column(results, field) for results in both])
            for field in ("value", "mean_value")
        )
        cells = (*(mean_and_error(each, 3) for each in final), ratio(*final), ratio(*during))
        print_row(kind.__name__, *cells, coverage(both[0]))
    print(
        f"\nOn a flat objective the gain is covered in {coverage(outcomes(Flat, 'smooth', seeds))}."
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    app()
