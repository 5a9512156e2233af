"""Inside other tools: `xopt`, `xopt-time`, `ax` or `workers`."""

import logging
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import torch
import typer
from ax.api.client import Client
from ax.api.configs import RangeParameterConfig
from ax.utils.common.logger import set_ax_logger_levels
from botorch.test_functions import Hartmann
from machines import Beamline, beam_size, column, tune
from report import mean_and_error, print_row, ratio
from sizes import size
from xopt import VOCS
from xopt_peer import Stepped, XoptPeer

from kids_bo import Tuner
from kids_bo.integrations.ax import ids_strategy
from kids_bo.integrations.xopt import IDSGenerator

app = typer.Typer()
TIMED = size(10, 1)


class Through(Stepped):
    """Our generator behind the Tuner's `ask` and `tell`, with the times that Xopt's own gets."""

    def __init__(self, variables, *, maximize, **options):
        spans = {name: list(span) for name, span in variables.items()}
        vocs = VOCS(variables=spans, objectives={maximize: "MAXIMIZE"})
        self.generator, self.rows = IDSGenerator(vocs=vocs, **options), []
        self.recommend = self.generator.recommend

    def ask(self):
        return self.generator.suggest(1)[0]

    def tell(self, setting, readings):
        self.rows.append({**setting, **readings, "time": 10.0 * (len(self.rows) + 1)})
        self.generator.ingest(self.rows[-1:])


def tuned(kind, seed):
    machine = Beamline(seed, "smooth")
    tuner = kind(machine.variables, seed=seed, **machine.options())
    return tune(machine, tuner), tuner


@app.command()
def xopt(runs: int = size(24, 2), seed: int = 0):
    ours, plain = (
        column([tuned(kind, seed + run)[0] for run in range(runs)], "value")
        for kind in (Through, Tuner)
    )
    print_row("Through Xopt, µm", "Tuner, µm", "Ratio", header=True)
    print_row(beam_size(ours), beam_size(plain), beam_size(ours - plain, 1))


@app.command()
def xopt_time(runs: int = size(4, 2), seed: int = 0):
    """Both take in the same rows, and are timed on the last ten of a hundred."""
    times = np.zeros((2, runs))
    for run in range(runs):
        machine, rows = Beamline(seed + run, "smooth"), tuned(Through, seed + run)[1].rows
        options = {"variables": machine.variables, "seed": seed + run, **machine.options()}
        untimed = len(rows) - TIMED
        for own, tuner in zip(
            times, (Through(**options), XoptPeer(drift="smooth", **options)), strict=True
        ):
            for count, row in enumerate(rows, 1):
                start = time.perf_counter()
                tuner.tell(row, {})
                if count >= untimed:
                    tuner.ask()
                if count > untimed:
                    own[run] += 1000 * (time.perf_counter() - start) / TIMED
    print_row("Ours, ms", "Xopt, ms", "Xopt / ours", header=True)
    print_row(*map(mean_and_error, times), ratio(*times[::-1]))


def ax_run(ids, trials, seed):
    """Return the cumulative regret, and that of Ax's recommendation."""
    function, rng = Hartmann(6), np.random.default_rng(seed)
    client, names, regrets = Client(random_seed=seed), [f"x{i}" for i in range(6)], []
    client.configure_experiment([RangeParameterConfig(name, (0, 1), "float") for name in names])
    client.configure_optimization("-regret")
    if ids:
        client.set_generation_strategy(ids_strategy(client, seed=seed))
    else:
        client.configure_generation_strategy(initialization_random_seed=seed)

    def regret(at):
        x = torch.tensor([at[name] for name in names], dtype=torch.float64)
        return float(function(x)) - function.optimal_value

    for _ in range(trials):
        ((index, at),) = client.get_next_trials(1).items()
        regrets.append(regret(at))
        client.complete_trial(index, {"regret": regrets[-1] + 0.1 * rng.normal()})
    return sum(regrets), regret(client.get_best_parameterization()[0])


@app.command()
def ax(trials: int = size(50, 6), runs: int = size(8, 2), seed: int = 0):
    set_ax_logger_levels(logging.ERROR)
    ours, theirs = (
        np.transpose([ax_run(ids, trials, seed + run) for run in range(runs)])
        for ids in (True, False)
    )
    print_row("Measure", "`ids_strategy`", "Ax's default", "Ratio", header=True)
    measures = "Cumulative regret", "Regret of the recommendation"
    for measure, *values in zip(measures, ours, theirs, strict=True):
        print_row(measure, *(mean_and_error(each, 2) for each in values), ratio(*values))


@app.command()
def workers(problem: str = "camelback-drift", rounds: int = size(5000, 5), repeats: int = 2):
    """The whole command, with the start of its cluster."""
    times, tables = np.zeros((2, repeats)), set()
    for repeat, count in np.ndindex(repeats, 2):
        with tempfile.TemporaryDirectory() as out:
            command = [Path(sys.executable).with_name("kids-bo"), "compare", problem, "--out", out]
            command += ["--rounds", str(rounds), "--workers", str(count + 1)]
            command += size([], ["--policies", "ucb", "--runs", "2"])
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            times[count, repeat] = time.perf_counter() - start
            tables.add(Path(out, "results.csv").read_bytes())
    print_row("One worker, s", "Two, s", "One / two", "Distinct `results.csv`", header=True)
    print_row(*map(mean_and_error, times), ratio(*times), len(tables))


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    app()
