"""Stationary kernels as functions of the distance `r`, in lengthscales.

Each gives `k(r) - 1`, without forming `k(r)`. The variance of a difference of close points is
`-2 (k(r) - 1)`, which would otherwise lose most of its digits.
"""

from collections.abc import Callable

from gpytorch.kernels import Kernel, MaternKernel, RBFKernel
from torch import Tensor

Profile = Callable[[Tensor], Tensor]


def rbf(r: Tensor) -> Tensor:
    return (-0.5 * r * r).expm1()


def matern52(r: Tensor) -> Tensor:
    s = 5**0.5 * r
    return (-s).expm1() + s * (1 + s / 3) * (-s).exp()


def profile_of(kernel: Kernel) -> Profile | None:
    """Return the closed form of a GPyTorch kernel, if we have one."""
    if kernel.active_dims is None and type(kernel) is RBFKernel:
        return rbf
    if kernel.active_dims is None and type(kernel) is MaternKernel and kernel.nu == 2.5:
        return matern52
    return None
