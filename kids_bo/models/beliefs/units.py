"""The map between physical units and the standard ones in which a model works."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from kids_bo import checks
from kids_bo.models.functionals.base import Functional


class Units(NamedTuple):
    """`f(x) = offset + scale * g((x - lower) / width)`, where `g` is the standard function.

    `lower` and `width` have an entry for each column, and `offset` and `scale` for each output.
    `g` may take further columns, such as the time, which `hidden` holds at their present values.
    """

    lower: Tensor
    width: Tensor
    offset: Tensor
    scale: Tensor
    hidden: Tensor | None = None

    @classmethod
    def of_inputs(cls, lower: Tensor, width: Tensor, outputs: int = 1) -> "Units":
        """Return units that leave the outputs as they are."""
        return cls(lower, width, lower.new_zeros(outputs), lower.new_ones(outputs))

    @classmethod
    def of_box(cls, bounds: Tensor, further: int = 0, outputs: int = 1) -> "Units":
        """Map `2 x d` bounds to the unit box, and leave some further columns as they are."""
        lower, upper = pad(bounds, (0, further))
        return cls.of_inputs(lower, torch.where(upper > lower, upper - lower, 1.0), outputs)

    def hiding(self, values: Tensor | None) -> "Units":
        """Return the units in which the last columns are held at standard values."""
        if values is None:
            return self
        d = len(self.lower) - len(values)
        return self._replace(lower=self.lower[:d], width=self.width[:d], hidden=values)

    def plus(self, constant: Tensor) -> "Units":
        """Move a standard constant for each output into the offset."""
        return self._replace(offset=self.offset + self.scale * constant)

    def standardize(self, functional: Functional) -> Functional:
        """Return the functional of `g` that equals this one of `f`, up to `shift`."""
        atoms = functional.atoms
        if atoms.points.shape[-1] != len(self.lower):
            raise checks.InputError(
                f"The model takes points of {len(self.lower)} columns, but got "
                f"{atoms.points.shape[-1]}. Check the width of X, bounds and choices."
            )
        if atoms.outputs is not None and (atoms.outputs >= len(self.scale)).any():
            raise checks.InputError(
                f"output must be below {len(self.scale)}, the number of the kernel's outputs, but "
                f"is {int(atoms.outputs.max())}. Give the model a MultitaskKernel with more tasks."
            )
        atoms = atoms._replace(points=atoms.points - self.lower).stretched(1 / self.width)
        if self.hidden is not None:
            atoms = atoms.widened(self.hidden)
        return functional.with_atoms(atoms.times(atoms.by_output(self.scale.unsqueeze(-1))))

    def physical(self, points: Tensor) -> Tensor:
        return self.lower + self.width * points

    def shift(self, functional: Functional) -> Tensor:
        """Return the `... x m` part of a functional of `f` that is due to the offset."""
        return functional.on_constants(len(self.offset)) @ self.offset

    def transformed(self, weight: float, offset: float) -> "Units":
        """Return the units of `weight * f + offset`."""
        return self._replace(offset=weight * self.offset + offset, scale=weight * self.scale)
