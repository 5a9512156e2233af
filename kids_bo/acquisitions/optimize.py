"""Randomized IDS."""

import copy

import torch
from torch import Generator, Tensor

from kids_bo import checks
from kids_bo.acquisitions.general import FunctionalIDS
from kids_bo.ids.distribution import METHODS
from kids_bo.ids.sampling import draw


@torch.no_grad()
def optimize_ids(
    acqf: FunctionalIDS,
    q: int = 1,
    generator: Generator | None = None,
    *,
    method: str = "approximate",
    unique: bool = False,
) -> tuple[Tensor, Tensor]:
    """Draw the next points from the distribution of least information ratio.

    Args:
        acqf: One of our acquisitions. It holds the domain, and is left unchanged.
        q: The number of points. Each is drawn with the earlier ones pending, and may repeat one.
        generator: For the draws. `None` uses torch's global generator.
        method: The rule of `ids_distribution`.
        unique: Whether each point must differ from the earlier and the pending ones.

    Returns:
        The `q x d` points, and `acqf` of them. A draw may score below the deterministic optimum,
        because it is the mixture whose ratio is least.
    """
    if not isinstance(acqf, FunctionalIDS):
        raise checks.InputError(
            f"acqf must be an IDS acquisition such as KernelizedIDS, but got a "
            f"{type(acqf).__name__}. Optimize others with botorch.optim.optimize_acqf."
        )
    if generator is not None and not isinstance(generator, Generator):
        raise checks.InputError(
            f"generator must be a torch.Generator, but got {generator!r}. "
            "Pass for example torch.Generator().manual_seed(0)."
        )
    checks.one_of("method", method, METHODS)
    earlier = [] if acqf.X_pending is None else list(acqf.X_pending)
    batch: list[Tensor] = []
    current = copy.copy(acqf)
    for _ in range(checks.integer("q", q, 1)):
        if batch:
            current.set_X_pending(torch.stack(earlier + batch))
        points, probabilities = current._distribution(method, generator, unique)
        batch.append(points[draw(probabilities, generator)])
    X = torch.stack(batch)
    return X, acqf(X)
