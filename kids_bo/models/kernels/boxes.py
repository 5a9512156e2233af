"""Closed forms for means over boxes under the RBF kernel, which is a product over columns."""

import math

import torch
from torch import Tensor

from kids_bo.models.functionals.atoms import Atoms

# In lengthscales. Below it, a box is closer to its centre than its formula's rounding error.
NARROW = 3e-4


def rbf_over_boxes(left: Atoms, right: Atoms) -> Tensor:
    """Return the `... x a x a'` covariances under `k - 1`, but for those of slope with slope."""
    left_halves, left_slopes = _halves_and_slopes(left)
    right_halves, right_slopes = _halves_and_slopes(right)
    sloped = left.slopes is not None or right.slopes is not None
    product, derivative = left.weights.new_ones(()), left.weights.new_zeros(())
    for column in range(left.points.shape[-1]):
        own = slice(column, column + 1)
        offset = left.points[..., own] - right.points[..., own].mT
        halves = left_halves[..., own], right_halves[..., own].mT
        factor = _smoothed(0, offset, *halves)
        if sloped:
            slope = left_slopes[..., own] * right.weights.mT
            slope = slope - left.weights * right_slopes[..., own].mT
            derivative = derivative * factor + product * slope * _smoothed(1, offset, *halves)
        product = product * factor
    return left.weights * right.weights.mT * (product - 1) + derivative


def _halves_and_slopes(atoms: Atoms) -> tuple[Tensor, Tensor]:
    zeros = torch.zeros_like(atoms.points)
    halves = zeros if atoms.widths is None else atoms.widths / 2
    return halves, zeros if atoms.slopes is None else atoms.slopes


def _smoothed(order: int, offset: Tensor, *halves: Tensor) -> Tensor:
    """Average `_gaussian(order, ·)` over `offset ± half`, for each of `halves` in turn."""
    if not halves:
        return _gaussian(order, offset)
    half, *others = halves
    wide = half > NARROW
    if not wide.any():
        return _smoothed(order, offset, *others)
    half = torch.where(wide, half, 1.0)
    upper, lower = (_smoothed(order - 1, offset + sign * half, *others) for sign in (1, -1))
    mean = (upper - lower) / (2 * half)
    return mean if wide.all() else torch.where(wide, mean, _smoothed(order, offset, *others))


def _gaussian(order: int, t: Tensor) -> Tensor:
    """Return `exp(-t² / 2)` differentiated once (order 1), or integrated (orders -1 and -2)."""
    if order == 0:
        return (-0.5 * t * t).exp()
    if order == 1:
        return -t * _gaussian(0, t)
    if order == -1:
        return math.sqrt(math.pi / 2) * (t / math.sqrt(2)).erf()
    return t * _gaussian(-1, t) + _gaussian(0, t)
