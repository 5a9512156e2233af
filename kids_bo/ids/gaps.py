"""How much regret an action may cost."""

import torch
from torch import Tensor


def upper_bounds(mean: Tensor, variance: Tensor, beta: Tensor | float) -> Tensor:
    """Return `mean + sqrt(beta * variance)`, with a finite gradient where the variance is 0."""
    if not variance.requires_grad:
        return mean + (beta * variance).relu_().sqrt_()
    uncertain = variance > 0
    return mean + uncertain * (beta**0.5 * torch.where(uncertain, variance, 1.0).sqrt())


def gaps_below(bounds: Tensor, rewards: Tensor) -> Tensor:
    """Return how far `... x k` rewards lie below the largest of `... x k` upper bounds."""
    return bounds.amax(dim=-1, keepdim=True) - rewards


def relaxed_gaps(mean: Tensor, difference_variance: Tensor, beta: float) -> Tensor:
    """Bound each action's regret from above (Kirschner 2021, Eq. 6.11).

    Args:
        mean: `... x k` estimated rewards.
        difference_variance: `... x k` variance of each reward less the greedy action's.
        beta: Squared confidence radius.

    Returns:
        `... x k` gaps.
    """
    return gaps_below(upper_bounds(mean, difference_variance, beta), mean)
