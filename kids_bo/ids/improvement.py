"""The expected improvement, with which IDS is compared."""

import math

import torch
from torch import Tensor


def expected_improvement(mean: Tensor, variance: Tensor) -> Tensor:
    """Return the `... x k` expected improvements over the largest of `... x k` means."""
    return expected_lead(mean - mean.amax(dim=-1, keepdim=True), variance)


def expected_lead(mean: Tensor, variance: Tensor) -> Tensor:
    """Return the means of the positive parts of normal numbers."""
    std = variance.clamp_min(torch.finfo(variance.dtype).tiny).sqrt()
    z = mean / std
    density = (-z.square() / 2).exp() / math.sqrt(2 * math.pi)
    return std * (density + z * torch.special.ndtr(z))
