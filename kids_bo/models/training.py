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


class Group(NamedTuple):
    """The readings of one kind from one source, in standard units. They share a noise level."""

    kind: Hashable
    unit: float  # The physical size of a standard reading of 1.
    amplification: float  # Its noise variance, if it were made of values with unit noise.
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

    def __init__(self, sources: Sequence[Readings], bounds: Tensor) -> None:
        width = bounds[1] - bounds[0]
        box = Units(bounds[0], torch.where(width > 0, width, 1.0))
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
        amplification = source.functional.noise_of_values(1.0)
        group = torch.empty_like(unit, dtype=torch.long)
        for kind, columns in _columns_by_kind(functional).items():
            group[columns] = len(self.groups)
            self.groups.append(
                Group(
                    kind,
                    unit=float(unit[columns[0]]),
                    amplification=float(amplification[:, columns].mean().nan_to_num(1)),
                    known_noise=None
                    if known is None or not len(Y)
                    else float(known[:, columns].mean()),
                    repeats=(len(Y) - len(merged.mean)) * len(columns),
                    scatter=float(merged.scatter[columns].sum()),
                )
            )
        atoms = merged.functional.atoms
        weights = atoms.weights / unit[functional.components].unsqueeze(-1)
        rows = merged.functional.with_atoms(atoms._replace(weights=weights)).joined()
        variance = (1 / merged.precision.flatten()).clamp_min(MIN_NOISE)
        return rows, merged.mean.flatten(), variance, group.repeat(len(merged.mean))


def _columns_by_kind(functional: Functional) -> dict[Hashable, list[int]]:
    columns: dict[Hashable, list[int]] = {}
    for column, kind in enumerate(functional.kinds):
        columns.setdefault(kind, []).append(column)
    return columns


def _sizes(functional: Functional) -> Tensor:
    """Return, for each component, the typical size of its kind on a function of size 1."""
    sizes = functional.total(functional.atoms.weights.abs()).squeeze(-1).mean(dim=0)
    for columns in _columns_by_kind(functional).values():
        sizes[columns] = sizes[columns].mean()
    return torch.where(sizes > 0, sizes, 1.0)


def _fit_outcome_units(box: Units, sources: Sequence[Readings]) -> Units:
    """Choose the offset by least squares, and the scale from what it leaves."""
    columns = []
    for functional, Y, Yvar in sources:
        size = _sizes(box.standardize(functional))
        noise_std = torch.zeros_like(Y) if Yvar is None else Yvar.sqrt()
        columns.append((torch.stack([Y, functional.of_constant(), noise_std]) / size).flatten(1))
    Y, response, noise_std = torch.cat(columns, dim=1)
    offset = float((Y @ response / (response @ response)).nan_to_num(0))
    spread = float((Y - offset * response).square().mean().sqrt())
    rounding = 8 * torch.finfo(Y.dtype).eps * abs(offset)
    # Equal readings have no spread, so the next best hint at the scale must serve.
    hints = spread, float(noise_std.mean()), abs(offset)
    return box._replace(offset=offset, scale=next((s for s in hints if s > rounding), 1.0))
