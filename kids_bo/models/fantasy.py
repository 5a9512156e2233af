"""A model that is conditioned on a batch of imagined readings, for BoTorch's look-ahead."""

from collections.abc import Callable

import torch
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from botorch.posteriors import GPyTorchPosterior, Posterior
from gpytorch.distributions import MultivariateNormal
from linear_operator import to_linear_operator
from torch import Tensor

from kids_bo.models.beliefs.update import Update, lowered


class Fantasy(Model):
    """Takes `... x n x d` points with `... x n x 1` readings and noise. Gradients reach them all.

    Args:
        joint: Gives a model's mean and covariance at `... x q x d` points.
        noise_var: Gives the `... x q` variances that `observation_noise` adds there.
    """

    def __init__(
        self,
        joint: Callable[[Tensor], tuple[Tensor, Tensor]],
        noise_var: Callable[[Tensor, bool | Tensor], Tensor],
        X: Tensor,
        Y: Tensor,
        noise: Tensor | None,
    ) -> None:
        super().__init__()
        self._joint, self._noise_var, self._X = joint, noise_var, X
        mean, covariance = joint(X)
        self._update = Update(covariance, noise_var(X, True if noise is None else noise))
        self._coefficients = self._update.coefficients(Y.squeeze(-1) - mean)

    @property
    def num_outputs(self) -> int:
        return 1

    @property
    def batch_shape(self) -> torch.Size:
        return self._coefficients.shape[:-1]

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Posterior:
        n, batch = self._X.shape[-2], torch.broadcast_shapes(X.shape[:-2], self._X.shape[:-2])
        both = torch.cat([each.expand(*batch, -1, -1) for each in (self._X, X.double())], dim=-2)
        mean, covariance = self._joint(both)
        with_readings = covariance[..., n:, :n]
        mean = mean[..., n:] + (with_readings @ self._coefficients.unsqueeze(-1)).squeeze(-1)
        whitened = self._update.whiten(with_readings)
        covariance = lowered(covariance[..., n:, n:], whitened, whitened)
        covariance = covariance + self._noise_var(X, observation_noise).diag_embed()
        return gaussian(mean, covariance.expand(*mean.shape, -1), X, posterior_transform)


def gaussian(
    mean: Tensor, covariance: Tensor, X: Tensor, transform: PosteriorTransform | None
) -> Posterior:
    posterior = GPyTorchPosterior(MultivariateNormal(mean, to_linear_operator(covariance)))
    return posterior if transform is None else transform(posterior, X=X)
