"""The terms of which every functional is a sum."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad


class Atoms(NamedTuple):
    """Each atom is `weight * f(point) + slope @ ∇f(point)`, for one output of `f`.

    An atom with widths has no slope, and averages `f` over the box of those widths around its
    point. A field that is `None` is all zeros.
    """

    points: Tensor  # ... x a x d
    weights: Tensor  # ... x a x 1
    slopes: Tensor | None = None  # ... x a x d
    widths: Tensor | None = None  # ... x a x d
    outputs: Tensor | None = None  # ... x a x 1, integers

    @property
    def are_values(self) -> bool:
        """Whether all atoms are point values of the first output."""
        return self.slopes is None and self.widths is None and self.outputs is None

    def map(self, change: Callable[[Tensor], Tensor]) -> "Atoms":
        fields: list[Any] = [None if field is None else change(field) for field in self]
        return Atoms(*fields)

    def select(self, *index: Any) -> "Atoms":
        return self.map(lambda field: field[index])

    def times(self, factor: Tensor | float) -> "Atoms":
        """Multiply each atom's value by `... x a x 1` factors."""
        slopes = None if self.slopes is None else factor * self.slopes
        return self._replace(weights=factor * self.weights, slopes=slopes)

    def stretched(self, factor: Tensor) -> "Atoms":
        """Return the same atoms in coordinates that are `(d,)` factors times these."""
        slopes, widths = (None if v is None else factor * v for v in (self.slopes, self.widths))
        return self._replace(points=factor * self.points, slopes=slopes, widths=widths)

    def widened(self, values: Tensor) -> "Atoms":
        """Return the atoms with further columns, which are held at `(c,)` values."""
        points = torch.cat([self.points, values.expand(*self.points.shape[:-1], -1)], dim=-1)
        slopes, widths = (
            None if field is None else pad(field, (0, len(values)))
            for field in (self.slopes, self.widths)
        )
        return self._replace(points=points, slopes=slopes, widths=widths)

    def by_output(self, values: Tensor) -> Tensor:
        """Return each atom's row of `outputs x j` values."""
        return values[0] if self.outputs is None else values[self.outputs.squeeze(-1)]


def concatenate(*parts: Atoms) -> Atoms:
    """Join atoms whose batch shapes broadcast."""
    batch = np.broadcast_shapes(*(part.points.shape[:-2] for part in parts))
    fields: list[Any] = []
    for column in zip(*parts, strict=True):
        example = next((field for field in column if field is not None), None)
        if example is None:
            fields.append(None)
            continue
        zeros = example.new_zeros(example.shape[-1])
        pieces = [
            (zeros if field is None else field).expand(*batch, part.points.shape[-2], -1)
            for part, field in zip(parts, column, strict=True)
        ]
        fields.append(torch.cat(pieces, dim=-2))
    return Atoms(*fields)
