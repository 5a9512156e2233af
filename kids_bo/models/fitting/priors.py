"""The default kernels, and the priors and limits of all hyperparameters, in standard units.

Limits are powers of two, so that they do not depend on torch's default dtype.
"""

import math
from typing import Any

import torch
from gpytorch.constraints import Interval
from gpytorch.kernels import Kernel, MaternKernel, RBFKernel, ScaleKernel
from gpytorch.mlls import AddedLossTerm
from gpytorch.priors import LogNormalPrior
from torch import Tensor

from kids_bo import checks
from kids_bo.models.kernels.covariance import Covariance

KERNELS = {"rbf": RBFKernel, "matern": MaternKernel}


def log_normal(mode: float, spread: float) -> LogNormalPrior:
    """Return the prior whose density peaks at `mode`, and whose log has the deviation `spread`."""
    loc, scale = torch.tensor([math.log(mode) + spread**2, spread], dtype=torch.float64)
    return LogNormalPrior(loc.clone(), scale.clone())


class OutputsTerm(AddedLossTerm):
    """A prior on each output's variance given the others, which GPyTorch's kernels lack.

    Without it, a fit to few readings of one output concludes that the others determine it.
    """

    def __init__(self, kernel: Kernel, like: Tensor) -> None:
        self.kernel, self.like = kernel, like

    def loss(self, *params: Any) -> Tensor:
        own = 1 / Covariance(self.kernel, self.like).among_outputs().inverse().diagonal()
        return log_normal(0.3, 1.0).to(own).log_prob(own).sum()


def default_kernel(name: str, d: int) -> Kernel:
    """Return a scaled ARD kernel at its priors' modes. Lengthscales grow with the dimension."""
    lengthscale = torch.tensor(0.2 * math.sqrt(d), dtype=torch.float64)
    base = KERNELS[checks.one_of("kernel", name, KERNELS)](
        ard_num_dims=d,
        lengthscale_prior=log_normal(float(lengthscale), 1.0),
        lengthscale_constraint=Interval(2.0**-7, 2.0**7),
    )
    kernel = ScaleKernel(
        base,
        outputscale_prior=log_normal(1.0, 1.5),
        outputscale_constraint=Interval(2.0**-14, 2.0**10),
    ).double()
    base.lengthscale, kernel.outputscale = lengthscale, torch.ones_like(lengthscale)
    return kernel
