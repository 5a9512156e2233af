"""Write your own functional, here for a probe that blurs.

Run it with `python tutorials/own_functional.py`. It takes a few seconds, and writes
`results/own_functional.png`.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import torch

from kids_bo.acquisitions import FunctionalIDS, optimize_ids
from kids_bo.models import FunctionalGP, WeightedSum

# The probe reads a weighted mean of three points around its position.
OFFSETS = torch.tensor([[-0.1], [0.0], [0.2]])
WEIGHTS = torch.tensor([0.3, 0.3, 0.4])


def truth(X):
    return torch.sin(5 * X)


def probe(X):
    """A functional is a function from `... x d` points to what is read there."""
    return WeightedSum(X.unsqueeze(-2) + OFFSETS, WEIGHTS)


bounds = torch.tensor([[0.0], [1.0]])
X = torch.tensor([[0.1], [0.5], [0.9]])
for _ in range(8):
    Y = truth(X + OFFSETS.T) @ WEIGHTS[:, None]
    model = FunctionalGP([(probe(X), Y, 1e-4)], bounds=bounds)
    acqf = FunctionalIDS(model, bounds, feedback=probe, seed=0)  # The reward is not blurred.
    x, _ = optimize_ids(acqf, generator=torch.Generator().manual_seed(0))
    X = torch.cat([X, x])
print(f"Found {acqf.greedy.item():.3f}; the peak is at 0.314")

grid = torch.linspace(0, 1, 100)[:, None]
plt.plot(grid, truth(grid), "k:", label="Truth")
plt.plot(grid, model.posterior(grid).mean, label="Estimate")
plt.plot(X[:-1], Y, "o", label="Blurred readings")
plt.legend()
Path("results").mkdir(exist_ok=True)
plt.savefig("results/own_functional.png", dpi=80)
