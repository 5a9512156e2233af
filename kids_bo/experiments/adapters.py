"""Lets a BoTorch loop play as a policy."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from botorch.acquisition import AcquisitionFunction, LogExpectedImprovement, UpperConfidenceBound
from botorch.exceptions import BotorchWarning, ModelFittingError
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.transforms import Normalize
from botorch.optim import optimize_acqf
from botorch.utils.sampling import draw_sobol_samples, manual_seed
from gpytorch.mlls import ExactMarginalLogLikelihood
from gpytorch.models import ExactGP
from torch import Tensor

from kids_bo.acquisitions import KernelizedIDS, optimize_ids
from kids_bo.problems.functions import FunctionProblem

# From one run's `n x d` points, `n x m` observations and the bounds, to its next `1 x d` point.
Suggest = Callable[[Tensor, Tensor, Tensor], Tensor]


class SuggestionPolicy:
    """Plays `2 d + 1` Sobol points, and then each run's suggestions, one run at a time."""

    def __init__(self, problem: FunctionProblem, seed: int, suggest: Suggest) -> None:
        self._bounds, self._suggest = problem.bounds, suggest
        self._runs, self._generator = problem.runs, torch.Generator().manual_seed(seed)
        size = 2 * self._bounds.shape[-1] + 1
        designs = [draw_sobol_samples(self._bounds, size, 1, seed=seed) for seed in self._seeds()]
        self._design = torch.cat(designs, dim=1)
        self._actions: list[Tensor] = []
        self._observations: list[Tensor] = []

    def ask(self) -> Tensor:
        if len(self._actions) < len(self._design):
            return self._design[len(self._actions)]
        X, Y = torch.stack(self._actions, dim=1), torch.stack(self._observations, dim=1)
        points = []
        for run, seed in enumerate(self._seeds()):
            # BoTorch draws from the global generator, and warns of each retry that it makes.
            with manual_seed(seed), torch.enable_grad(), warnings.catch_warnings():
                warnings.simplefilter("ignore", BotorchWarning)
                warnings.simplefilter("ignore", RuntimeWarning)
                points.append(self._suggest(X[run], Y[run], self._bounds).detach())
        return torch.cat(points)

    def tell(self, actions: Tensor, observations: Tensor) -> None:
        self._actions.append(actions)
        self._observations.append(observations)

    def _seeds(self) -> list[int]:
        return torch.randint(2**31, (self._runs,), generator=self._generator).tolist()


def fitted(model: ExactGP) -> Any:
    """Fit a model. If that fails it keeps its initial hyperparameters, and the run goes on."""
    with suppress(ModelFittingError):
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model.eval()


def stock_model(X: Tensor, Y: Tensor, bounds: Tensor) -> SingleTaskGP:
    return fitted(SingleTaskGP(X, Y, input_transform=Normalize(X.shape[-1], bounds=bounds)))


def stock_maximum(acqf: AcquisitionFunction, bounds: Tensor) -> Tensor:
    return optimize_acqf(acqf, bounds, q=1, num_restarts=8, raw_samples=256)[0]


def suggest_ids(X: Tensor, Y: Tensor, bounds: Tensor, **options: Any) -> Tensor:
    return optimize_ids(KernelizedIDS(stock_model(X, Y, bounds), bounds, **options))[0]


def suggest_ucb(X: Tensor, Y: Tensor, bounds: Tensor, beta: float = 2.0) -> Tensor:
    return stock_maximum(UpperConfidenceBound(stock_model(X, Y, bounds), beta), bounds)


def suggest_ei(X: Tensor, Y: Tensor, bounds: Tensor) -> Tensor:
    model = stock_model(X, Y, bounds)
    # Under noise, the best estimate is a fairer incumbent than the best reading.
    incumbent = model.posterior(X).mean.max().detach()
    return stock_maximum(LogExpectedImprovement(model, incumbent), bounds)
