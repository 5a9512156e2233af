"""The Gaussian update, by which every model and every pending or imagined reading is conditioned.

Let `L Lᵀ` be the covariance of `n` noisy readings. A quantity whose covariance with them is `c` has
the *whitened* covariance `w = c L⁻ᵀ`. The readings lower the covariance of two quantities by
`w w'ᵀ`, and move a mean by `c @ coefficients`, which are `(L Lᵀ)⁻¹` times their surprise.
"""

from functools import cached_property

import torch
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor


class Update:
    """Takes the `... x n x n` covariance of noise-free readings, and their `... x n` noise."""

    def __init__(self, covariance: Tensor, noise_var: Tensor) -> None:
        self.factor = psd_safe_cholesky(covariance + noise_var.diag_embed())

    def coefficients(self, surprise: Tensor) -> Tensor:
        """Return the `... x n` coefficients for readings that exceed their means by `surprise`."""
        return torch.cholesky_solve(surprise.unsqueeze(-1), self.factor).squeeze(-1)

    def whiten(self, covariance: Tensor) -> Tensor:
        """Whiten the `... x m x n` covariances of `m` quantities with the readings."""
        return covariance @ self._whitener

    @cached_property
    def precision(self) -> Tensor:
        return self._whitener @ self._whitener.mT

    @cached_property
    def _whitener(self) -> Tensor:
        # It is kept, so it must serve later calls that need gradients.
        with torch.inference_mode(False):
            identity = self.factor.new_ones(self.factor.shape[-1]).diag()
            return torch.linalg.solve_triangular(self.factor, identity, upper=False).mT


def lowered(covariance: Tensor, whitened: Tensor, other_whitened: Tensor) -> Tensor:
    """Return what the readings leave of the `... x m x j` covariance of two sets of quantities."""
    return covariance - whitened @ other_whitened.mT


def semidefinite(covariance: Tensor) -> Tensor:
    """Raise the diagonal of `... x m x m` covariances until no combination has negative variance.

    BoTorch's default kernel over fidelities is not positive definite, nor are its posteriors.
    """
    if covariance.shape[-1] == 1:
        return covariance.clamp_min(0)
    if not torch.linalg.cholesky_ex(covariance.detach()).info.any():
        return covariance
    shortfall = (-torch.linalg.eigvalsh(covariance.detach())[..., :1]).relu()
    return covariance + shortfall.expand(covariance.shape[:-1]).diag_embed()
