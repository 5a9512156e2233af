"""An evolution strategy for an optimum that may be sharp, and at the end of a narrow valley.

Children scatter as the fittest points do, so the search takes on the shape of the valley.
"""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

CHILDREN, FITTEST, PARENTS = 96, 20, 4
# A child's move is the scatter of the fittest times a factor between these, on a log scale.
FACTORS = (0.3, 3.0)
# This share of the scatter goes in all directions, lest the fittest end up in a plane.
BLUR = 0.1


def evolved(
    seeds: Tensor,
    fitness: Callable[[Tensor], Tensor],
    allowed: Callable[[Tensor], Tensor],
    generations: int,
    generator: Generator,
) -> Tensor:
    """Return the `k x d` seeds and all their descendants, the fittest first.

    Args:
        allowed: Moves or drops the points that may not be chosen. The seeds need neither.
    """
    points, scores, d = seeds, fitness(seeds), seeds.shape[-1]
    low, high = seeds.new_tensor(FACTORS).log()
    for _ in range(generations):
        fittest = points[scores.topk(min(FITTEST, len(points))).indices]
        scatter = (fittest - fittest.mean(dim=0)) / len(fittest) ** 0.5
        axes = torch.cat([scatter, (BLUR * scatter.norm(dim=0)).diag()])
        moves = torch.randn(CHILDREN, len(fittest) + d, generator=generator, dtype=seeds.dtype)
        sizes = low.lerp(high, torch.rand(CHILDREN, 1, generator=generator, dtype=seeds.dtype))
        parents = fittest[torch.arange(CHILDREN) % min(PARENTS, len(fittest))]
        if len(children := allowed(parents + sizes.exp() * moves @ axes)):
            points, scores = torch.cat([points, children]), torch.cat([scores, fitness(children)])
    return points[scores.argsort(descending=True, stable=True)]
