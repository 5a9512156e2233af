"""Give a BoTorch loop a model of drift.

Run it with `python tutorials/drift_gp.py`. It takes about two minutes, and writes drift-gp.png.
"""

import os

import matplotlib.pyplot as plt
import torch
from botorch.acquisition import UpperConfidenceBound
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood

from kids_bo.acquisitions import KernelizedIDS, optimize_ids
from kids_bo.models import DriftGP

READINGS = 35 if os.environ.get("SMOKE_TEST") else 60
bounds = torch.tensor([[0.0, 0.0], [1.0, 1.0]], dtype=torch.float64)


def signal(X):
    """Peaks at 1, at (0.3, 0.7)."""
    return (-8 * (X - X.new_tensor([0.3, 0.7])).square().sum(dim=-1, keepdim=True)).exp()


def read(x, shot):
    """Read a `1 x 2` point. From shot to shot, the monitor's zero swings and sinks."""
    shot = x.new_tensor(shot)
    return signal(x) + 0.4 * (shot / 5).sin() - shot / 25 + 0.03 * torch.randn(1)


def fitted(model):
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def by_ucb(model):
    acqf = UpperConfidenceBound(model, beta=2.0)
    return optimize_acqf(acqf, bounds, q=1, num_restarts=8, raw_samples=256)[0]


# To a stock model, every setting gets worse once it has been read.
def stock_model_and_ucb(X, Y):
    return by_ucb(fitted(SingleTaskGP(X, Y)))


# One line changes. The rows are in order of time; pass times= if they are not evenly spaced.
def drift_model_and_ucb(X, Y):
    return by_ucb(fitted(DriftGP(X, Y, bounds=bounds)))


# IDS also weighs what a reading teaches about the settings, as opposed to the drift.
def drift_model_and_ids(X, Y):
    return optimize_ids(KernelizedIDS(fitted(DriftGP(X, Y, bounds=bounds)), bounds))[0]


figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
for suggest in stock_model_and_ucb, drift_model_and_ucb, drift_model_and_ids:
    torch.manual_seed(0)
    X = torch.rand(5, 2, dtype=torch.float64)
    Y = torch.cat([read(x, shot) for shot, x in enumerate(X.split(1), start=1)])
    while len(X) < READINGS:
        x = suggest(X, Y)
        X = torch.cat([X, x])
        Y = torch.cat([Y, read(x, shot=len(X))])
    regret = (1 - signal(X)).cumsum(dim=0)
    left.plot(regret, label=suggest.__name__.replace("_", " "))
    print(f"{suggest.__name__}: cumulative regret {regret[-1].item():.1f}")

# The posterior is what a setting would read now. Only its differences are free of the drift.
model = fitted(DriftGP(X, Y, bounds=bounds))
best = KernelizedIDS(model, bounds).greedy
now = model.posterior(X).mean
print(f"The best setting is {best.numpy().round(2)}, which would now read {now.max():.2f}")
right.plot(Y, "o", color="gray", markersize=4, label="as read")
right.plot(now, "o", color="C2", markersize=4, label="the same setting now, by the model")
left.set(xlabel="Reading", ylabel="Cumulative regret")
right.set(xlabel="Reading", ylabel="Signal and drift", title="The run of IDS")
left.legend()
right.legend()
figure.savefig("drift-gp.png", dpi=110)
