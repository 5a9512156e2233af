"""The time to build an acquisition and optimize it: 100 readings of Hartmann-6, one thread."""

import time

import numpy as np
import torch
import typer
from botorch.acquisition import LogExpectedImprovement
from botorch.test_functions import Hartmann
from report import mean_and_error, print_row, ratio
from sizes import size

from kids_bo.acquisitions import KernelizedIDS, optimize_ids
from kids_bo.experiments.catalogue.suggestions import stock_maximum, stock_model


def measure(seed, clustered):
    """Return both times in ms, and our information ratio over the one that BoTorch finds for us."""
    torch.manual_seed(seed)
    function = Hartmann(negate=True, noise_std=0.05)
    X, bounds = torch.rand(100, 6, dtype=torch.float64), function.bounds
    X[:clustered] = (function.optimizers + 0.08 * torch.randn(clustered, 6)).clamp(0, 1)
    Y = function(X).unsqueeze(-1)
    model = stock_model(X, Y, bounds)
    start = time.perf_counter()
    stock_maximum(LogExpectedImprovement(model, Y.max()), bounds)
    middle = time.perf_counter()
    acqf = KernelizedIDS(model, bounds)
    optimize_ids(acqf)
    end = time.perf_counter()
    points, probabilities = acqf.distribution()
    gap, gain = acqf.gap(points[:, None]), acqf.information_gain(points[:, None])
    ours = (probabilities @ gap) ** 2 / (probabilities @ gain)
    theirs = (-acqf(stock_maximum(acqf, bounds))).exp()
    return 1000 * (end - middle), 1000 * (middle - start), float(ours / theirs.detach())


def main(runs: int = size(20, 2), seed: int = 0) -> None:
    torch.set_num_threads(1)
    measure(seed, 0)  # The first call pays for lazy imports.
    titles = "Ours, ms", "LogEI, ms", "Ours / LogEI", "Information ratio, ours / stock (worst)"
    print_row("Readings", *titles, header=True)
    for name, clustered in ("All uniform", 0), ("60 near the optimum", 60):
        ours, peer, quality = np.array([measure(seed + run, clustered) for run in range(runs)]).T
        quality = f"{quality.mean():.4f} ({quality.max():.4f})"
        print_row(
            name, mean_and_error(ours, 0), mean_and_error(peer, 0), ratio(ours, peer), quality
        )


if __name__ == "__main__":
    typer.run(main)
