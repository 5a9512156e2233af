"""The functionals that an apparatus may measure.

Points are `... x d`, in physical units, and their batch shapes broadcast. With a multi-output
kernel, `output` says which of the function's outputs is measured.
"""

from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.models.functionals.atoms import Atoms
from kids_bo.models.functionals.base import Functional


class _Elementary(Functional):
    """Sums its atoms to one component if it has one kind, and else has a component for each."""

    def __init__(self, atoms: Atoms, output: int, *kinds: Hashable) -> None:
        if output := checks.integer("output", output, 0):
            atoms = atoms._replace(outputs=torch.full_like(atoms.weights, output, dtype=torch.long))
        components = torch.arange(atoms.points.shape[-2], device=atoms.points.device) % len(kinds)
        super().__init__(atoms, components, tuple((kind, output) for kind in kinds))


class Value(_Elementary):
    """`f(X)`."""

    def __init__(self, X: Tensor, *, output: int = 0) -> None:
        points = checks.tensor("X", X, ("...", "d")).unsqueeze(-2)
        super().__init__(Atoms(points, _weights(points, 1)), output, "value")


class Difference(Functional):
    """`f(X1) - f(X2)`."""

    def __init__(self, X1: Tensor, X2: Tensor, *, output: int = 0) -> None:
        X1, X2 = _pair("X1", X1, "X2", X2)
        difference = Value(X1, output=output) - Value(X2, output=output)
        super().__init__(difference.atoms, difference.components, difference.kinds)


class WeightedSum(_Elementary):
    """`Σ weights[j] f(points[j])`, for `... x a x d` points and `... x a` weights of any sign."""

    def __init__(self, points: Tensor, weights: Tensor, *, output: int = 0) -> None:
        points = checks.tensor("points", points, ("...", "a", "d"))
        terms = checks.integer("The number of points in a sum", points.shape[-2], 1)
        weights = checks.tensor("weights", weights, ("...", terms)).to(points).unsqueeze(-1)
        checks.broadcastable("weights", weights[..., 0], points[..., 0])
        points, weights = torch.broadcast_tensors(points, weights)
        super().__init__(Atoms(points, weights[..., :1]), output, ("sum", terms))


class Gradient(_Elementary):
    """The partial derivatives at `X` along `columns`, by default all: one component for each."""

    def __init__(self, X: Tensor, columns: Sequence[int] | None = None, *, output: int = 0) -> None:
        X = checks.tensor("X", X, ("...", "d"))
        d = X.shape[-1]
        columns = list(range(d)) if columns is None else checks.columns("columns", columns, d)
        points, slopes = torch.broadcast_tensors(X.unsqueeze(-2), X.new_ones(d).diag()[columns])
        kinds = (("derivative", column) for column in columns)
        super().__init__(Atoms(points, _weights(points, 0), slopes), output, *kinds)


class DirectionalDerivative(_Elementary):
    """`direction @ ∇f(X)`. The direction is not normalized."""

    def __init__(self, X: Tensor, direction: Tensor, *, output: int = 0) -> None:
        points, slopes = (part.unsqueeze(-2) for part in _pair("X", X, "direction", direction))
        super().__init__(Atoms(points, _weights(points, 0), slopes), output, "directional")


class Mean(_Elementary):
    """The mean of `f` over a box. A column whose ends are equal is held at that value."""

    def __init__(self, lower: Tensor, upper: Tensor, *, output: int = 0) -> None:
        centres, widths = _box(lower, upper)
        super().__init__(Atoms(centres, _weights(centres, 1), widths=widths), output, "mean")


class Integral(_Elementary):
    """The integral of `f` over a box. A column whose ends are equal is held at that value."""

    def __init__(self, lower: Tensor, upper: Tensor, *, output: int = 0) -> None:
        centres, widths = _box(lower, upper)
        volumes = torch.where(widths > 0, widths, 1.0).prod(dim=-1, keepdim=True)
        super().__init__(Atoms(centres, volumes, widths=widths), output, "integral")


def _weights(points: Tensor, weight: float) -> Tensor:
    return points.new_full((*points.shape[:-1], 1), weight)


def _pair(name: str, first: Tensor, other_name: str, other: Tensor) -> tuple[Tensor, ...]:
    first = checks.tensor(name, first, ("...", "d"))
    other = checks.tensor(other_name, other, ("...", first.shape[-1])).to(first)
    checks.broadcastable(other_name, other, first)
    return tuple(torch.broadcast_tensors(first, other))


def _box(lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
    lower, upper = _pair("lower", lower, "upper", upper)
    checks.refuse("upper", upper, upper < lower, "not be below lower")
    return lower.lerp(upper, 0.5).unsqueeze(-2), (upper - lower).unsqueeze(-2)
