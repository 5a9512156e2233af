"""The arms among which a policy chooses, when any in the unit ball may be played.

The best arm points along `θ`. So what matters is how far `θ` may turn from its estimate, and the
candidates fan out from that, toward the directions in which it is least certain.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from kids_bo.policies.glb.loss import inverse

# The candidates turn both ways along this many directions.
DIRECTIONS = 2
# From a right angle down to about one degree.
ANGLES = [math.pi / 2 * 0.55**step for step in range(8)]


def fan(estimate: Tensor, curvature: Tensor) -> Tensor:
    """Return `runs x k x d` arms, for `runs x d` estimates and their `runs x d x d` precisions."""
    covariance = inverse(curvature)
    widest = torch.linalg.eigh(covariance).eigenvectors[..., -1]
    is_zero = (estimate == 0).all(dim=-1, keepdim=True)
    greedy = normalize(torch.where(is_zero, widest, estimate), dim=-1, eps=1e-300).unsqueeze(-2)
    across = torch.eye(estimate.shape[-1]).to(estimate) - greedy.mT @ greedy
    axes = torch.linalg.eigh(across @ covariance @ across).eigenvectors[..., -DIRECTIONS:]
    sides = axes.mT @ across
    sides = torch.cat([sides, -sides], dim=-2)
    turned = [math.cos(angle) * greedy + math.sin(angle) * sides for angle in ANGLES]
    return torch.cat([greedy, -greedy, *turned], dim=-2)
