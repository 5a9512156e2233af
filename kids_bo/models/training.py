"""Turns readings in physical units into a training set in standard ones."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.models.functional import Functional, stack
from kids_bo.models.functionals import Difference
from kids_bo.models.readings import MIN_NOISE, Readings, merge_repeats
from kids_bo.models.units import Units

MAX_READINGS = 10_000
# Of a function of size 1 on the unit box.
TYPICAL_SLOPE = 3.0
ROUNDING = 1e-14


class Group(NamedTuple):
    """The readings of one kind from one source, in standard units. They share a noise level."""

    kind: Hashable
    unit: float  # The physical size of a standard reading of 1.
    amplification: float  # Its noise over that of the values that it sums; 0 if it isn't a sum.
    known_noise: float | None  # The mean of the given variances.
    repeats: int  # The number of readings that were merged away,
    scatter: float  # and their squares about the merged means.


class TrainingSet:
    """Distinct standardized readings, one row for each number that was read.

    We scale readings ourselves, since `Standardize` leaves a tiny spread as it is, and knows
    neither that differences have no offset nor that kinds of reading differ in size.

    Attributes:
        units: The map to physical units.
        functional: Its `n` components are what the rows measure of the standard function.
        targets: `(n,)` readings.
        variance: `(n,)` noise variances if known, and otherwise their share of the group's.
        group: `(n,)` indices into `groups`.
    """

    def __init__(self, sources: Sequence[Readings], bounds: Tensor, outputs: int) -> None:
        width = bounds[1] - bounds[0]
        box = Units.of_inputs(bounds[0], torch.where(width > 0, width, 1.0), outputs)
        self.units = _fit_outcome_units(box, sources)
        self.groups: list[Group] = []
        rows = [self._rows(source) for source in sources]
        if not any(len(source.Y) for source in sources):
            # GPyTorch cannot fit without rows. One that measures nothing leaves the prior as it is.
            nothing, zero = Difference(bounds[0], bounds[0]), bounds.new_zeros(1)
            rows.append((nothing, zero, zero, zero.long()))
        functionals, *columns = zip(*rows, strict=True)
        self.functional = stack(*functionals)
        self.targets, self.variance, self.group = map(torch.cat, columns)
        if len(self.targets) > MAX_READINGS:
            raise checks.InputError(
                f"An exact GP takes at most {MAX_READINGS:,} distinct readings, but got "
                f"{len(self.targets):,}. Thin them, or play a grid as a LinearGame."
            )

    def _rows(self, source: Readings) -> tuple[Functional, Tensor, Tensor, Tensor]:
        functional = self.units.standardize(source.functional)
        unit = _sizes(functional)
        Y = (source.Y - self.units.shift(source.functional)) / unit
        known = None if source.Yvar is None else (source.Yvar / unit**2).clamp_min(MIN_NOISE)
        merged = merge_repeats(functional, Y, torch.ones_like(Y) if known is None else known)
        amplification = source.functional.noise_of_values(float(functional.atoms.are_values))
        group = torch.empty_like(unit, dtype=torch.long)
        for kind, columns in _columns_by_kind(functional).items():
            group[columns] = len(self.groups)
            self.groups.append(
                Group(
                    kind,
                    unit=float(unit[columns[0]]),
                    amplification=float(
                        amplification[:, columns].mean().nan_to_num(functional.atoms.are_values)
                    ),
                    known_noise=None
                    if known is None or not len(Y)
                    else float(known[:, columns].mean()),
                    repeats=(len(Y) - len(merged.mean)) * len(columns),
                    scatter=float(merged.scatter[columns].sum()),
                )
            )
        atoms = merged.functional.atoms.times(1 / unit[functional.components].unsqueeze(-1))
        rows = merged.functional.with_atoms(atoms).joined()
        variance = (1 / merged.precision.flatten()).clamp_min(MIN_NOISE)
        return rows, merged.mean.flatten(), variance, group.repeat(len(merged.mean))


def _columns_by_kind(functional: Functional) -> dict[Hashable, list[int]]:
    columns: dict[Hashable, list[int]] = {}
    for column, kind in enumerate(functional.kinds):
        columns.setdefault(kind, []).append(column)
    return columns


def _sizes(functional: Functional) -> Tensor:
    """Return, for each component, the typical size of its kind on a function of size 1."""
    atoms = functional.atoms
    sizes = atoms.weights.abs()
    if atoms.slopes is not None:
        sizes = sizes + TYPICAL_SLOPE * atoms.slopes.norm(dim=-1, keepdim=True)
    sizes = functional.total(sizes).squeeze(-1).mean(dim=0)
    for columns in _columns_by_kind(functional).values():
        sizes[columns] = sizes[columns].mean()
    return torch.where(sizes > 0, sizes, 1.0)


def _fit_outcome_units(box: Units, sources: Sequence[Readings]) -> Units:
    """Choose each output's offset by least squares, and its scale from what that leaves."""
    outputs, rows = len(box.scale), []
    for functional, Y, Yvar in sources:
        size = _sizes(box.standardize(functional)).unsqueeze(-1)
        noise_std = torch.zeros_like(Y) if Yvar is None else Yvar.sqrt()
        atoms = functional.atoms._replace(weights=torch.ones_like(functional.atoms.weights))
        touched = functional.with_atoms(atoms).on_constants(outputs)
        parts = torch.stack([Y, noise_std], dim=-1), functional.on_constants(outputs), touched
        rows.append((torch.cat(parts, dim=-1) / size).flatten(end_dim=-2))
    Y, noise_std, responses, touched = torch.cat(rows).split([1, 1, outputs, outputs], dim=-1)
    offset = (responses.T @ responses).pinverse() @ (responses.T @ Y)
    residuals, scale = Y - responses @ offset, []
    for own, level in zip(touched.T > 0, offset.abs().flatten().tolist(), strict=True):
        # Equal readings have no spread, so the next best hint at the scale must serve.
        hints = float(residuals[own].square().mean().sqrt()), float(noise_std[own].mean()), level
        scale.append(next((hint for hint in hints if hint > ROUNDING * level), 1.0))
    return box._replace(offset=offset.flatten(), scale=offset.new_tensor(scale))
