"""The kernel of a weighted sum of known functions, whose weights have a standard normal prior.

A simulator's derivatives by its unknown parameters are such functions.
"""

from typing import Any

import torch
from torch import Tensor

from kids_bo.models.kernels.scored import Apart, Derivatives, ScoredKernel


class BasisKernel(ScoredKernel):
    """It reads the functions' values from some columns of a point, and has nothing to fit."""

    def __init__(self, columns: slice) -> None:
        self.columns, nothing = columns, torch.zeros(0, dtype=torch.float64)
        super().__init__(nothing, nothing, nothing)

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        return x1[..., self.columns] @ x2[..., self.columns].mT

    def variance(self, points: Tensor) -> Tensor:
        return points[..., self.columns].square().sum(dim=-1)

    def _values(self, raw: Tensor, apart: Apart) -> tuple[()]:
        return ()

    def _by_raw(self, points: Tensor, weights: Tensor, vector: Tensor) -> Derivatives:
        return Derivatives(points.new_zeros(0), points.new_zeros(len(points), 0))
