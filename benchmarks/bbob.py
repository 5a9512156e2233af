"""The Tuner beside local and evolutionary optimizers, on the 24 BBOB functions read with noise."""

import contextlib
import io
import math
from functools import partial
from pathlib import Path

import cma
import ioh
import numpy as np
import optuna
import pybobyqa
import torch
import typer
from keeping import kept
from pybads import BADS
from report import mean_and_error, print_row
from sizes import size

from kids_bo import Tuner

FUNCTIONS = size(range(1, 25), [1, 21])
BOUND, START_BOUND, NOISE = 5.0, 3.0, 0.05
READINGS_PER_DIMENSION = size(20, 3)


class Spent(Exception):
    """Stops a peer that overruns the budget."""


class Reading:
    """Reads `ln(1 + f - f*)` with noise."""

    def __init__(self, function, instance, d):
        self.function, self.d, self.seed = ioh.get_problem(function, instance, d), d, instance
        self.rng = np.random.default_rng([function, instance, d])
        self.start = self.rng.uniform(-START_BOUND, START_BOUND, d)
        self.budget, self.lower, self.upper = (
            READINGS_PER_DIMENSION * d,
            np.full(d, -BOUND),
            np.full(d, BOUND),
        )
        self.told = []

    def truth(self, x):
        return math.log1p(self.function(np.ravel(x)) - self.function.optimum.y)

    def __call__(self, x):
        if len(self.told) >= self.budget:
            raise Spent
        self.told.append((self.truth(x) + NOISE * self.rng.normal(), np.ravel(x).copy()))
        return self.told[-1][0]

    def best_read(self):
        return min(self.told, key=lambda each: each[0])[1]


def by_tuner(read):
    variables = {f"x{column}": (-BOUND, BOUND) for column in range(read.d)}
    start = dict(zip(variables, read.start, strict=True))
    tuner = Tuner(variables, minimize="y", start=start, seed=read.seed)
    advice = tuner.run(lambda setting: read([*setting.values()]), read.budget, progress=False)
    return [*advice.setting.values()]


def by_bads(read, noisy=False):
    options = {"max_fun_evals": read.budget, "random_seed": read.seed, "display": "off"}
    options |= {"uncertainty_handling": noisy}
    options |= {"noise_size": NOISE, "noise_final_samples": 0} if noisy else {}
    plausible = 0.8 * read.lower, 0.8 * read.upper
    return BADS(read, read.start, read.lower, read.upper, *plausible, options=options).optimize().x


def by_bobyqa(read):
    np.random.seed(read.seed)
    options = {"maxfun": read.budget, "objfun_has_noise": True, "scaling_within_bounds": True}
    options |= {"rhobeg": 0.2, "npt": 2 * read.d + 1}
    return pybobyqa.solve(read, read.start, bounds=(read.lower, read.upper), **options).x


def by_cma(read):
    options = {"bounds": [-BOUND, BOUND], "seed": read.seed, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy(read.start, 1.0, options)
    while True:
        points = strategy.ask()
        strategy.tell(points, [read(x) for x in points])


def by_optuna(read):
    names = [f"x{column}" for column in range(read.d)]
    study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=read.seed))
    study.enqueue_trial(dict(zip(names, read.start, strict=True)))
    study.optimize(
        lambda trial: read([trial.suggest_float(name, -BOUND, BOUND) for name in names]),
        read.budget,
    )
    return [*study.best_params.values()]


METHODS = {
    "Tuner": by_tuner,
    "PyBADS": by_bads,
    "PyBADS-noisy": partial(by_bads, noisy=True),
    "Py-BOBYQA": by_bobyqa,
    "CMA-ES": by_cma,
    "Optuna": by_optuna,
}


def score(method, function, instance, d):
    """A method that is stopped by the budget answers with its best reading."""
    read = Reading(function, instance, d)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return read.truth(METHODS[method](read))
    except Spent:
        return read.truth(read.best_read())


def scores(folder, method, d, instances):
    """Return the `instances x functions` scores."""

    def one(function, instance):
        file = folder / method / f"{d}-{function}-{instance}.json"
        return kept(file, partial(score, method, function, instance, d))

    return np.array([[one(function, instance) for function in FUNCTIONS] for instance in instances])


def main(
    d: int = 5,
    instances: int = size(5, 1),
    first: int = 1,
    methods: str = ",".join(METHODS),
    folder: Path = Path("results/bbob"),
) -> None:
    """Finished runs are kept in the folder: empty it after a change. Optuna plays one instance."""
    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    ours = None
    print_row(f"{d}-D", "Score", "Median", "Tuner less it", header=True)
    for method in methods.split(","):
        count = 1 if method == "Optuna" else instances
        own = scores(folder, method, d, range(first, first + count))
        ours = own if method == "Tuner" else ours
        lead = "" if ours is None or ours is own else mean_and_error((ours[:count] - own).flat, 2)
        print_row(method, mean_and_error(own.flat, 2), f"{np.median(own):.2f}", lead)


if __name__ == "__main__":
    typer.run(main)
