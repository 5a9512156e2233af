"""The mutual information between a reading and the best action (Kirschner 2021, §2.3).

It is the expected divergence of the best action's distribution after the reading from that before.
Both are counts over draws of the parameter, which a reading weights by their likelihood.

| Symbol | Meaning |
|---|---|
| `s` | Draws of the parameter |
| `j` | Readings that are imagined |
| `m` | Components of a reading |
"""

from functools import cache

import torch
from torch import Tensor
from torch.quasirandom import SobolEngine
from torch.special import ndtri, xlogy

IMAGINED = 64


def mutual_information(signals: Tensor, winners: Tensor, k: int) -> Tensor:
    """Return the `(runs,)` nats that one action's reading tells of the best of `k` actions.

    Args:
        signals: `runs x s x m` noise-free readings under each draw, in deviations of the noise.
        winners: `runs x s` best actions under the same draws.
    """
    runs, s, m = signals.shape
    signals = signals - signals.mean(dim=-2, keepdim=True)
    covariance = signals.mT @ signals / s + torch.eye(m).to(signals)
    readings = _nodes(m).to(signals) @ torch.linalg.cholesky(covariance).mT
    log_likelihoods = readings @ signals.mT - signals.square().sum(dim=-1).unsqueeze(-2) / 2
    weights = log_likelihoods.softmax(dim=-1)  # runs x j x s
    after = weights.new_zeros(runs, IMAGINED, k)
    after = after.scatter_add(-1, winners.unsqueeze(-2).expand_as(weights), weights)
    before = after.mean(dim=-2)
    return (xlogy(after, after).mean(dim=-2) - xlogy(before, before)).sum(dim=-1).relu()


@cache
@torch.inference_mode(False)
def _nodes(m: int) -> Tensor:
    """Return `j x m` evenly spread normal numbers, in opposite pairs and of variance 1."""
    half = IMAGINED // 2
    unit = SobolEngine(m, scramble=True, seed=0).draw(half, dtype=torch.float64)
    ranks = unit.argsort(dim=0).argsort(dim=0)
    # Of the quantiles, every other one is taken, and its opposite is one of the rest.
    nodes = ndtri((2 * ranks.double() + 0.5) / IMAGINED)
    return torch.cat([nodes, -nodes]) / nodes.square().mean(dim=0).sqrt()
