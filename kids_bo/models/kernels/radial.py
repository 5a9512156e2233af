"""Closed forms for values and derivatives under RBF and Matérn-5/2 kernels, in lengthscales.

Autograd cannot replace them: it gives 0 for the second derivative where two points coincide.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from gpytorch.kernels import Kernel, MaternKernel, RBFKernel
from torch import Tensor

from kids_bo.models.functionals.atoms import Atoms
from kids_bo.models.kernels.boxes import rbf_over_boxes


class Profile(NamedTuple):
    """A kernel as a function of the distance `r`."""

    # `k(r) - 1`, without forming `k(r)`, in which a close duel would lose most of its digits.
    less_one: Callable[[Tensor], Tensor]
    # `A = k'(r) / r` and `A'(r) / r`.
    derivatives: Callable[[Tensor], tuple[Tensor, Tensor]]


def _rbf(r: Tensor) -> Tensor:
    return (-0.5 * r * r).expm1()


def _rbf_derivatives(r: Tensor) -> tuple[Tensor, Tensor]:
    k = (-0.5 * r * r).exp()
    return -k, k


def _matern(r: Tensor) -> Tensor:
    s = 5**0.5 * r
    return (-s).expm1() + s * (1 + s / 3) * (-s).exp()


def _matern_derivatives(r: Tensor) -> tuple[Tensor, Tensor]:
    s = 5**0.5 * r
    decay = (-s).exp()
    return -5 / 3 * (1 + s) * decay, 25 / 3 * decay


RBF, MATERN = Profile(_rbf, _rbf_derivatives), Profile(_matern, _matern_derivatives)


def profile_of(kernel: Kernel) -> Profile | None:
    """Return the closed form of a GPyTorch kernel, if we have one."""
    if type(kernel) is RBFKernel:
        return RBF
    return MATERN if type(kernel) is MaternKernel and kernel.nu == 2.5 else None


def radial_covariance(profile: Profile, left: Atoms, right: Atoms) -> Tensor:
    """Return the `... x a x a'` covariances under `k - 1`. Only RBF may be given boxes."""
    r = torch.cdist(left.points, right.points, compute_mode="donot_use_mm_for_euclid_dist")
    boxed = left.widths is not None or right.widths is not None
    if boxed:
        covariance = rbf_over_boxes(left, right)
    else:
        covariance = left.weights * right.weights.mT * profile.less_one(r)
    if left.slopes is None and right.slopes is None:
        return covariance
    first, second = profile.derivatives(r)
    outward, inward = _toward(left, right), _toward(right, left).mT
    if not boxed:
        covariance = covariance - first * (outward * right.weights.mT + left.weights * inward)
    if left.slopes is not None and right.slopes is not None:
        covariance = (
            covariance + second * outward * inward - first * (left.slopes @ right.slopes.mT)
        )
    return covariance


def _toward(atoms: Atoms, others: Atoms) -> Tensor:
    """Return `slope @ (other point - point)`, in a shape that broadcasts to `... x a x a'`."""
    if atoms.slopes is None:
        return atoms.points.new_zeros(1, 1)
    return atoms.slopes @ others.points.mT - (atoms.slopes * atoms.points).sum(-1, keepdim=True)
