"""Real knobs, large machines and batches: `mixed`, `backlash`, `monitors`, `step` or `batches`.

Finished runs are kept in `results/knobs`. Empty it after a change.
"""

import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import typer
from botorch.acquisition.logei import qLogNoisyExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from botorch.test_functions import Hartmann
from gpytorch.mlls import ExactMarginalLogLikelihood
from keeping import columns
from machines import shots_of
from moving import play
from report import mean_and_error, print_row, ratio
from sizes import size
from xopt import VOCS
from xopt.generators.bayesian import ExpectedImprovementGenerator
from xopt.numerical_optimizer import LBFGSOptimizer

from kids_bo import Tuner
from kids_bo.problems.rough.knobs import CRYSTALS, DeclaredBacklash, LossMonitors, MixedKnobs

runs_of = partial(columns, Path("results/knobs"))
app = typer.Typer()
BATCH, READINGS, NOISE, FIRST_BATCHES = 4, size(60, 8), 0.05, size(3, 1)
HARTMANN = Hartmann(negate=True)
RANDOM_STEPS = 5


def print_both(ours, peers):
    print_row("Median", *(f"{np.median(each):.3f}" for each in (ours, peers)), "")
    print_row("Mean", mean_and_error(ours, 3), mean_and_error(peers, 3), ratio(ours, peers))


def our_signal(seed):
    machine = MixedKnobs(seed)
    advice = play(machine, Tuner(**machine.arguments), shots_of(machine)).recommend()
    return [machine.signal(machine.point(advice.setting))]


def optunas_signal(seed):
    import optuna

    def objective(trial):
        setting = {
            "phase": trial.suggest_float("phase", -30, 30),
            "crystal": trial.suggest_categorical("crystal", CRYSTALS),
            "harmonic": trial.suggest_int("harmonic", 1, 7),
            "gain": trial.suggest_float("gain", 1e-5, 1, log=True),
        }
        return machine.read(setting)[1]

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    machine, sampler = MixedKnobs(seed), optuna.samplers.GPSampler(seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(objective, n_trials=shots_of(machine))
    return [machine.signal(machine.point(study.best_params))]


@app.command()
def mixed(runs: int = size(24, 2)):
    (ours,), (peers,) = runs_of("mixed", our_signal, runs), runs_of("optuna", optunas_signal, runs)
    print_row("Signal at the advice", "Tuner", "Optuna's GP sampler", "Ratio", header=True)
    print_both(ours, peers)


def after_route(seed, multiple):
    machine = DeclaredBacklash(seed, multiple)
    tuner = play(machine, Tuner(**machine.arguments), shots_of(machine))
    return [machine.signal_after(tuner.route(tuner.recommend().setting))]


@app.command()
def backlash(runs: int = size(24, 2)):
    print_row("Declared, over the true backlash", "Median signal", "Mean", header=True)
    for multiple in 1, 1.5, 0:
        (signal,) = runs_of(f"backlash-{multiple}", partial(after_route, multiple=multiple), runs)
        print_row(multiple, f"{np.median(signal):.3f}", mean_and_error(signal, 3))


def outcome(machine, setting):
    """Return the signal at the advice, whether that breaks a limit, and the shots that did."""
    x = machine.point(setting)
    violations = sum(not machine.allowed(each) for each in machine.visited)
    return machine.signal(x), not machine.allowed(x), violations


def our_outcome(seed):
    machine = LossMonitors(seed)
    advice = play(machine, Tuner(**machine.arguments), shots_of(machine)).recommend()
    return outcome(machine, advice.setting)


def turbos_outcome(seed):
    """It is told the largest loss, and its answer is its safe reading with the best mean."""
    torch.manual_seed(seed)
    machine, rng, rows = LossMonitors(seed), np.random.default_rng(seed), []
    start = machine.arguments["start"]
    vocs = VOCS(
        variables={name: [-1, 1] for name in start},
        objectives={"y": "MAXIMIZE"},
        constraints={"loss": ["LESS_THAN", 1]},
    )
    generator = ExpectedImprovementGenerator(vocs=vocs, turbo_controller="safety")
    generator.gp_constructor.use_low_noise_prior = False
    # With its default of 20 restarts, a step takes a minute.
    generator.numerical_optimizer = LBFGSOptimizer(n_restarts=4, max_iter=50)
    for shot in range(shots_of(machine)):
        if shot > RANDOM_STEPS:
            # Xopt's own step limit fails once the trust region is more than a step away.
            goal, last = generator.generate(1)[0], rows[-1]
            setting = {n: float(np.clip(goal[n], last[n] - 0.1, last[n] + 0.1)) for n in start}
        else:
            setting = {name: x + bool(shot) * rng.uniform(-0.04, 0.04) for name, x in start.items()}
        shown = machine.read(setting)[1]
        rows.append(setting | {"y": shown.pop("y"), "loss": max(shown.values())})
        generator.add_data(pd.DataFrame(rows[-1:], index=[shot]))
    safe = pd.DataFrame(rows).query("loss < 1")[vocs.variable_names]
    means = generator.train_model().posterior(torch.tensor(safe.to_numpy())).mean
    return outcome(machine, safe.iloc[int(means[:, vocs.output_names.index("y")].argmax())])


@app.command()
def monitors(runs: int = size(24, 2), slow_runs: int = size(4, 2)):
    ours, peers = (
        runs_of("monitors", our_outcome, runs),
        runs_of("turbo", turbos_outcome, slow_runs),
    )
    print_row("Method", "Seeds", "Signal", "Advice past a limit", "Violations", header=True)
    shared = ours[:, :slow_runs]
    for title, (signal, is_past, count) in ("Tuner", ours), ("Tuner", shared), ("TuRBO", peers):
        cells = mean_and_error(signal, 3), is_past.sum(), mean_and_error(count)
        print_row(title, len(signal), *cells)
    print_row("Ratio", slow_runs, ratio(shared[0], peers[0]), "", ratio(shared[2], peers[2]))


@app.command()
def step(runs: int = size(3, 2)):
    """Time the last 50 steps, with all monitors and with none."""
    timed = size(50, 2)
    seconds = np.zeros((2, runs, timed))
    for seed in range(runs):
        machine = LossMonitors(seed)
        tuner, free = (Tuner(**machine.arguments | more) for more in ({}, {"constraints": None}))
        for shot in range(-shots_of(machine), 0):
            told = machine.read(tuner.ask())
            for number, each in enumerate((tuner, free)):
                began = time.perf_counter()
                each.tell(*told)
                each.ask()
                seconds[number, seed, max(shot, -timed)] = time.perf_counter() - began
    means = 1e3 * seconds.mean(axis=-1)
    print_row("224 monitors, ms", "None, ms", "Ratio", "The slowest step, ms", header=True)
    print_row(*map(mean_and_error, means), ratio(*means), f"{1e3 * seconds[0].max():.0f}")


def our_regret(seed):
    names, rng = [f"x{column}" for column in range(HARTMANN.dim)], np.random.default_rng(seed)
    tuner = Tuner(dict.fromkeys(names, (0, 1)), maximize="y", seed=seed)

    def value(setting):
        return float(HARTMANN(torch.tensor([*setting.values()], dtype=torch.float64)))

    for _ in range(READINGS // BATCH):
        for setting in tuner.ask(BATCH):
            tuner.tell(setting, value(setting) + NOISE * rng.normal())
    return [HARTMANN.optimal_value - value(tuner.recommend().setting)]


def botorchs_regret(seed):
    """It begins with a Sobol sample, and its answer is the reading with the best mean."""
    torch.manual_seed(seed)
    sobol = torch.quasirandom.SobolEngine(HARTMANN.dim, scramble=True, seed=seed)
    X = sobol.draw(FIRST_BATCHES * BATCH, dtype=torch.float64)
    noise = NOISE * torch.randn(READINGS, dtype=torch.float64)
    while True:
        model = SingleTaskGP(X, (HARTMANN(X) + noise[: len(X)]).unsqueeze(-1))
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        if len(X) == READINGS:
            return [HARTMANN.optimal_value - float(HARTMANN(X[model.posterior(X).mean.argmax()]))]
        acquisition, bounds = qLogNoisyExpectedImprovement(model, X), HARTMANN.bounds.double()
        batch, _ = optimize_acqf(acquisition, bounds, BATCH, num_restarts=8, raw_samples=256)
        X = torch.cat([X, batch])


@app.command()
def batches(runs: int = size(24, 2)):
    (ours,), (peers,) = runs_of("batch", our_regret, runs), runs_of("nei", botorchs_regret, runs)
    print_row("Final regret", "Tuner", "qLogNEI", "Ratio", header=True)
    print_both(ours, peers)


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    app()
