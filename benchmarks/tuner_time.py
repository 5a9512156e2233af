"""The time of a Tuner's `tell` and `ask`, refits included, and its memory, on one thread."""

import resource
import time

import numpy as np
import optuna
import torch
import typer
from machines import Hartmann6
from report import mean_and_error, print_row, ratio
from sizes import size

from kids_bo import Tuner
from kids_bo.experiments.catalogue.suggestions import by_ei, stock_model

WINDOW = size(range(90, 110), range(12, 13))
# A long run is timed in spans of so many readings.
SPAN = size(500, 5)


def milliseconds(step, count):
    start = time.perf_counter()
    for _ in range(count):
        step()
    return 1000 * (time.perf_counter() - start) / count


def stepper(tuner, read):
    def step():
        setting = tuner.ask()
        tuner.tell(setting, read(np.array(list(setting.values()))))

    return step


def against_peers(seed):
    """All three go on from the Tuner's first 90 readings, with their own suggestions."""
    torch.manual_seed(seed)
    machine = Hartmann6(seed, "none")
    tuner = Tuner(machine.variables, maximize="value", seed=seed)
    ours = stepper(tuner, machine.read)
    milliseconds(ours, WINDOW.start)
    table, names = tuner.history, list(machine.variables)

    rows, bounds = table[[*names, "value"]].to_numpy().tolist(), machine.function.bounds.double()

    def botorch():
        X, Y = torch.tensor(rows, dtype=torch.float64).split(6, dim=-1)
        x = by_ei(stock_model(X, Y, bounds), X, Y, bounds)[0].numpy()
        rows.append([*x, machine.read(x)["value"]])

    space = dict.fromkeys(names, optuna.distributions.FloatDistribution(0, 1))
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.GPSampler(seed=seed))
    for *x, value in rows[:-1]:
        setting = dict(zip(names, x, strict=True))
        study.add_trial(optuna.trial.create_trial(params=setting, distributions=space, value=value))

    def sampler():
        trial = study.ask(space)
        study.tell(trial, machine.read(machine.point(trial.params))["value"])

    sampler()  # Its first fit has no warm start.
    return [milliseconds(step, len(WINDOW)) for step in (ours, botorch, sampler)]


def long_run(d, readings, seed):
    rng = np.random.default_rng(seed)
    tuner = Tuner({f"x{column}": (0, 1) for column in range(d)}, minimize="value", seed=seed)
    centre, drift = rng.uniform(0.2, 0.8, d), iter(np.sin(np.arange(readings) / 30))
    step = stepper(tuner, lambda x: ((x - centre) ** 2).sum() + next(drift) + 0.02 * rng.normal())
    print_row(f"Readings, in {d}-D", "ms per step", "Peak memory, GB", "Mean regret", header=True)
    for end in range(SPAN, readings + 1, SPAN):
        took = milliseconds(step, SPAN)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        X = tuner.history.iloc[-SPAN:][[f"x{column}" for column in range(d)]].to_numpy()
        regret = np.square(X - centre).sum(axis=1).mean()
        print_row(f"{end - SPAN + 1:,} to {end:,}", f"{took:.0f}", f"{peak:.2f}", f"{regret:.4f}")


def main(runs: int = size(5, 2), seed: int = 0, readings: int = size(5000, 10)) -> None:
    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    ours, *peers = np.array([against_peers(seed + run) for run in range(runs)]).T
    print_row("Tuner", "ms per step", "Over ours", header=True)
    print_row("Ours", mean_and_error(ours), "")
    for name, peer in zip(["BoTorch: fit and LogEI", "Optuna's GP sampler"], peers, strict=True):
        print_row(name, mean_and_error(peer), ratio(peer, ours))
    long_run(20, readings, seed)


if __name__ == "__main__":
    typer.run(main)
