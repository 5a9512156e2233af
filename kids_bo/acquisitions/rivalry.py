"""The greedy point of an acquisition, and the points that may yet beat it."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.acquisitions.search.domain import Domain
from kids_bo.ids.gaps import upper_bounds
from kids_bo.models import Functional
from kids_bo.models.beliefs.exact import Moments
from kids_bo.models.functionals.base import AtPoints

RIVALS = 8


class Rivalry(NamedTuple):
    greedy_mean: Tensor
    upper: Tensor  # The bound `u` of Eq. 6.11 on the best reward.
    rivals: Tensor  # j x d, the points that come closest to setting it
    weights: Tensor  # j, by how far each one's bound exceeds the greedy mean; they sum to 1


def find_rivals(
    domain: Domain,
    reward: AtPoints,
    against: Callable[[Functional], Callable[[Functional], Moments]],
    greedy: Tensor,
    beta: float,
) -> Rivalry:
    """Search for the most optimistic points, under the moments that `against` gives."""
    moments = against(reward(greedy))
    greedy_mean, greedy_variance, _ = (part.squeeze() for part in moments(reward(greedy)))

    def optimism(X: Tensor) -> Tensor:
        mean, variance, cross = moments(reward(X))
        difference_variance = (variance + greedy_variance - 2 * cross)[..., 0, 0]
        return upper_bounds(mean.squeeze(-1), difference_variance, beta)

    points, bounds = domain.search(optimism, domain.around(greedy))
    bounds = bounds.masked_fill((points == greedy).all(dim=-1), -torch.inf)
    bounds, order = bounds.topk(min(RIVALS, len(bounds)))
    promise = (bounds - greedy_mean).clamp_min(0)
    # Where no rival has any promise, the closest one takes all the weight.
    promise[0] += torch.finfo(promise.dtype).tiny
    return Rivalry(
        greedy_mean, bounds[0].maximum(greedy_mean), points[order], promise / promise.sum()
    )
