"""One step of a BoTorch loop for each kind of feedback: fit a model, and maximize an acquisition.

Each takes one run's `n x d` actions, its `n x m` observations and the `2 x d` bounds.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from botorch.acquisition import AcquisitionFunction, LogExpectedImprovement, UpperConfidenceBound
from botorch.exceptions import ModelFittingError
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.model import Model
from botorch.models.transforms import Normalize
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch import Tensor

from kids_bo.acquisitions import FunctionalIDS, Measurement, optimize_ids
from kids_bo.models import DriftGP, FunctionalGP, GradientGP, QuadratureGP
from kids_bo.problems import laser

Fit = Callable[[Tensor, Tensor, Tensor], Model]


def stock_model(X: Tensor, Y: Tensor, bounds: Tensor) -> SingleTaskGP:
    return _fitted(SingleTaskGP(X, Y, input_transform=Normalize(X.shape[-1], bounds=bounds)))


def drift_model(X: Tensor, Y: Tensor, bounds: Tensor) -> DriftGP:
    return _fitted(DriftGP(X, Y, bounds=bounds))


def gradient_model(X: Tensor, dY: Tensor, bounds: Tensor) -> GradientGP:
    return _fitted(GradientGP(X, dY, bounds=bounds))


def quadrature_model(XZ: Tensor, Y: Tensor, bounds: Tensor) -> QuadratureGP:
    return _fitted(QuadratureGP(XZ, Y, bounds=bounds, integrate=[2]))


def laser_model(actions: Tensor, Y: Tensor, bounds: Tensor) -> FunctionalGP:
    shifts, screened = actions[:, :2], actions[:, 2] == 1
    readings = [
        (laser.plate(shifts[~screened]), Y[~screened, :1], laser.PLATE_NOISE_VAR),
        (laser.screen(shifts[screened]), Y[screened], laser.PIXEL_NOISE_VAR),
    ]
    reach = bounds[:, :2] + bounds.new_tensor([[-0.5], [0.5]])
    return _fitted(FunctionalGP(readings, bounds=reach, objective=laser.plate))


def laser_ids(model: FunctionalGP, bounds: Tensor, **options: Any) -> FunctionalIDS:
    kinds = [
        Measurement(laser.plate, laser.PLATE_NOISE_VAR),
        Measurement(laser.screen, laser.PIXEL_NOISE_VAR, earns=False),
    ]
    return FunctionalIDS(model, bounds[:, :2], feedback=kinds, **options)


def by_ids(
    X: Tensor,
    Y: Tensor,
    bounds: Tensor,
    fit: Fit,
    ids: Callable[..., FunctionalIDS],
    **options: Any,
) -> Tensor:
    return optimize_ids(ids(fit(X, Y, bounds), bounds, **options))[0]


def by_ucb(
    X: Tensor, Y: Tensor, bounds: Tensor, fit: Fit, design: int | None = None, beta: float = 2.0
) -> Tensor:
    """The objective depends on the first `design` columns, and the others are drawn at random."""
    return stock_maximum(UpperConfidenceBound(fit(X, Y, bounds), beta), bounds, design)


def by_ei(X: Tensor, Y: Tensor, bounds: Tensor, fit: Fit, design: int | None = None) -> Tensor:
    model = fit(X, Y, bounds)
    # Under noise, the best estimate is a fairer incumbent than the best reading.
    incumbent = model.posterior(X[:, :design]).mean.max().detach()
    return stock_maximum(LogExpectedImprovement(model, incumbent), bounds, design)


def stock_maximum(acqf: AcquisitionFunction, bounds: Tensor, design: int | None = None) -> Tensor:
    x, _ = optimize_acqf(acqf, bounds[:, :design], q=1, num_restarts=8, raw_samples=256)
    lower, upper = bounds[:, x.shape[-1] :]
    return torch.cat([x, lower.lerp(upper, torch.rand_like(lower)).unsqueeze(0)], dim=-1)


def _fitted(model: Any) -> Any:
    """Fit a model. If that fails it keeps its initial hyperparameters, and the run goes on."""
    with suppress(ModelFittingError):
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model.eval()
