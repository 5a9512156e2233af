"""A domain in which some columns take only listed values."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.acquisitions.search.domain import Domain, evaluate
from kids_bo.acquisitions.search.region import GIVEN_SLACK, Cuts, Objective, Region

# Up to so many, all choices are scored, or each setting of the discrete columns gets a region.
MOST_CHOICES, MOST_SETTINGS = 20_000, 16
# Of a column with more values, a move tries only those 1, 2, 4, ... places away.
FEW_VALUES = 16
# A climb has so many leaders, which switch a column at most so often between their ascents.
LEADERS, SWITCHES, ASCENTS = 3, 10, 2
# Of the points that break a constraint once they are on the lists, so many are mended at a time.
MENDED = 64

Settings = Sequence[Mapping[int, float]]
Lists = Mapping[int, Tensor]


def domain_of(
    bounds: Tensor, choices: Tensor | None, cuts: Cuts, settings: Settings, lists: Lists, seed: int
) -> Domain:
    """Return the domain that searches its discrete columns most thoroughly, for their number."""
    if choices is not None:
        for column, values in lists.items():
            offsets = choices[:, column] - _nearest(values, choices[:, column])
            choices = choices[offsets.abs() <= GIVEN_SLACK * values.abs().max()]
        return Domain(bounds, choices, cuts, settings, seed)
    count = len(settings) * math.prod(map(len, lists.values()))
    rows = itertools.product(*(values.tolist() for values in lists.values()))
    merged = (dict(zip(lists, row, strict=True)) | dict(own) for row in rows for own in settings)
    columns = range(bounds.shape[-1])
    is_listed = all({*lists, *fixed} == set(columns) for fixed in settings)
    if lists and is_listed and count <= MOST_CHOICES:
        choices = bounds.new_tensor([[setting[each] for each in columns] for setting in merged])
        return Domain(bounds, choices.unique(dim=0), cuts, settings, seed)
    if not lists or count <= MOST_SETTINGS:
        return Domain(bounds, None, cuts, list(merged), seed)
    return MixedDomain(bounds, cuts, settings, lists, seed)


def checked_lists(discrete: Any, bounds: Tensor) -> dict[int, Tensor]:
    """Return each discrete column's sorted values, but none beyond its bounds."""
    if not isinstance(discrete, Mapping):
        raise checks.InputError(
            f"discrete must map columns to their values, but got {discrete!r:.80}. Pass for "
            "example {2: [0, 1, 2]}."
        )
    result, d = {}, bounds.shape[-1]
    for key, given in discrete.items():
        column = checks.integer("Each key of discrete", key, -d, d - 1) % d
        given = list(given) if isinstance(given, range | set) else given
        values = checks.tensor(f"discrete[{key}]", given, ("n",)).to(bounds).unique()
        lower, upper = bounds[:, column]
        result[column] = values[(values.clamp(lower, upper) - values).abs() <= 1e-7 * values.abs()]
        if not len(result[column]):
            raise checks.InputError(
                f"discrete[{key}] must have a value within the bounds ({lower:g}, {upper:g}), but "
                f"is {given!r:.80}. Widen the bounds."
            )
    return result


class MixedDomain(Domain):
    """A climb takes turns: it switches one discrete column at a time, and ascends in the others."""

    def __init__(
        self, bounds: Tensor, cuts: Cuts, settings: Settings, lists: Lists, seed: int
    ) -> None:
        super().__init__(bounds, None, cuts, settings, seed)
        self._cuts, self._settings, self._lists = cuts, settings, lists
        self.points = self._listed(self.points)
        self._require_points()

    def near(self, points: Tensor) -> Tensor:
        return self._listed(super().near(points))

    def around(self, point: Tensor) -> Tensor:
        return torch.cat([self._listed(super().around(point)), self._switches(point)])

    def _climbed(self, objective: Objective, starts: Tensor, spread: float) -> Tensor:
        peaks = []
        for point in starts[evaluate(objective, starts).argsort(descending=True)[:LEADERS]]:
            for ascent in range(ASCENTS):
                switched = self._best_switched(objective, point)
                if ascent and switched.equal(point):
                    break
                homes = (each for each in self._homes(switched) if each.contains(switched))
                point = next(homes).climb(objective, switched.unsqueeze(0), spread)[0]
            peaks.append(point)
        return torch.stack(peaks)

    def _best_switched(self, objective: Objective, point: Tensor) -> Tensor:
        for _ in range(SWITCHES):
            options = torch.cat([point.unsqueeze(0), self._switches(point)])
            if not (best := int(evaluate(objective, options).argmax())):
                break
            point = options[best]
        return point

    def _switches(self, point: Tensor) -> Tensor:
        """Return feasible points that have another value in one discrete column."""
        result = []
        for column, values in self._lists.items():
            if len(values) > FEW_VALUES:
                strides = 2 ** torch.arange(len(values).bit_length(), device=values.device)
                places = (values - point[column]).abs().argmin() + torch.cat([strides, -strides])
                values = values[places.clamp(0, len(values) - 1).unique()]
            values = values[values != point[column]]
            result.append(point.repeat(len(values), 1))
            result[-1][:, column] = values
        return self._listed(torch.cat(result))

    def _listed(self, points: Tensor) -> Tensor:
        """Move points onto the lists. Their other columns then mend any constraint that broke."""
        points = points.clone()
        for column, values in self._lists.items():
            points[:, column] = _nearest(values, points[:, column])
        is_feasible = self._membership(points).any(dim=0)
        broken = points[~is_feasible][:MENDED].split(1)
        mended = [
            home.nearby(each) for each in broken if len(each) for home in self._homes(each[0])
        ]
        return torch.cat([points[is_feasible], *mended])

    def _homes(self, point: Tensor) -> list[Region]:
        """Return the regions that have a point's discrete values."""
        own = {column: float(point[column]) for column in self._lists}
        regions = (Region(self.bounds, self._cuts, own | dict(each)) for each in self._settings)
        return [region for region in regions if not region.is_empty]


def _nearest(values: Tensor, numbers: Tensor) -> Tensor:
    return values[torch.bucketize(numbers.contiguous(), (values[1:] + values[:-1]) / 2)]
