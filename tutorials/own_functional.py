"""Write your own functional: here a probe that blurs. Writes `results/own_functional.png`."""

from pathlib import Path

import matplotlib.pyplot as plt
import torch

from kids_bo.acquisitions import FunctionalIDS, optimize_ids
from kids_bo.models import FunctionalGP, WeightedSum

OFFSETS, WEIGHTS = torch.tensor([[-0.1], [0.0], [0.2]]), torch.tensor([0.3, 0.3, 0.4])


def probe(X):  # All that a functional needs: from `... x d` points to what is read there.
    return WeightedSum(X.unsqueeze(-2) + OFFSETS, WEIGHTS)


bounds, X = torch.tensor([[0.0], [1.0]]), torch.tensor([[0.1], [0.5], [0.9]])
for _ in range(8):
    Y = torch.sin(5 * (X + OFFSETS.T)) @ WEIGHTS[:, None]  # The truth is sin(5 x).
    model = FunctionalGP([(probe(X), Y, 1e-4)], bounds=bounds)
    acqf = FunctionalIDS(model, bounds, feedback=probe, seed=0)  # The reward is f, unblurred.
    X = torch.cat([X, optimize_ids(acqf, generator=torch.Generator().manual_seed(0))[0]])
print(f"Found {acqf.greedy.item():.3f}; the peak is at 0.314")
x = torch.linspace(0, 1, 100)[:, None]
plt.plot(x, torch.sin(5 * x), "k:", x, model.posterior(x).mean, X[:-1], Y, "o")
plt.legend(["Truth", "Estimate", "Blurred readings"])
Path("results").mkdir(exist_ok=True)
plt.savefig("results/own_functional.png", dpi=80)
