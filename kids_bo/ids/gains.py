"""How much an action's feedback teaches, in nats."""

import torch
from torch import Tensor

GAIN_NAMES = ("logdet", "directed")


def logdet_gain(covariance: Tensor, noise_var: Tensor) -> Tensor:
    """Return the information about the whole unknown (Kirschner 2021, Eq. 6.7).

    Args:
        covariance: `... x m x m` covariance of an action's noise-free feedback.
        noise_var: `... x m` positive variances of its independent noise.

    Returns:
        `...` gains.
    """
    if covariance.shape[-1] == 1:
        return (covariance[..., 0] / noise_var).clamp_min(0).log1p().squeeze(-1) / 2
    pivots = _reading_factor(covariance, noise_var).diagonal(dim1=-2, dim2=-1)
    return (pivots / noise_var.sqrt()).log().sum(dim=-1).clamp_min(0)


def directed_gain(covariance: Tensor, noise_var: Tensor, cross: Tensor, variance: Tensor) -> Tensor:
    """Return the information about each of `j` targets (Kirschner 2021, Eq. 6.12).

    A target is a scalar, usually a rival's reward less the greedy action's. One that is already
    known gives a gain of 0.

    Args:
        covariance: `... x m x m` covariance of an action's noise-free feedback.
        noise_var: `... x m` positive variances of its independent noise.
        cross: `... x m x j` covariance of the feedback with the targets.
        variance: `... x j` variances of the targets.

    Returns:
        `... x j` gains.
    """
    if covariance.shape[-1] == 1:
        explained = cross.squeeze(-2).square() / (covariance.squeeze(-1).relu() + noise_var)
    else:
        explained = whiten(covariance, noise_var, cross).square().sum(dim=-2)
    # The target's variance changes by this share of itself, or by 0 if it is 0 already.
    change = explained / torch.threshold(variance, 0, torch.inf).neg()
    # A trace of the variance is always left, so that the gain is finite.
    return change.clamp_min(torch.finfo(change.dtype).eps - 1).log1p().mul(-0.5)


def whiten(covariance: Tensor, noise_var: Tensor, columns: Tensor) -> Tensor:
    """Return `L⁻¹ columns`, where `L Lᵀ` is the covariance of the noisy feedback.

    This is the Gaussian update. If `A` and `B` are the whitened covariances of the feedback with
    two quantities, observing it lowers their covariance by `Aᵀ B`. If `r` is the whitened surprise
    in the observation, it moves the first one's mean by `Aᵀ r`.

    Args:
        covariance: `... x m x m` covariance of the noise-free feedback.
        noise_var: `... x m` positive variances of its independent noise.
        columns: `... x m x j`.
    """
    if covariance.shape[-1] == 1:
        return columns * (covariance.relu() + noise_var.unsqueeze(-1)).rsqrt()
    factor = _reading_factor(covariance, noise_var)
    return torch.linalg.solve_triangular(factor, columns, upper=False)


def _reading_factor(covariance: Tensor, noise_var: Tensor) -> Tensor:
    """Return the Cholesky factor of the noisy feedback's covariance."""
    noise = noise_var.expand(*noise_var.shape[:-1], covariance.shape[-1]).diag_embed()
    return torch.linalg.cholesky(covariance + noise)
