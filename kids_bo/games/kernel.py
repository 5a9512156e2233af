"""On a finite action set, a Gaussian process is a linear model."""

import torch
from torch import Tensor

from kids_bo import checks


def kernel_features(covariance: Tensor, tolerance: float = 1e-6) -> Tensor:
    """Factor a covariance matrix into few features, for a `LinearGame` with `norm_bound=1`.

    Args:
        covariance: `[runs x] k x k` prior covariance of the rewards, or of rewards and feedback.
        tolerance: Directions with less than this share of the largest eigenvalue are dropped.

    Returns:
        `[runs x] k x d` features, whose inner products are the covariances.
    """
    covariance = checks.tensor("covariance", covariance, ("k", "k"), ("runs", "k", "k")).detach()
    size = checks.integer("The number of rows in covariance", covariance.shape[-2], 1)
    checks.shaped("covariance", covariance, ("...", size, size))
    rounding = 1e-4 * covariance.abs().max()
    checks.refuse(
        "covariance", covariance, (covariance - covariance.mT).abs() > rounding, "be symmetric"
    )
    values, vectors = torch.linalg.eigh(covariance)
    checks.refuse("covariance's eigenvalues", values, values < -size * rounding, "not be negative")
    kept = values > checks.number("tolerance", tolerance) * values[..., -1:]
    rank = max(int(kept.sum(dim=-1).max()), 1)
    return (vectors * values.clamp_min(0).sqrt().unsqueeze(-2))[..., -rank:].contiguous()
