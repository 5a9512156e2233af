"""The Tuner on the beamline and on test functions, under drift: 100 readings a run."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np
import torch
import typer
from machines import Beamline, Flat, Hartmann6, Knobs, beam_size, column, tune
from report import mean_and_error, print_row, ratio

from kids_bo import Tuner
from kids_bo.models.kernels import prior
from kids_bo.models.kernels.radial import MATERN


@contextmanager
def plain_model():
    """Keep the model of the bias, and swap the kernel for Matérn-5/2 with one length per knob."""
    changes = {
        "MIXING_SPREAD": 0,
        "SCALARS": prior.SCALARS | {"core": (1e-12, 0)},
        "profile": lambda squares: 1 + MATERN.less_one(squares.sqrt()),
        "profile_slope": lambda squares: MATERN.derivatives(squares.sqrt())[0] / 2,
        "prior": prior.prior.__wrapped__,
    }
    with patch.multiple(prior, **changes):
        yield


def outcomes(kind, machine_drift, seeds, plain=False, **options):
    with plain_model() if plain else ExitStack():
        machines = [kind(seed, machine_drift) for seed in seeds]
        return [
            tune(machine, Tuner(machine.variables, seed=seed, **machine.options(), **options))
            for machine, seed in zip(machines, seeds, strict=True)
        ]


def coverage(runs):
    covered = sum(abs(run.advice.gain - run.true_gain) <= 2 * run.advice.gain_std for run in runs)
    return f"{covered} of {len(runs)}"


PLAIN_UCB = {"policy": "ucb", "plain": True}
BEAMLINE_ROWS = [
    ("smooth", "IDS", {}),
    ("smooth", "IDS, paired", {"drift": "paired"}),
    ("smooth", "UCB", {"policy": "ucb"}),
    ("smooth", "EI", {"policy": "ei"}),
    ("smooth", "UCB, plain model", PLAIN_UCB),
    ("step", "IDS", {}),
    ("none", "IDS", {}),
]


def main(runs: int = 24, seed: int = 0) -> None:
    torch.set_num_threads(1)
    seeds = range(seed, seed + runs)
    print_row("Drift", "Tuner", "Beam, µm", "Mean objective", "Gain covered", header=True)
    for drift, name, options in BEAMLINE_ROWS:
        results = outcomes(Beamline, drift, seeds, **options)
        during = mean_and_error(column(results, "mean_value"), 2)
        print_row(drift, name, beam_size(column(results, "value")), during, coverage(results))
    titles = "IDS", "UCB, plain model", "Ratio", "Ratio of cumulative regrets", "Gain covered"
    print_row("Simple regret", *titles, header=True)
    for kind in Hartmann6, Knobs:
        both = [outcomes(kind, "smooth", seeds, **options) for options in ({}, PLAIN_UCB)]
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
    typer.run(main)
