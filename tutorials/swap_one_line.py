"""Use IDS in a BoTorch loop.

Run it with `python tutorials/swap_one_line.py`. It takes about a minute.
"""

import os

import torch
from botorch.acquisition import LogExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from botorch.test_functions import Hartmann
from gpytorch.mlls import ExactMarginalLogLikelihood

from kids_bo.acquisitions import KernelizedIDS, optimize_ids

ROUNDS = 8 if os.environ.get("SMOKE_TEST") else 30
function = Hartmann(dim=3, noise_std=0.3, negate=True)
bounds = function.bounds


# A step of an ordinary BoTorch loop.
def with_ei(model, Y):
    acqf = LogExpectedImprovement(model, best_f=Y.max())
    return optimize_acqf(acqf, bounds, q=1, num_restarts=8, raw_samples=256)[0]


# One line changes. IDS needs no best reading, and takes the bounds to find its own greedy point.
def with_ids(model, Y):
    acqf = KernelizedIDS(model, bounds)
    return optimize_acqf(acqf, bounds, q=1, num_restarts=8, raw_samples=256)[0]


# Our optimizer is faster, and randomizes between two points where that lowers the ratio.
def with_randomized_ids(model, Y):
    return optimize_ids(KernelizedIDS(model, bounds))[0]


def fitted_model(X, Y):
    model = SingleTaskGP(X, Y)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


for suggest in with_ei, with_ids, with_randomized_ids:
    torch.manual_seed(0)
    X = torch.rand(7, 3, dtype=torch.float64)
    Y = function(X).unsqueeze(-1)
    for _ in range(ROUNDS):
        x = suggest(fitted_model(X, Y), Y)
        X, Y = torch.cat([X, x]), torch.cat([Y, function(x).unsqueeze(-1)])
    regret = (function.optimal_value - function(X[-ROUNDS:], noise=False)).sum()
    print(f"{suggest.__name__}: cumulative regret {regret:.1f}")
print("One run proves little; `kids-bo compare hartmann3` averages several.")

# The acquisition can say what it weighs: the regret that a point may cost, and what it teaches.
acqf = KernelizedIDS(fitted_model(X, Y), bounds)
for name, point in ("the greedy point", acqf.greedy), ("a corner", bounds[0]):
    gap, gain = acqf.gap(point).item(), acqf.information_gain(point).item()
    print(f"At {name}: gap {gap:.2f}, information gain {gain:.2f} nats")
