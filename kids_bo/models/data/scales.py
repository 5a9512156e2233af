"""The scales of readings, from which a model's standard units are chosen.

We scale readings ourselves, since `Standardize` leaves a tiny spread as it is, and knows neither
that differences have no offset nor that kinds of reading differ in size.
"""

import warnings
from collections.abc import Hashable, Sequence

import torch
from botorch.exceptions import InputDataWarning
from torch import Tensor

from kids_bo.models.beliefs.units import Units
from kids_bo.models.data.sources import Readings
from kids_bo.models.functionals.base import Functional

MIN_NOISE = 2.0**-27
# Of a function of size 1 on the unit box.
TYPICAL_SLOPE = 3.0
ROUNDING = 1e-14
FEWEST_PER_OUTPUT = 3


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
    outputs, rows = len(box.scale), []
    for functional, Y, Yvar in sources:
        size = kind_sizes(box.standardize(functional)).unsqueeze(-1)
        noise_std = torch.zeros_like(Y) if Yvar is None else Yvar.sqrt()
        atoms = functional.atoms._replace(weights=torch.ones_like(functional.atoms.weights))
        touched = functional.with_atoms(atoms).on_constants(outputs)
        parts = torch.stack([Y, noise_std], dim=-1), functional.on_constants(outputs), touched
        rows.append((torch.cat(parts, dim=-1) / size).flatten(end_dim=-2))
    Y, noise_std, responses, touched = torch.cat(rows).split([1, 1, outputs, outputs], dim=-1)
    offset = (responses.T @ responses).pinverse() @ (responses.T @ Y)
    residuals = Y - responses @ offset
    scale: list[float] = []
    for own, level in zip(touched.T > 0, offset.abs().flatten().tolist(), strict=True):
        if outputs > 1 and own.sum() < FEWEST_PER_OUTPUT:
            warnings.warn(
                f"Output {len(scale)} has {int(own.sum())} readings, too few to learn its scale "
                f"and how it follows the others. Give each output {FEWEST_PER_OUTPUT} or more.",
                InputDataWarning,
                stacklevel=2,
            )
        # Equal readings have no spread, so the next best hint at the scale must serve.
        hints = float(residuals[own].square().mean().sqrt()), float(noise_std[own].mean()), level
        scale.append(next((hint for hint in hints if hint > ROUNDING * level), 1.0))
    return box._replace(offset=offset.flatten(), scale=offset.new_tensor(scale))
