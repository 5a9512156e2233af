"""The scales of readings, from which a model's standard units are chosen.

We scale readings ourselves, since `Standardize` leaves a tiny spread as it is, and knows neither
that differences have no offset nor that kinds of reading differ in size.
"""

import warnings
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import torch
from botorch.exceptions import InputDataWarning
from torch import Tensor

from kids_bo.models.beliefs.units import Units
from kids_bo.models.data.sources import Readings
from kids_bo.models.functionals.base import Functional

# The least noise variance of a reading of size 1.
MIN_NOISE = 2.0**-27
# Of a function of size 1 on the unit box.
TYPICAL_SLOPE = 3.0
# A spread below this share of the readings' level is only rounding.
ROUNDING = 1e-14
# With fewer readings, an output's scale cannot be learned.
FEWEST_PER_OUTPUT = 3


class _Numbers(NamedTuple):
    """The `n` numbers that were read, each divided by the typical size of its kind."""

    Y: Tensor  # n x 1
    noise_std: Tensor  # n x 1, and 0 where it is unknown.
    responses: Tensor  # n x outputs, to a constant of 1 in each output.
    touched: Tensor  # n x outputs, positive for the outputs that a number depends on.


def columns_by_kind(functional: Functional) -> dict[Hashable, list[int]]:
    columns: dict[Hashable, list[int]] = {}
    for column, kind in enumerate(functional.kinds):
        columns.setdefault(kind, []).append(column)
    return columns


def _sizes(functional: Functional) -> Tensor:
    """Return the `... x m` typical sizes on a function of size 1."""
    atoms = functional.atoms
    sizes = atoms.weights.abs()
    if atoms.slopes is not None:
        sizes = sizes + TYPICAL_SLOPE * atoms.slopes.norm(dim=-1, keepdim=True)
    return functional.total(sizes).squeeze(-1)


def noise_floors(functional: Functional) -> Tensor:
    """Return the `... x m` least noise variances, which keep a Gram matrix positive definite."""
    sizes = _sizes(functional)
    return MIN_NOISE * torch.where(sizes > 0, sizes, 1.0).square()


def kind_sizes(functional: Functional) -> Tensor:
    """Return, for each component, the mean size of its kind over a batch."""
    sizes = _sizes(functional).mean(dim=0)
    for columns in columns_by_kind(functional).values():
        sizes[columns] = sizes[columns].mean()
    return torch.where(sizes > 0, sizes, 1.0)


def fit_outcome_units(box: Units, sources: Sequence[Readings]) -> Units:
    """Choose each output's offset by least squares, and its scale from what that leaves."""
    parts = zip(*(_numbers(box, source) for source in sources), strict=True)
    Y, noise_std, responses, touched = map(torch.cat, parts)
    offset = (responses.T @ responses).pinverse() @ (responses.T @ Y)
    residuals = Y - responses @ offset
    levels, scales = offset.abs().flatten().tolist(), []
    for output, own in enumerate(touched.T > 0):
        if len(levels) > 1 and own.sum() < FEWEST_PER_OUTPUT:
            warnings.warn(
                f"Output {output} has {int(own.sum())} readings, too few to learn its scale "
                f"and how it follows the others. Give each output {FEWEST_PER_OUTPUT} or more.",
                InputDataWarning,
                stacklevel=2,
            )
        scales.append(_scale(residuals[own], noise_std[own], levels[output]))
    return box._replace(offset=offset.flatten(), scale=offset.new_tensor(scales))


def _numbers(box: Units, source: Readings) -> _Numbers:
    functional, Y, Yvar = source
    outputs, sizes = len(box.scale), kind_sizes(box.standardize(functional)).unsqueeze(-1)
    noise_std = torch.zeros_like(Y) if Yvar is None else Yvar.sqrt()
    unweighted = functional.atoms._replace(weights=torch.ones_like(functional.atoms.weights))
    touched = functional.with_atoms(unweighted).on_constants(outputs)
    fields = Y.unsqueeze(-1), noise_std.unsqueeze(-1), functional.on_constants(outputs), touched
    return _Numbers._make((field / sizes).flatten(end_dim=-2) for field in fields)


def _scale(residuals: Tensor, noise_std: Tensor, level: float) -> float:
    """Equal readings have no spread, so the next best hint at their scale must serve."""
    hints = float(residuals.square().mean().sqrt()), float(noise_std.mean()), level
    return next((hint for hint in hints if hint > ROUNDING * level), 1.0)
