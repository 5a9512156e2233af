"""Posterior moments of functionals, through a model's `posterior`."""

import copy
from collections.abc import Callable
from functools import partial
from itertools import chain

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.exceptions import UnsupportedError
from botorch.models import PairwiseGP
from botorch.models.model import Model
from botorch.utils.transforms import is_ensemble
from gpytorch.distributions import MultivariateNormal
from torch import Tensor

from kids_bo import checks
from kids_bo.models.beliefs.moments import Moments
from kids_bo.models.functionals.base import Functional, stack
from kids_bo.models.functionals.nodes import on_nodes


class PosteriorBelief:
    """The general path, for any model with a Gaussian `posterior` over values."""

    nuisance = None

    def __init__(self, model: Model, transform: PosteriorTransform | None) -> None:
        tensors = chain(model.parameters(), model.buffers())
        if any(tensor.dtype == torch.float32 for tensor in tensors):
            model = copy.deepcopy(model).double()
        self._model = model
        self._transform = transform and copy.deepcopy(transform).double()
        self.baseline = 0.0

    def mean(self, functional: Functional) -> Tensor:
        return self.against(None)(functional).mean

    def estimate(self, functional: Functional) -> Functional:
        return functional

    def against(self, anchors: Functional | None) -> Callable[[Functional], Moments]:
        return partial(self._moments, anchors)

    def noise_var(self, functional: Functional) -> Tensor:
        if not functional.atoms.are_values:
            raise checks.InputError(
                f"noise is needed for {functional}, since the model reads only values. "
                "Pass its variance as noise=."
            )
        points = functional.atoms.points
        if isinstance(self._model, PairwiseGP):
            # It reports no noise, but its utilities are in units of the noise on each side.
            noise = torch.ones_like(points[..., 0])
        else:
            excess = self._of_values(points, noisy=True)[1] - self._of_values(points)[1]
            noise = excess.diagonal(dim1=-2, dim2=-1)
        return functional.noise_of_values(noise.unsqueeze(-1))

    def _moments(self, anchors: Functional | None, functional: Functional) -> Moments:
        joint, m = functional if anchors is None else stack(functional, anchors), functional.size
        joint = on_nodes(joint)
        if not joint.atoms.are_values:
            raise UnsupportedError(
                f"Gradients and further outputs need a FunctionalGP, but model is a "
                f"{type(self._model).__name__}. Use for example GradientGP."
            )
        mean, covariance = self._of_values(joint.atoms.points)
        weights = joint.atoms.weights
        mean = joint.total(weights * mean.unsqueeze(-1)).squeeze(-1) - self.baseline
        covariance = joint.total(joint.total(weights * covariance * weights.mT), dim=-1)
        return Moments(mean[..., :m], covariance[..., :m, :m], covariance[..., :m, m:])

    def _of_values(self, points: Tensor, noisy: bool = False) -> tuple[Tensor, Tensor]:
        """Return the mean and covariance at `... x a x d` points."""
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
                f"model must have a single outcome, but this {name} has several. Pass a "
                "posterior_transform that gives one, such as ScalarizedPosteriorTransform(weights)."
            )
        return mean.reshape(shape), covariance.reshape(*shape, -1)
