"""Means over boxes as weighted sums, for kernels without a closed form."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from kids_bo.models.functionals.atoms import concatenate
from kids_bo.models.functionals.base import Functional

# Gauss-Legendre nodes along each side, by the number of sides.
ORDERS = {0: 1, 1: 32, 2: 10, 3: 6}
SOBOL_NODES = 256


def on_nodes(functional: Functional) -> Functional:
    """Replace each box by nodes. They depend on that box alone, so covariances stay consistent."""
    atoms = functional.atoms
    if atoms.widths is None or not atoms.widths.any():
        return functional.with_atoms(atoms._replace(widths=None))
    sides = (atoms.widths > 0).reshape(-1, *atoms.widths.shape[-2:]).any(dim=0)
    parts, components = [], []
    for pattern in sides.unique(dim=0):
        nodes, weights = (part.to(atoms.points) for part in _rule(int(pattern.sum())))
        boxes = (sides == pattern).all(dim=-1).nonzero().flatten()
        index = boxes.repeat_interleave(len(weights))
        steps = (nodes @ pattern.diag()[pattern].to(nodes)).repeat(len(boxes), 1)
        part = atoms.select(..., index, slice(None))
        part = part._replace(points=part.points + steps * atoms.widths[..., index, :], widths=None)
        parts.append(part.times(weights.repeat(len(boxes)).unsqueeze(-1)))
        components.append(functional.components[index])
    return Functional(concatenate(*parts), torch.cat(components), functional.kinds)


@cache
def _rule(sides: int) -> tuple[Tensor, Tensor]:
    """Return nodes in `[-1/2, 1/2]^sides`, and weights that sum to 1."""
    if sides not in ORDERS:
        nodes = SobolEngine(sides, scramble=True, seed=0).draw(SOBOL_NODES, dtype=torch.float64)
        return nodes - 0.5, torch.full_like(nodes[:, 0], 1 / SOBOL_NODES)
    ticks, weights = np.polynomial.legendre.leggauss(ORDERS[sides])
    index = np.array(list(np.ndindex((len(ticks),) * sides)), dtype=int)
    return torch.from_numpy(ticks[index] / 2), torch.from_numpy((weights[index] / 2).prod(axis=1))
