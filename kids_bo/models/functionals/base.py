"""One representation for every linear functional, so that no code handles a pair of types."""

from collections.abc import Callable, Hashable
from functools import reduce
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from kids_bo import checks
from kids_bo.models.functionals.atoms import Atoms, concatenate


class Functional:
    """A batch of linear maps, each from the unknown function to `m` numbers, its components.

    Make one from `Value`, `Gradient`, `Integral` and the like, with `+`, `-`, `*` and `stack`. A
    factor is a number, or a tensor of the batch's shape.

    Inside, each member of the batch has `a` atoms. `components` says to which component each one
    adds, and is `0, 1, 2, ...` if `a == m`. `kinds` says what each component is: readings of one
    kind are taken to share a noise level.
    """

    # NumPy then leaves `array * functional` to us.
    __array_ufunc__ = None

    def __init__(self, atoms: Atoms, components: Tensor, kinds: tuple[Hashable, ...]) -> None:
        self.atoms, self.components, self.kinds = atoms, components, kinds

    @property
    def batch_shape(self) -> torch.Size:
        return self.atoms.points.shape[:-2]

    @property
    def size(self) -> int:
        """The number of components, `m`."""
        return len(self.kinds)

    @property
    def is_values(self) -> bool:
        """Whether each component is a multiple of one value of the first output."""
        return len(self.components) == self.size and self.atoms.are_values

    def __add__(self, other: "Functional") -> "Functional":
        _check_compatible(self, other)
        if self.size != other.size:
            raise checks.InputError(
                f"Functionals must have equally many components to be added, but have {self.size} "
                f"and {other.size}. To read both, use stack()."
            )
        components = torch.cat([self.components, other.components])
        kinds = tuple(("+", *pair) for pair in zip(self.kinds, other.kinds, strict=True))
        return Functional(concatenate(self.atoms, other.atoms), components, kinds)

    def __mul__(self, factor: Tensor | float) -> "Functional":
        factor = checks.tensor("A functional's factor", factor).to(self.atoms.points)
        checks.broadcastable("A functional's factor", factor, self.atoms.points[..., 0, 0])
        atoms = self.atoms.times(factor[..., None, None])
        atoms = atoms.map(lambda field: field.expand(*atoms.weights.shape[:-1], -1))
        return Functional(atoms, self.components, tuple(("*", kind) for kind in self.kinds))

    __rmul__ = __mul__

    def __truediv__(self, divisor: Tensor | float) -> "Functional":
        return self * (1 / divisor)

    def __neg__(self) -> "Functional":
        return self.with_atoms(self.atoms.times(-1.0))

    def __sub__(self, other: "Functional") -> "Functional":
        return self + -other

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: batch {tuple(self.batch_shape)}, {self.size} components>"

    def with_atoms(self, atoms: Atoms) -> "Functional":
        return Functional(atoms, self.components, self.kinds)

    def joined(self) -> "Functional":
        """Turn the last batch dimension, of size `n`, into `n * m` components."""
        n = self.batch_shape[-1]
        starts = self.size * torch.arange(n, device=self.components.device).unsqueeze(-1)
        atoms = self.atoms.map(lambda field: field.flatten(-3, -2))
        return Functional(atoms, (starts + self.components).flatten(), self.kinds * n)

    def followed_by(self, other: "Functional") -> "Functional":
        """Join two batches of functionals of the same make, along their first dimension."""
        pairs: Any = zip(self.atoms, other.atoms, strict=True)
        fields: list[Any] = [None if pair[0] is None else torch.cat(pair) for pair in pairs]
        return self.with_atoms(Atoms(*fields))

    def beside(self, other: "Functional") -> "Functional":
        """Return the functional that gives the components of both."""
        components = torch.cat([self.components, other.components + self.size])
        return Functional(
            concatenate(self.atoms, other.atoms), components, self.kinds + other.kinds
        )

    def total(self, terms: Tensor, dim: int = -2) -> Tensor:
        """Sum one term per atom, along `dim`, to one per component."""
        if len(self.components) == self.size:
            return terms
        shape = list(terms.shape)
        shape[dim] = self.size
        return terms.new_zeros(shape).index_add(dim, self.components, terms)

    def on_constants(self, outputs: int) -> Tensor:
        """Return the `... x m x outputs` values where one output is 1 and the others are 0."""
        weights, index = self.atoms.weights, self.atoms.outputs
        if outputs > 1:
            index = torch.zeros_like(weights).long() if index is None else index
            weights = weights * one_hot(index.squeeze(-1), outputs)
        return self.total(weights)

    def noise_of_values(self, noise_var: Tensor | float) -> Tensor:
        """Return the `... x m` noise variances if each atom is read apart, with that variance."""
        return self.total(self.atoms.weights.square() * noise_var).squeeze(-1)


def stack(*parts: Functional) -> Functional:
    """Return the functional that gives the components of all `parts`, whose batches broadcast."""
    _check_compatible(*parts)
    return reduce(Functional.beside, parts)


AtPoints = Callable[[Tensor], Functional]


def functional_at(name: str, function: AtPoints, X: Tensor, scalar: bool = False) -> Functional:
    """Call a user's map from points to functionals, and check what it gives."""
    result = function(X) if callable(function) else function
    if not callable(function) or getattr(result, "batch_shape", None) != X.shape[:-1]:
        got = result if isinstance(result, Functional) else f"a {type(result).__name__}"
        raise checks.InputError(
            f"{name} must be a function from points of shape (..., d) to a functional of batch "
            f"shape (...), but for shape {tuple(X.shape)} we got {got}. "
            "Pass for example lambda X: Value(X)."
        )
    if scalar and result.size > 1:
        raise checks.InputError(
            f"{name} must have one component, but has {result.size}. Sum them, or choose one."
        )
    return result


def _check_compatible(*parts: Functional) -> None:
    if not parts or not all(isinstance(part, Functional) for part in parts):
        raise checks.InputError(
            f"Expected one or more functionals, but got {[type(part).__name__ for part in parts]}. "
            "Pass for example Value(X) and Gradient(X), each as an argument of its own."
        )
    first, *others = (part.atoms.points.sum(dim=-2) for part in parts)
    for points in others:
        checks.shaped("Each functional's points", points, ("...", first.shape[-1]))
        checks.broadcastable("Each functional's points", points, first)
