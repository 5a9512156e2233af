"""The prior covariance of functionals under a GPyTorch kernel."""

import torch
from gpytorch.kernels import Kernel, ScaleKernel
from torch import Tensor

from kids_bo.models.functional import Atoms, Functional
from kids_bo.models.profiles import profile_of


class Covariance:
    """Maps two functionals to their `... x m x m'` covariance, at the kernel's present settings."""

    def __init__(self, kernel: Kernel) -> None:
        scaled = type(kernel) is ScaleKernel and kernel.active_dims is None
        self.kernel = kernel.base_kernel if scaled else kernel
        self.variance = kernel.outputscale if scaled else 1.0
        self.profile = profile_of(self.kernel)
        self.lengthscale = self.kernel.lengthscale

    def __call__(self, left: Functional, right: Functional) -> Tensor:
        """`right` has the batch shape of `left`, or none."""
        if right.batch_shape:
            between = self._between(left.atoms, right.atoms)
        else:
            flat = left.atoms.map(lambda field: field.flatten(end_dim=-2))
            between = self._between(flat, right.atoms).unflatten(0, left.atoms.points.shape[:-1])
        covariance = right.total(left.total(between), dim=-1)
        if self.profile is not None:
            level = self.variance * left.of_constant().unsqueeze(-1)
            covariance = covariance.addcmul(level, right.of_constant().unsqueeze(-2))
        return covariance

    def within(self, functional: Functional) -> Tensor:
        """Return the `... x m x m` covariance among a functional's own components."""
        if self.profile is not None and len(functional.components) == 1:
            return self.variance * functional.atoms.weights.square()
        return self(functional, functional)

    def _between(self, left: Atoms, right: Atoms) -> Tensor:
        weights = (self.variance * left.weights) * right.weights.mT
        if self.profile is None:
            return weights * self.kernel(left.points, right.points).to_dense()
        distance = torch.cdist(
            left.points / self.lengthscale,
            right.points / self.lengthscale,
            compute_mode="donot_use_mm_for_euclid_dist",
        )
        return weights * self.profile(distance)
