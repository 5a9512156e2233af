"""One representation for every linear functional, so that no code handles a pair of types."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import torch
from torch import Tensor


class Atoms(NamedTuple):
    """The terms of a functional. Each is `weight * f(point)`."""

    points: Tensor  # ... x a x d
    weights: Tensor  # ... x a x 1

    def map(self, change: Callable[[Tensor], Tensor]) -> "Atoms":
        return Atoms(*(change(field) for field in self))


class Functional:
    """A batch of linear maps, each from the unknown function to `m` numbers, its components.

    A component is a sum of atoms.

    Args:
        atoms: `a` atoms for each member of the batch.
        components: `(a,)` the component to which each atom adds. If `a == m` it is `0, 1, 2, ...`.
        kinds: What each component is. Readings of one kind are taken to share a noise level.
    """

    def __init__(self, atoms: Atoms, components: Tensor, kinds: tuple[Hashable, ...]) -> None:
        self.atoms, self.components, self.kinds = atoms, components, kinds

    @property
    def batch_shape(self) -> torch.Size:
        return self.atoms.points.shape[:-2]

    @property
    def size(self) -> int:
        """The number of components, `m`."""
        return len(self.kinds)

    def with_atoms(self, atoms: Atoms) -> "Functional":
        return Functional(atoms, self.components, self.kinds)

    def select(self, index: Tensor) -> "Functional":
        """Index the first batch dimension."""
        return self.with_atoms(self.atoms.map(lambda field: field[index]))

    def joined(self) -> "Functional":
        """Turn the last batch dimension, of size `n`, into `n * m` components."""
        n = self.batch_shape[-1]
        starts = self.size * torch.arange(n, device=self.components.device).unsqueeze(-1)
        atoms = self.atoms.map(lambda field: field.flatten(-3, -2))
        return Functional(atoms, (starts + self.components).flatten(), self.kinds * n)

    def total(self, terms: Tensor, dim: int = -2) -> Tensor:
        """Sum one term per atom, along `dim`, to one per component."""
        if len(self.components) == self.size:
            return terms
        shape = list(terms.shape)
        shape[dim] = self.size
        return terms.new_zeros(shape).index_add(dim, self.components, terms)

    def of_constant(self) -> Tensor:
        """Return the `... x m` values on the function that is 1 everywhere."""
        return self.total(self.atoms.weights).squeeze(-1)

    def noise_of_values(self, noise_var: Tensor | float) -> Tensor:
        """Return the `... x m` noise variances if each atom is read apart, with that variance."""
        return self.total(self.atoms.weights.square() * noise_var).squeeze(-1)

    def __sub__(self, other: "Functional") -> "Functional":
        negated = other.atoms._replace(weights=-other.atoms.weights)
        components = torch.cat([self.components, other.components])
        kinds = tuple(("-", *pair) for pair in zip(self.kinds, other.kinds, strict=True))
        return Functional(_concatenate(self.atoms, negated), components, kinds)


def stack(*parts: Functional) -> Functional:
    """Return the functional that gives the components of all `parts`, whose batches broadcast."""
    components: list[Tensor] = []
    kinds: list[Hashable] = []
    for part in parts:
        components.append(part.components + len(kinds))
        kinds += part.kinds
    atoms = _concatenate(*(part.atoms for part in parts))
    return Functional(atoms, torch.cat(components), tuple(kinds))


def _concatenate(*parts: Atoms) -> Atoms:
    batch = torch.broadcast_shapes(*(part.points.shape[:-2] for part in parts))
    expanded = (part.map(lambda field: field.expand(*batch, -1, -1)) for part in parts)
    return Atoms(*(torch.cat(fields, dim=-2) for fields in zip(*expanded, strict=True)))
