"""The drop-in in BoTorch loops: `constrained`, `final` or `fidelity`; and `optuna`.

Both sides of a comparison get the same design, noise, model and fit. An answer is the maximum of
the posterior mean, found in the same way for both. Finished runs are kept in `results/loops`. Empty
it after a change.
"""

import math
import time
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import typer
from botorch.acquisition import GenericMCObjective
from botorch.acquisition.logei import qLogExpectedImprovement, qLogNoisyExpectedImprovement
from botorch.models import AffineFidelityCostModel, ModelListGP, SingleTaskGP
from botorch.models import SingleTaskMultiFidelityGP as FidelityGP
from botorch.optim import optimize_acqf
from botorch.optim.fit import fit_gpytorch_mll_scipy
from botorch.test_functions import Ackley, AugmentedHartmann, Branin, Hartmann
from gpytorch.mlls import ExactMarginalLogLikelihood
from keeping import columns
from report import mean_and_error, print_row, ratio
from sizes import size

from kids_bo.acquisitions import KernelizedIDS, optimize_ids

runs_of = partial(columns, Path("results/loops"))
app = typer.Typer()
HARTMANN, READINGS = Hartmann(negate=True), size(60, 14)
FIRST = GenericMCObjective(lambda Z, X=None: Z[..., 0])
# A fit starts from the last one's hyperparameters, and every so many readings afresh.
FRESH_FITS = 10
# What the fidelities may spend, in readings at the top one.
BUDGET = size(30, 11)


class Fitter:
    def __init__(self, kind=SingleTaskGP):
        self.kind, self.last = kind, None

    def __call__(self, X, y):
        model = self.kind(X, y.unsqueeze(-1))
        if self.last is not None and len(X) % FRESH_FITS:
            model.load_state_dict(dict(self.last.named_parameters()), strict=False)
        mll = ExactMarginalLogLikelihood(model.likelihood, model)
        fit_gpytorch_mll_scipy(mll, options={"ftol": 1e-5})
        self.last = model.eval()
        return model


def cube(d):
    return torch.tensor([[0.0], [1.0]]).repeat(1, d)


def begun(seed, d, count):
    """Return a Sobol design, and the standard noise of all readings."""
    torch.manual_seed(seed)
    return torch.quasirandom.SobolEngine(d, True, seed).draw(count), torch.randn(500, 2)


def stock_maximum(acqf, d):
    return optimize_acqf(acqf, cube(d), 1, num_restarts=8, raw_samples=256)[0]


def by_ids(model, X, **options):
    return optimize_ids(KernelizedIDS(model, cube(X.shape[-1]), **options))[0]


def by_nei(model, X, **options):
    return stock_maximum(qLogNoisyExpectedImprovement(model, X, **options), X.shape[-1])


def constrained_run(suggest, seed, noise_std=0.1):
    """The limit is that of BoTorch's tutorial, `sum(x) <= 3`. Past it, a point earns 0."""
    (X, noise), fits = begun(seed, 6, 13), (Fitter(), Fitter())
    options = {"objective": FIRST, "constraints": [lambda Z: Z[..., 1]]}
    while True:
        Y = torch.stack([HARTMANN(X), X.sum(dim=-1) - 3], dim=-1) + noise_std * noise[: len(X)]
        model = ModelListGP(*(fit(X, y) for fit, y in zip(fits, Y.T, strict=True)))
        if len(X) == READINGS:
            break
        X = torch.cat([X, suggest(model, X, **options)])
    X = torch.cat([X, KernelizedIDS(model, cube(6), **options).greedy.unsqueeze(0)])
    regrets = HARTMANN.optimal_value - HARTMANN(X) * (X.sum(dim=-1) <= 3)
    return regrets[13:-1].sum(), regrets[-1], (X[13:-1].sum(dim=-1) > 3).sum()


def print_pairs(titles, ours, peers):
    for title, own, peer in zip(titles, ours, peers, strict=True):
        medians = f"{np.median(own):.3g}, {np.median(peer):.3g}"
        print_row(title, mean_and_error(own, 3), mean_and_error(peer, 3), ratio(own, peer), medians)


@app.command()
def constrained(runs: int = size(12, 2)):
    ours = runs_of("constrained-ids", partial(constrained_run, by_ids), runs)
    peers = runs_of("constrained-nei", partial(constrained_run, by_nei), runs)
    print_row("After the design", "IDS", "qLogNEI", "Ratio", "Medians", header=True)
    print_pairs(["Cumulative regret", "Final regret", "Infeasible readings"], ours, peers)


class Task(NamedTuple):
    regret: object  # Of points in the unit cube.
    d: int
    noise_std: float
    readings: int


def stock_task(function, noise_std, readings, seed):
    def regret(X):
        return function(function.bounds[0].lerp(function.bounds[1], X)) - function.optimal_value

    return Task(regret, function.dim, noise_std, readings)


def gp_sample(seed, d=4, lengthscale=0.4, waves=512):
    """A sum of random waves, which is close to a sample of a GP with an RBF kernel."""
    generator = torch.Generator().manual_seed(seed)
    frequencies = torch.randn(d, waves, generator=generator) / lengthscale
    phases = 2 * math.pi * torch.rand(waves, generator=generator)
    amplitudes = math.sqrt(2 / waves) * torch.randn(waves, generator=generator)

    def value(X):
        return (X @ frequencies + phases).cos() @ amplitudes

    X = torch.rand(20_000, d, generator=generator)
    X = X[value(X).topk(100).indices]
    for _ in range(300):
        X = (X + 0.005 * torch.func.grad(lambda X: value(X).sum())(X)).clamp(0, 1)
    best = value(X).max()
    return Task(lambda X: best - value(X), d, 0.2, 50)


TASKS = {
    "Branin": partial(stock_task, Branin(), 3.0, 40),
    "Hartmann-6": partial(stock_task, Hartmann(), 0.1, 60),
    # The box is off centre, so that no method finds the optimum by going to the middle.
    "Ackley-10": partial(stock_task, Ackley(10, bounds=[(-5, 10)] * 10), 0.2, 70),
    "GP samples": gp_sample,
}


def final_run(suggest, make_task, seed):
    task, fit = make_task(seed), Fitter()
    X, noise = begun(seed, task.d, 2 * task.d + 1)
    while True:
        model = fit(X, task.noise_std * noise[: len(X), 0] - task.regret(X))
        if len(X) == size(task.readings, 2 * task.d + 2):
            return [task.regret(KernelizedIDS(model, cube(task.d)).greedy.unsqueeze(0))[0]]
        X = torch.cat([X, suggest(model, X)])


@app.command()
def final(runs: int = size(12, 2)):
    methods = {"final": partial(by_ids, goal="final"), "cumulative": by_ids, "qLogNEI": by_nei}
    print_row("Mean final regret", *methods, "final / the better", header=True)
    ratios = []
    for name, task in TASKS.items():
        ours, *peers = regrets = [
            runs_of(f"{name}-{method}", partial(final_run, suggest, task), runs)[0]
            for method, suggest in methods.items()
        ]
        better = min(peers, key=np.mean)
        ratios.append(ours.mean() / better.mean())
        print_row(name, *(mean_and_error(each, 3) for each in regrets), ratio(ours, better))
    print_row("Geometric mean", "", "", "", f"{np.exp(np.log(ratios).mean()):.2f}")


def fidelity_run(varies, seed, fixed_cost=1.0, budget=BUDGET):
    """A reading costs `fixed_cost` plus its fidelity. Each side's design costs as much as 13 full
    readings would, or for IDS at most that."""
    function, cost = AugmentedHartmann(negate=True), AffineFidelityCostModel({6: 1.0}, fixed_cost)
    fit, full = Fitter(partial(FidelityGP, data_fidelities=[6])), 1 + fixed_cost
    X, noise = begun(seed, 7, 13)
    if not varies:
        X[:, 6], fit = 1, Fitter()
    while True:
        y = function(X) + 0.1 * noise[: len(X), 0]
        model = fit(X if varies else X[:, :6], y)
        if varies:
            x = by_ids(model, X, cost_model=cost, goal="final")
        else:
            best = model.posterior(X[:, :6]).mean.max().detach()
            x = stock_maximum(qLogExpectedImprovement(model, best), 6)
            x = torch.cat([x, torch.ones(1, 1)], dim=-1)
        if cost(torch.cat([X, x])).sum() > budget * full + 1e-9:
            answer = KernelizedIDS(model, cube(6 + varies)).greedy[:6]
            return HARTMANN.optimal_value - HARTMANN(answer), len(X)
        X = torch.cat([X, x])


@app.command()
def fidelity(runs: int = size(12, 2)):
    ours = runs_of("fidelity-ids", partial(fidelity_run, True), runs)
    peers = runs_of("fidelity-ei", partial(fidelity_run, False), runs)
    print_row("At equal cost", "IDS", "qLogEI at the top fidelity", "Ratio", "Medians", header=True)
    print_pairs(["Final regret", "Readings"], ours, peers)


def optuna_run(is_ours, seed, noise_std=0.1):
    """The answer of both is `study.best_params`."""
    import optuna

    from kids_bo.integrations.optuna import IDSSampler

    def objective(trial):
        x = torch.tensor([trial.suggest_float(f"x{column}", 0, 1) for column in range(6)])
        regrets.append(HARTMANN.optimal_value - float(HARTMANN(x)))
        return regrets[-1] + noise_std * rng.normal()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = IDSSampler(seed) if is_ours else optuna.samplers.GPSampler(seed=seed)
    study, rng, regrets = optuna.create_study(sampler=sampler), np.random.default_rng(seed), []
    began = time.process_time()
    study.optimize(objective, n_trials=READINGS)
    return regrets[study.best_trial.number], sum(regrets), time.process_time() - began


@app.command()
def optuna(runs: int = size(12, 2)):
    ours = runs_of("optuna-ids", partial(optuna_run, True), runs)
    peers = runs_of("optuna-gp", partial(optuna_run, False), runs)
    print_row("60 trials", "IDSSampler", "GPSampler", "Ratio", "Medians", header=True)
    print_pairs(["Regret of the best trial", "Cumulative regret", "Seconds"], ours, peers)


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)
    warnings.simplefilter("ignore")
    app()
