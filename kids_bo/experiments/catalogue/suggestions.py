"""One step of a BoTorch loop for each kind of feedback: fit a model, and maximize an acquisition.

Each takes one run's `n x d` actions `X`, its `n x m` observations `Y` and the `2 x d` bounds.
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

from kids_bo.acquisitions import FunctionalIDS, Measurement, QuadratureIDS, optimize_ids
from kids_bo.acquisitions.adapters import belief_of, objective_of
from kids_bo.acquisitions.search.domain import Domain
from kids_bo.acquisitions.search.region import cuts_of
from kids_bo.models import DriftGP, FunctionalGP, GradientGP, QuadratureGP
from kids_bo.problems import laser

Fit = Callable[[Tensor, Tensor, Tensor], Model]
# The effort of `optimize_acqf`: it climbs from the best few of so many random points.
RAW_SAMPLES = 256
RESTARTS = 8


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
    # The model is of the intensity, which a plate reads up to half its width beyond the shifts.
    reach = bounds[:, :2] + bounds.new_tensor([[-0.5], [0.5]])
    return _fitted(FunctionalGP(readings, bounds=reach, objective=laser.plate))


def quadrature_ids(model: QuadratureGP, bounds: Tensor, **options: Any) -> QuadratureIDS:
    """Return an IDS over all of the model's columns, since it chooses the environment too."""
    return QuadratureIDS(model, model.bounds, **options)


def laser_ids(model: FunctionalGP, bounds: Tensor, **options: Any) -> FunctionalIDS:
    kinds = [
        Measurement(laser.plate, laser.PLATE_NOISE_VAR),
        Measurement(laser.screen, laser.PIXEL_NOISE_VAR, earns=False),
    ]
    return FunctionalIDS(model, bounds, feedback=kinds, **options)


def by_ids(
    model: Model,
    X: Tensor,
    Y: Tensor,
    bounds: Tensor,
    ids: Callable[..., FunctionalIDS],
    **options: Any,
) -> Tensor:
    return optimize_ids(ids(model, bounds, **options))[0]


def by_ucb(model: Model, X: Tensor, Y: Tensor, bounds: Tensor, beta: float = 2.0) -> Tensor:
    return stock_maximum(UpperConfidenceBound(model, beta), bounds)


def by_ei(model: Model, X: Tensor, Y: Tensor, bounds: Tensor) -> Tensor:
    return stock_maximum(LogExpectedImprovement(model, incumbent(model, X)), bounds)


def incumbent(model: Model, X: Tensor) -> Tensor:
    """Return the best estimate at the points, which under noise is fairer than the best reading."""
    return model.posterior(X).mean.max().detach()


def stock_maximum(acqf: AcquisitionFunction, bounds: Tensor) -> Tensor:
    return optimize_acqf(acqf, bounds, q=1, num_restarts=RESTARTS, raw_samples=RAW_SAMPLES)[0]


@torch.no_grad()
def best_mean(model: Model, X: Tensor, bounds: Tensor) -> Tensor:
    """Return the maximum of a model's mean. The search starts from `X` too."""
    belief, objective = belief_of(model, None), objective_of(model)
    domain = Domain(bounds, None, cuts_of([], [], bounds), [{}], seed=0)
    points, means = domain.search(lambda X: belief.mean(objective(X)).squeeze(-1), X)
    return points[means.argmax()]


def _fitted(model: Any) -> Any:
    """Fit a model. If that fails it keeps its initial hyperparameters, and the run goes on."""
    with suppress(ModelFittingError):
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model.eval()
