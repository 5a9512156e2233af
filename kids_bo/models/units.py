"""The map between physical units and the standard ones in which a model works."""

from typing import NamedTuple

from torch import Tensor

from kids_bo.models.functional import Functional


class Units(NamedTuple):
    """`f(x) = offset + scale * g((x - lower) / width)`, where `g` is the standard function."""

    lower: Tensor
    width: Tensor
    offset: float = 0.0
    scale: float = 1.0

    def standardize(self, functional: Functional) -> Functional:
        """Return the functional of `g` that equals this one of `f`, up to `shift`."""
        atoms = functional.atoms
        points = (atoms.points - self.lower) / self.width
        return functional.with_atoms(
            atoms._replace(points=points, weights=self.scale * atoms.weights)
        )

    def physical(self, points: Tensor) -> Tensor:
        return self.lower + self.width * points

    def shift(self, functional: Functional) -> Tensor:
        """Return the `... x m` part of a functional of `f` that is due to the offset."""
        return self.offset * functional.of_constant()

    def transformed(self, weight: float, offset: float) -> "Units":
        """Return the units of `weight * f + offset`."""
        return self._replace(offset=weight * self.offset + offset, scale=weight * self.scale)
