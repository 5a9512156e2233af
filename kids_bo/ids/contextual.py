"""The information ratio over random contexts (Kirschner 2021, Eq. 8.7)."""

from typing import Any

import torch
from torch import Generator, Tensor

from kids_bo import checks
from kids_bo.ids.distribution import greedy_action, hull_edge, rescaled

METHODS = ("exact", "frank-wolfe")


def contextual_distribution(
    gaps: Tensor, gains: Tensor, probabilities: Any, method: str = "exact", *, steps: int = 1000
) -> Tensor:
    """Minimize `E[gap]² / E[gain]` over one distribution on `k` actions for each of `z` contexts.

    Args:
        gaps: `... x z x k` non-negative gaps.
        gains: `... x z x k` non-negative information gains.
        probabilities: `(z,)`, of the contexts.
        method: `"exact"`, or `"frank-wolfe"` for Algorithm 8.
        steps: The number of Frank-Wolfe steps.

    Returns:
        `... x z x k` probabilities.
    """
    dtype = checks.float_type(gaps)
    gaps = checks.variances("gaps", gaps, ("...", "z", "k"))
    checks.integer("The number of actions in gaps", gaps.shape[-1], 1)
    gains = checks.variances("gains", gains, tuple(gaps.shape))
    probabilities = checks.distribution("probabilities", probabilities, gaps.shape[-2]).to(gaps)
    method = checks.one_of("method", method, METHODS)
    steps = checks.integer("steps", steps, 1)
    return best_marginals(gaps, gains, probabilities, method, steps, None).to(dtype)


def best_marginals(
    gaps: Tensor,
    gains: Tensor,
    probabilities: Tensor,
    method: str,
    steps: int,
    generator: Generator | None,
) -> Tensor:
    """Do the work of `contextual_distribution`, for callers whose input needs no check."""
    weights = probabilities.unsqueeze(-1)
    gaps = rescaled(gaps, dim=(-2, -1))
    # A context that never comes is no place to learn in, so its greedy action is played.
    gains = rescaled(gains * (weights > 0), dim=(-2, -1))
    if method == "frank-wolfe":
        return _frank_wolfe(gaps, gains, weights, steps)
    greedy = greedy_action(gaps, gains, generator)
    return hull_edge(gaps, gains, weights, greedy, 2.0, generator).probabilities(gaps.shape[-1])


def _frank_wolfe(gaps: Tensor, gains: Tensor, weights: Tensor, steps: int) -> Tensor:
    """Start from equal probabilities, and move toward the action of least slope in each context."""
    weighted = weights * torch.stack([gaps, gains])
    marginals = torch.ones_like(gaps) / gaps.shape[-1]
    for step in range(2, steps + 2):
        gap, gain = (weighted * marginals).sum(dim=(-2, -1), keepdim=True)
        # This is the ratio's gradient, up to a positive factor.
        slopes = 2 * gain.clamp_min(1e-100) * gaps - gap * gains
        best = slopes.argmin(dim=-1, keepdim=True)
        rate = 2 / (step + 2)
        marginals = (marginals * (1 - rate)).scatter_add_(-1, best, gaps.new_full(best.shape, rate))
    return marginals
