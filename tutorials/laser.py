"""Centre a plate on a laser spot, and let IDS decide when a screen is worth blocking the beam.

Run it with `python tutorials/laser.py`. It takes about half a minute, and writes
`results/laser.png`.
"""

import math
import os
from pathlib import Path

import matplotlib.pyplot as plt
import torch
from botorch.fit import fit_gpytorch_mll
from gpytorch.mlls import ExactMarginalLogLikelihood

from kids_bo.acquisitions import FunctionalIDS, Measurement, optimize_ids
from kids_bo.models import FunctionalGP, Integral, Value, stack

ROUNDS = 12 if os.environ.get("SMOKE_TEST") else 30
torch.manual_seed(0)
SPOT = torch.tensor([0.35, -0.2], dtype=torch.float64)
THIRDS = torch.tensor([-1, 0, 1]) / 3
PIXELS = torch.cartesian_prod(THIRDS, THIRDS)  # Their offsets from the middle of the screen.
bounds = torch.tensor([[-1, -1], [1, 1]], dtype=torch.float64)


# The truth, which the learner never sees: the intensity, and its integral over a 1 x 1 plate.
def intensity(points):
    return (-(points - SPOT).square().sum(dim=-1)).exp()


def power(X):
    return math.pi / 4 * ((X - SPOT + 0.5).erf() - (X - SPOT - 0.5).erf()).prod(dim=-1)


# What the learner is told: how each instrument depends on the unknown intensity.
def plate(X):
    return Integral(X - 0.5, X + 0.5)


def screen(X):
    return stack(*(Value(X + pixel) for pixel in PIXELS))


# The plate earns the power, but reads it badly. The screen reads well, and earns nothing.
kinds = [Measurement(plate, noise=1.0), Measurement(screen, noise=0.01, earns=False)]

# Where each instrument has been, and what it read there. We start with three far-off plates.
plates = torch.tensor([[-0.8, 0.8], [0.0, 0.8], [-0.8, 0.0]], dtype=torch.float64)
powers = power(plates)[:, None] + torch.randn(3, 1)
screens, images = torch.empty(0, 2), torch.empty(0, 9)
actions = []
for _ in range(ROUNDS):
    readings = [(plate(plates), powers, 1.0), (screen(screens), images, 0.01)]
    # The model is of the intensity, which an instrument reads up to 0.5 beyond the bounds.
    model = FunctionalGP(readings, bounds=1.5 * bounds, objective=plate)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    acqf = FunctionalIDS(model, bounds, feedback=kinds)
    action, _ = optimize_ids(acqf)
    x, kind = action[:, :2], action[0, 2]  # The last column says which instrument to use.
    if kind == 0:
        plates, powers = torch.cat([plates, x]), torch.cat([powers, power(x) + torch.randn(1, 1)])
    else:
        image = intensity(x + PIXELS) + 0.1 * torch.randn(1, 9)
        screens, images = torch.cat([screens, x]), torch.cat([images, image])
    actions.append(action)
print(f"The screen was used {len(screens)} times. Best position: {acqf.greedy.numpy().round(2)}")

X, screened = torch.cat(actions)[:, :2], torch.cat(actions)[:, 2] == 1
figure, (where, when) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
ticks = torch.linspace(-1.1, 1.1, 60)
truth = power(torch.cartesian_prod(ticks, ticks)).reshape(60, 60)
where.contourf(ticks, ticks, truth.T, cmap="Blues")
for name, used, marker, colour in (
    ("Plate", ~screened, "o", "#E69F00"),
    ("Screen", screened, "s", "k"),
):
    where.scatter(*X[used].T, marker=marker, color=colour, label=name)
    rounds = torch.arange(1, ROUNDS + 1)[used]
    when.scatter(rounds, (power(X) * ~screened)[used], marker=marker, color=colour, label=name)
when.axhline(power(SPOT), color="grey", linestyle=":", label="Best possible")
where.set(title="Where IDS looks, over the true power", xlabel="Shift 1", ylabel="Shift 2")
when.set(title="When it uses the screen", xlabel="Round", ylabel="Power earned")
when.legend()
Path("results").mkdir(exist_ok=True)
figure.savefig("results/laser.png", dpi=100)
