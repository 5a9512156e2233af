"""Posterior moments of functionals, through a model's `posterior`."""

import copy
from itertools import chain

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.exceptions import UnsupportedError
from botorch.models import PairwiseGP
from botorch.models.model import Model
from botorch.utils.transforms import is_ensemble
from gpytorch.distributions import MultivariateNormal
from torch import Tensor

from kids_bo.models.beliefs.values import ValueBelief


class PosteriorBelief(ValueBelief):
    """The general path, for any model with a Gaussian `posterior` over values."""

    def __init__(self, model: Model, transform: PosteriorTransform | None) -> None:
        super().__init__(f"model is a {type(model).__name__}")
        tensors = chain(model.parameters(), model.buffers())
        if any(tensor.dtype == torch.float32 for tensor in tensors):
            model = copy.deepcopy(model).double()
        self._model = model
        self._transform = transform and copy.deepcopy(transform).double()

    def _noise(self, points: Tensor) -> Tensor:
        if isinstance(self._model, PairwiseGP):
            # It reports no noise, but its utilities are in units of the noise on each side.
            return torch.ones_like(points[..., 0])
        excess = self._of_values(points, noisy=True)[1] - self._of_values(points)[1]
        return excess.diagonal(dim1=-2, dim2=-1)

    def _of_values(self, points: Tensor, noisy: bool = False) -> tuple[Tensor, Tensor]:
        name, shape = type(self._model).__name__, points.shape[:-1]
        posterior = self._model.posterior(
            points.reshape(-1, *points.shape[-2:]),
            observation_noise=noisy,
            posterior_transform=self._transform,
        )
        gaussian = getattr(posterior, "distribution", None)
        if not isinstance(gaussian, MultivariateNormal | torch.distributions.MultivariateNormal):
            outcome = getattr(self._model, "outcome_transform", None)
            culprit = f" with a {type(outcome).__name__} outcome transform" if outcome else ""
            raise UnsupportedError(
                f"model must have a joint Gaussian posterior, but this {name}{culprit} gives a "
                f"{type(posterior).__name__}. Use a GP, and transform Y yourself beforehand."
            )
        # `.variance` is floored in absolute units, and `.covariance_matrix` is not.
        mean, covariance = posterior.mean.squeeze(-1), gaussian.covariance_matrix
        if is_ensemble(self._model):
            deviation = mean - mean.mean(dim=-2, keepdim=True)
            covariance = covariance.mean(dim=-3) + deviation.mT @ deviation / mean.shape[-2]
            mean = mean.mean(dim=-2)
        if mean.numel() != shape.numel():
            raise UnsupportedError(
                f"model must have a single outcome, but this {name} has several. Pass an "
                "objective, or a posterior_transform such as ScalarizedPosteriorTransform(weights)."
            )
        return mean.reshape(shape), covariance.reshape(*shape, -1)
