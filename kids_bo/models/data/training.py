"""Turns readings in physical units into a training set in standard ones."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.models.beliefs.units import Units
from kids_bo.models.data.scales import columns_by_kind, kind_sizes, noise_floors
from kids_bo.models.data.sources import Readings, merge_repeats
from kids_bo.models.functionals.base import Functional, stack
from kids_bo.models.functionals.elementary import Difference

MAX_READINGS = 10_000


class Group(NamedTuple):
    """The readings of one kind from one source, in standard units. They share a noise level."""

    kind: Hashable
    among: tuple[Hashable, ...]  # The kinds of all that was read at once.
    unit: float  # The physical size of a standard reading of 1.
    amplification: float  # Its noise over that of the values that it sums; 0 if it isn't a sum.
    known_noise: float | None  # The mean of the given variances.
    repeats: int  # The number of readings that were merged away,
    scatter: float  # and their squares about the merged means.


class TrainingSet:
    """Distinct standardized readings, one row for each number that was read.

    Attributes:
        sources: The readings as they came, less any prior mean.
        units: The map to physical units.
        functional: Its `n` components are what the rows measure of the standard function.
        targets: `(n,)` readings.
        variance: `(n,)` noise variances if known, and otherwise their share of the group's.
        floor: `(n,)` least noise variances.
        group: `(n,)` indices into `groups`.
    """

    def __init__(self, sources: Sequence[Readings], units: Units) -> None:
        self.sources, self.units = sources, units
        self.groups: list[Group] = []
        rows = [self._rows(source) for source in sources]
        if not any(len(source.Y) for source in sources):
            # GPyTorch cannot fit without rows. One that measures nothing leaves the prior as it is.
            nothing, zero = Difference(units.lower, units.lower), units.lower.new_zeros(1)
            rows.append((nothing, zero, zero, zero.long()))
        functionals, *columns = zip(*rows, strict=True)
        self.functional = stack(*functionals)
        self.targets, self.variance, self.group = map(torch.cat, columns)
        self.floor = noise_floors(self.functional)
        if len(self.targets) > MAX_READINGS:
            raise checks.InputError(
                f"An exact GP takes at most {MAX_READINGS:,} distinct readings, but got "
                f"{len(self.targets):,}. Thin them, or play a grid as a LinearGame."
            )

    def _rows(self, source: Readings) -> tuple[Functional, Tensor, Tensor, Tensor]:
        """Add a source's groups. Return its rows' functional, targets, variances and groups."""
        functional = self.units.standardize(source.functional)
        unit = kind_sizes(functional)
        Y = (source.Y - self.units.shift(source.functional)) / unit
        per_atom = 1 / unit[functional.components, None]
        functional = functional.with_atoms(functional.atoms.times(per_atom))
        known = source.Yvar is not None and len(Y) > 0
        variance = torch.ones_like(Y)
        if source.Yvar is not None:
            variance = (source.Yvar / unit**2).maximum(noise_floors(functional))
        merged = merge_repeats(functional, Y, variance)
        amplification = source.functional.noise_of_values(1.0).mean(dim=0).nan_to_num(1)
        amplification = amplification * functional.atoms.are_values
        group = torch.empty_like(unit, dtype=torch.long)
        for kind, columns in columns_by_kind(functional).items():
            group[columns] = len(self.groups)
            self.groups.append(
                Group(
                    kind,
                    among=functional.kinds,
                    unit=float(unit[columns[0]]),
                    amplification=float(amplification[columns].mean()),
                    known_noise=float(variance[:, columns].mean()) if known else None,
                    repeats=(len(Y) - len(merged.mean)) * len(columns),
                    scatter=float(merged.scatter[columns].sum()),
                )
            )
        rows = merged.functional.joined(), merged.mean.flatten(), merged.variance.flatten()
        return *rows, group.repeat(len(merged.mean))
