"""Optimize from gradients alone, and then optimize a mean over an environment.

Run it with `python tutorials/gradients_and_quadrature.py`. It takes about half a minute, and
writes `results/gradients_and_quadrature.png`.
"""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import torch
from botorch.fit import fit_gpytorch_mll
from gpytorch.mlls import ExactMarginalLogLikelihood

from kids_bo.acquisitions import GradientIDS, QuadratureIDS, optimize_ids
from kids_bo.models import GradientGP, QuadratureGP

ROUNDS = 25 if os.environ.get("SMOKE_TEST") else 30
torch.manual_seed(0)
bounds = torch.tensor([[0, 0], [1, 1]], dtype=torch.float64)
figure, panels = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")


def bump(X, centre, widths):
    return (-0.5 * ((X - torch.tensor(centre)) / torch.tensor(widths)).square().sum(dim=-1)).exp()


def fitted(model):
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def draw(axes, function, X):
    ticks = torch.linspace(0, 1, 60)
    truth = function(torch.cartesian_prod(ticks, ticks)).reshape(60, 60)
    axes.contourf(ticks, ticks, truth.T, cmap="Blues")
    axes.scatter(*X[:4].T, color="black", marker="x", label="Start")
    dots = axes.scatter(*X[4:].T, c=range(1, ROUNDS + 1), cmap="autumn_r", clip_on=False)
    figure.colorbar(dots, label="Round")


# Gradients. The start lies around the lower peak, where gradient ascent would stay. To compare two
# peaks, IDS has to read the slopes between them.
def peaks(X):
    return 0.6 * bump(X, [0.25, 0.3], 0.15) + bump(X, [0.75, 0.7], 0.15)


def read_gradient(X):
    return torch.func.grad(lambda X: peaks(X).sum())(X) + 0.1 * torch.randn_like(X)


X = 0.5 * torch.rand(4, 2, dtype=torch.float64)
dY = read_gradient(X)
for _ in range(ROUNDS):
    acqf = GradientIDS(fitted(GradientGP(X, dY, bounds=bounds)), bounds)
    x, _ = optimize_ids(acqf)
    X, dY = torch.cat([X, x]), torch.cat([dY, read_gradient(x)])
found_peak = acqf.greedy
print(f"From gradients: {found_peak.numpy().round(2)}; the higher peak is at [0.75 0.7]")
draw(panels[0], peaks, X)
panels[0].set(title="Gradients only", xlabel="$x_1$", ylabel="$x_2$")
panels[0].legend(loc="upper left")


# Quadrature. Column 0 is the design, and column 1 an environment that we may set while testing but
# not in service. The highest value is at x = 0.25, but the best mean is at x = 0.7.
def response(XZ):
    return 1.3 * bump(XZ, [0.25, 0.8], 0.15) + bump(XZ, [0.7, 0.5], [0.15, 0.5])


def read_value(XZ):
    return response(XZ).unsqueeze(-1) + 0.05 * torch.randn(len(XZ), 1)


XZ = torch.rand(4, 2, dtype=torch.float64)
Y = read_value(XZ)
for _ in range(ROUNDS):
    acqf = QuadratureIDS(fitted(QuadratureGP(XZ, Y, bounds=bounds, integrate=[1])), bounds)
    xz, _ = optimize_ids(acqf)  # IDS chooses the environment too.
    XZ, Y = torch.cat([XZ, xz]), torch.cat([Y, read_value(xz)])
best_design = acqf.greedy.item()
print(f"Best design on average: {best_design:.2f}")
draw(panels[1], response, XZ)
panels[1].axvline(best_design, color="black", linestyle=":")
panels[1].set(title="Quadrature (dotted: the chosen design)", xlabel="Design", ylabel="Environment")

Path("results").mkdir(exist_ok=True)
figure.savefig("results/gradients_and_quadrature.png", dpi=100)
