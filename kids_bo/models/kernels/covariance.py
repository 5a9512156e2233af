"""The prior covariance of functionals under a GPyTorch kernel.

| Symbol | Meaning |
|---|---|
| `a`, `m` | The left functional's atoms and components; `a'` and `m'` are the right one's |
| profile | A kernel that we have in closed form, as a function of the distance. It gives `k - 1`. |
| level | The constant that profiles leave out. It is added last, to keep a close duel's digits. |
"""

import copy
from collections.abc import Callable
from typing import NamedTuple

import torch
from botorch.exceptions import UnsupportedError
from gpytorch.kernels import (
    AdditiveKernel,
    ConstantKernel,
    Kernel,
    LCMKernel,
    MultitaskKernel,
    ScaleKernel,
)
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from kids_bo import checks
from kids_bo.models.functionals.atoms import Atoms
from kids_bo.models.functionals.base import Functional
from kids_bo.models.functionals.nodes import on_nodes
from kids_bo.models.kernels.radial import RBF, Profile, profile_of, radial_covariance
from kids_bo.models.kernels.scored import ScoredKernel

# The most pairs of atoms to hold in memory at once.
PAIRS = 2**22


class Term(NamedTuple):
    """A kernel is a sum of these: a matrix over its outputs, times a kernel with one output."""

    coefficients: Tensor
    kernel: Kernel
    profile: Profile | None
    stretch: Tensor  # For a profile: 1 / lengthscale, and 0 in the columns that it ignores.


class Covariance:
    """Maps two functionals to their `... x m x m'` covariance, at the kernel's present settings."""

    def __init__(self, kernel: Kernel | list[Kernel], like: Tensor) -> None:
        """A list is a sum. `like` is a `(d,)` tensor of the dtype and device of the points."""
        parts = kernel if isinstance(kernel, list) else [kernel]
        self._terms = [term for part in parts for term in _terms(part, like)]
        self.outputs = max(len(term.coefficients) for term in self._terms)
        self._is_scored = all(map(_is_scored, parts))
        self._exact_boxes = all(term.profile is RBF for term in self._terms)
        # What the profiles leave out.
        self._level = like.new_zeros(self.outputs, self.outputs) + sum(
            term.coefficients for term in self._terms if term.profile
        )

    def __call__(self, left: Functional, right: Functional) -> Tensor:
        """`right` is `left`, or has no batch dimensions."""
        if self._is_scored and left.is_values and right.is_values and not right.batch_shape:
            return self._among_values(left, right)
        if not self._exact_boxes:
            left, right = on_nodes(left), on_nodes(right)
        level = left.on_constants(self.outputs) @ self._level @ right.on_constants(self.outputs).mT
        return left.total(self._by_atom(left, right)) + level

    def among_outputs(self) -> Tensor:
        """Return the outputs' covariance at one point, if the innermost kernels have variance 1."""
        return sum((term.coefficients for term in self._terms), torch.zeros_like(self._level))

    def within(self, functional: Functional) -> Tensor:
        """Return the `... x m x m` covariance among a functional's own components."""
        atoms = functional.atoms
        if functional.size == 1 and functional.is_values:
            if self._is_scored:
                first, *others = (term.kernel.variance(atoms.points) for term in self._terms)
                return sum(others, first).unsqueeze(-1) * atoms.weights.square()
            if all(term.profile for term in self._terms):
                return self._level[0, 0] * atoms.weights.square()
        return self(functional, functional)

    def _among_values(self, left: Functional, right: Functional) -> Tensor:
        """Skip the work on atoms, for plain values under a sum of our own kernels."""
        points, others = left.atoms.points, right.atoms.points
        rows = points.flatten(end_dim=-2)
        first, *rest = (term.kernel.forward(rows, others) for term in self._terms)
        gram = sum(rest, first).reshape(*points.shape[:-1], len(others))
        return (gram * left.atoms.weights).mul_(right.atoms.weights.mT)

    def _by_atom(self, left: Functional, right: Functional) -> Tensor:
        """Return the `... x a x m'` covariances of `left`'s atoms with `right`, less the level."""
        partners = len(right.components)
        if right.batch_shape:
            members = left.atoms.map(lambda field: field.flatten(end_dim=-3))
            columns = _in_pieces(lambda own: self._columns(own, own, right), members, partners**2)
        else:
            atoms = left.atoms.map(lambda field: field.flatten(end_dim=-2))
            columns = _in_pieces(
                lambda own: self._columns(own, right.atoms, right), atoms, partners
            )
        return columns.reshape(*left.atoms.points.shape[:-1], right.size)

    def _columns(self, left: Atoms, right: Atoms, summed: Functional) -> Tensor:
        """Return the covariances of `left`'s atoms with the components that `right`'s add up to."""
        first, *others = (_between(term, left, right) for term in self._terms)
        return summed.total(sum(others, first), dim=-1)


def _between(term: Term, left: Atoms, right: Atoms) -> Tensor:
    coefficients = term.coefficients
    if len(coefficients) == 1:
        right, factor = right.times(coefficients), None
    else:
        index = torch.zeros_like(right.weights).long() if right.outputs is None else right.outputs
        rows = left.by_output(coefficients).expand(*left.weights.shape[:-1], -1)
        factor = rows.take_along_dim(index.mT, dim=-1)
    if term.profile is not None:
        stretched = left.stretched(term.stretch), right.stretched(term.stretch)
        covariance = radial_covariance(term.profile, *stretched)
    elif left.slopes is None and right.slopes is None:
        covariance = left.weights * right.weights.mT * _gram(term.kernel, left.points, right.points)
    else:
        nu = f"(nu={term.kernel.nu})" if hasattr(term.kernel, "nu") else ""
        raise checks.InputError(
            f"Gradients need a smooth kernel in closed form, but {type(term.kernel).__name__}{nu} "
            f"{'is too rough' if nu else 'has none'}. Use RBF or Matérn-5/2, which may be scaled, "
            "added, or held by a MultitaskKernel or LCMKernel."
        )
    return covariance if factor is None else factor * covariance


def _is_scored(kernel: Kernel) -> bool:
    """Return whether a kernel is one of our own, or a plain sum of them."""
    if type(kernel) is AdditiveKernel and kernel.active_dims is None:
        return all(map(_is_scored, kernel.kernels))
    return isinstance(kernel, ScoredKernel)


def _gram(kernel: Kernel, left: Tensor, right: Tensor) -> Tensor:
    """Our own kernels are dense, and GPyTorch's lazy tensors would take longer than they do."""
    if isinstance(kernel, ScoredKernel):
        return kernel.forward(left, right)
    return kernel(left, right).to_dense()


def frozen(kernel: Kernel) -> Kernel:
    """Return a copy in float64, which a later fit leaves as it is."""
    return copy.deepcopy(kernel).double().requires_grad_(False)


def _terms(kernel: Kernel, like: Tensor) -> list[Term]:
    kind, whole = type(kernel), kernel.active_dims is None
    # A ScaleKernel takes over the active columns of the kernel that it holds.
    if kind is ScaleKernel and (whole or kernel.base_kernel.active_dims is not None):
        factor, parts = kernel.outputscale, [kernel.base_kernel]
    elif kind is MultitaskKernel and whole:
        factor, parts = kernel.task_covar_module.covar_matrix.to_dense(), [kernel.data_covar_module]
    elif kind in (AdditiveKernel, LCMKernel) and whole:
        factor, parts = 1.0, kernel.kernels if kind is AdditiveKernel else kernel.covar_module_list
    else:
        return [_leaf(kernel, like)]
    terms = (term for part in parts for term in _terms(part, like))
    return [term._replace(coefficients=factor * term.coefficients) for term in terms]


def _leaf(kernel: Kernel, like: Tensor) -> Term:
    if kernel.num_outputs_per_input(like[None], like[None]) > 1 or len(kernel.batch_shape):
        raise UnsupportedError(
            "kernel must have one output and no batch, or be a MultitaskKernel or LCMKernel of "
            f"such, but holds a {type(kernel).__name__}. For derivatives, pass the plain kernel."
        )
    profile, stretch = profile_of(kernel), torch.zeros_like(like)
    if kernel.active_dims is not None:
        checks.indices("The kernel's active_dims", kernel.active_dims, len(like), least=-len(like))
    if type(kernel) is ConstantKernel:
        return Term(kernel.constant.reshape(1, 1), kernel, RBF, stretch)
    if profile is not None:
        columns = slice(None) if kernel.active_dims is None else kernel.active_dims.long()
        width = len(stretch[columns])
        checks.shaped("The kernel's lengthscale", kernel.lengthscale, (1, width), (1, 1))
        stretch[columns] = 1 / kernel.lengthscale[0]
    return Term(like.new_ones(1, 1), kernel, profile, stretch)


def _in_pieces(function: Callable[[Atoms], Tensor], atoms: Atoms, pairs_each: int) -> Tensor:
    """Apply a function along the atoms' first dimension, in bounded memory even with gradients."""
    count, step = len(atoms.points), max(PAIRS // max(pairs_each, 1), 1)
    if count <= step:
        return function(atoms)
    pieces = (atoms.select(slice(start, start + step)) for start in range(0, count, step))
    return torch.cat([checkpoint(function, piece, use_reentrant=False) for piece in pieces])
