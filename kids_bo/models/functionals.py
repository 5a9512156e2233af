"""The functionals that an apparatus may measure. Each takes `... x d` points in physical units."""

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.models.functional import Atoms, Functional


class Value(Functional):
    """`f(X)`."""

    def __init__(self, X: Tensor) -> None:
        points = checks.tensor("X", X, ("...", "d")).unsqueeze(-2)
        atoms = Atoms(points, points.new_ones(*points.shape[:-1], 1))
        super().__init__(atoms, points.new_zeros(1, dtype=torch.long), ("value",))


class Difference(Functional):
    """`f(X1) - f(X2)`. The batch shapes broadcast."""

    def __init__(self, X1: Tensor, X2: Tensor) -> None:
        X1 = checks.tensor("X1", X1, ("...", "d"))
        X2 = checks.tensor("X2", X2, ("...", X1.shape[-1]))
        checks.broadcastable("X2", X2, X1)
        difference = Value(X1) - Value(X2)
        super().__init__(difference.atoms, difference.components, difference.kinds)
