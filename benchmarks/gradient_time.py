"""A suggestion from 100 gradients of Hartmann-6, beside LogEI on 600 values. Fits are not timed."""

import resource
import time

import numpy as np
import torch
import typer
from botorch.acquisition import LogExpectedImprovement
from botorch.test_functions import Hartmann
from report import mean_and_error, print_row, ratio
from sizes import size

from kids_bo.acquisitions import GradientIDS, optimize_ids
from kids_bo.experiments.catalogue.suggestions import gradient_model, stock_maximum, stock_model

GRADIENTS = size(100, 4)


def measure(seed):
    torch.manual_seed(seed)
    function = Hartmann(negate=True, noise_std=0.05)
    X, bounds = torch.rand(6 * GRADIENTS, 6, dtype=torch.float64), function.bounds
    Y = function(X).unsqueeze(-1)
    dY = torch.autograd.functional.jacobian(lambda X: function(X, noise=False).sum(), X[:GRADIENTS])
    ours = gradient_model(X[:GRADIENTS], dY + 0.05 * torch.randn_like(dY), bounds)
    theirs = stock_model(X, Y, bounds)
    start = time.perf_counter()
    optimize_ids(GradientIDS(ours, bounds))
    middle = time.perf_counter()
    stock_maximum(LogExpectedImprovement(theirs, Y.max()), bounds)
    return 1000 * (middle - start), 1000 * (time.perf_counter() - middle)


def main(runs: int = size(6, 2), seed: int = 0) -> None:
    torch.set_num_threads(1)
    # The first run pays for lazy imports, and is left out.
    ours, peer = np.array([measure(seed + run) for run in range(runs + 1)])[1:].T
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts kB.
    print_row("Ours, ms", "LogEI, ms", "Ours / LogEI", "Peak memory with the fits", header=True)
    print_row(
        mean_and_error(ours, 0), mean_and_error(peer, 0), ratio(ours, peer), f"{memory:.2f} GB"
    )


if __name__ == "__main__":
    typer.run(main)
