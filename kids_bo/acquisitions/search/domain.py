"""Where an acquisition may look, and its search for maxima there."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from kids_bo import checks
from kids_bo.acquisitions.search.region import Cuts, Objective, Region

# A search scores so many points from all over the domain, or fewer if its objective is dear.
RAW_SAMPLES, FEWEST_SAMPLES = 512, 96
# Of many regions, each still gets so many of them.
FEWEST_PER_REGION = 16
# It then climbs from so many of the best of those, and of its hints.
RAW_STARTS, HINTED_STARTS = 8, 3
# A point has so many neighbours as hints, at distances between these powers of ten.
NEIGHBOURS, NEIGHBOURS_REACH = 48, (-3, -0.5)
# About so many points serve to take the scales of a model.
PROBES = 16
# So many points are scored in one call, which bounds the memory.
CHUNK = 192
# As a share of each column's range, how near two choices or two points are if they are the same.
SAME_CHOICE, SAME_POINT = 1e-9, 1e-3


class Domain:
    """A finite set of choices, or a union of continuous regions.

    Attributes:
        points: `n x d` feasible points: all choices, or a sample whose prefixes fill the space.
    """

    def __init__(
        self,
        bounds: Tensor,
        choices: Tensor | None,
        cuts: Cuts,
        settings: Sequence[Mapping[int, float]],
        seed: int,
    ) -> None:
        self.bounds, self.is_finite = bounds, choices is not None
        regions = (Region(bounds, cuts, fixed) for fixed in settings)
        self._regions = [region for region in regions if not region.is_empty]
        self.points = bounds[:0]
        if choices is not None and self._regions:
            self.points = choices[self._membership(choices).any(dim=0)]
        elif self._regions:
            engine = SobolEngine(bounds.shape[-1], scramble=True, seed=seed)
            self.points = self._sample(engine)
            self._steps = _steps_to_neighbours(engine, bounds)
        self._require_points()

    def probes(self) -> Tensor:
        """Return a few points from all over the domain."""
        stride = max(len(self.points) // PROBES, 1) if self.is_finite else 1
        return self.points[::stride][: 2 * PROBES]

    def near(self, points: Tensor) -> Tensor:
        """Return hints for `search`: feasible stand-ins for any `n x d` points."""
        if self.is_finite:
            return self.points[:0]
        return torch.cat([region.nearby(points.to(self.points)) for region in self._regions])

    def around(self, point: Tensor) -> Tensor:
        """Return hints for `search`: a feasible point, and neighbours at many distances."""
        if self.is_finite:
            return self.points[:0]
        neighbours = (region.nearby(point, self._steps) for region in self._regions)
        return torch.cat([point.unsqueeze(0), *neighbours])

    def search(
        self, objective: Objective, hints: Tensor, expense: int = 1
    ) -> tuple[Tensor, Tensor]:
        """Return candidate points, among which are the maxima that were found, and their values.

        Args:
            objective: Maps `n x d` points to `(n,)` values, differentiably.
            hints: Feasible points that may lie near a maximum.
            expense: The objective's cost, in values of a GP. A dear one gets fewer raw samples.
        """
        if self.is_finite:
            return self.points, evaluate(objective, self.points)
        sample = self.points[: max(len(self.points) // expense, FEWEST_SAMPLES)]
        points, n = torch.cat([sample, hints]), len(sample)
        values = evaluate(objective, points)
        raw, hinted = (part.argsort(descending=True) for part in values.tensor_split([n]))
        starts = points[torch.cat([raw[:RAW_STARTS], n + hinted[:HINTED_STARTS]])]
        spread = float(values.max() - values.median()) or 1.0
        peaks = self._climbed(objective, starts, spread)
        return torch.cat([peaks, points]), torch.cat([evaluate(objective, peaks), values])

    def are_apart(self, points: Tensor, others: Tensor) -> Tensor:
        """Return whether each of `n x d` points is a repeat of none of `j x d` others."""
        room = (SAME_CHOICE if self.is_finite else SAME_POINT) * self.bounds.diff(dim=0)
        # The others may have been rounded to float32.
        room = room + torch.finfo(torch.float32).eps * others.abs()
        return ((points.unsqueeze(-2) - others).abs() > room).any(dim=-1).all(dim=-1)

    def _sample(self, engine: SobolEngine) -> Tensor:
        """Return points of all regions in turn."""
        size = max(RAW_SAMPLES // len(self._regions), FEWEST_PER_REGION)
        unit = engine.draw(size, dtype=self.bounds.dtype).to(self.bounds)
        return torch.stack([region.spread(unit) for region in self._regions], dim=1).flatten(0, 1)

    def _climbed(self, objective: Objective, starts: Tensor, spread: float) -> Tensor:
        homes = self._membership(starts).byte().argmax(dim=0)
        return torch.cat(
            [
                self._regions[home].climb(objective, starts[homes == home], spread)
                for home in homes.unique().tolist()
            ]
        )

    def _require_points(self) -> None:
        if not len(self.points):
            raise checks.InputError(
                f"No {'choice' if self.is_finite else 'point'} meets the bounds, "
                "inequality_constraints and fixed_features together, with any "
                "equality_constraints and discrete values. Loosen one of them."
            )

    def _membership(self, points: Tensor) -> Tensor:
        return torch.stack([region.contains(points) for region in self._regions])


def _steps_to_neighbours(engine: SobolEngine, like: Tensor) -> Tensor:
    """Return steps in the unit box, whose lengths are even on a log scale."""
    lengths = torch.logspace(*NEIGHBOURS_REACH, NEIGHBOURS, dtype=like.dtype).to(like)
    return (2 * engine.draw(NEIGHBOURS, dtype=like.dtype).to(like) - 1) * lengths.unsqueeze(-1)


@torch.no_grad()
def evaluate(function: Objective, points: Tensor) -> Tensor:
    """Apply a function to many points, in pieces that bound the memory."""
    return torch.cat([function(piece) for piece in points.split(CHUNK)])


def fixed_settings(
    common: Mapping[int, float] | None, alternatives: Sequence[Mapping[int, float]] | None, d: int
) -> list[dict[int, float]]:
    """Merge BoTorch's `fixed_features` into each member of its `fixed_features_list`."""
    try:
        settings = [{**(common or {}), **fixed} for fixed in alternatives or [{}]]
    except TypeError as error:
        raise checks.InputError(
            "fixed_features must be a dict from columns to values, and fixed_features_list a list "
            f"of such, but got {common!r} and {alternatives!r}. Pass for example {{0: 0.5}}."
        ) from error
    return [by_column("fixed_features", fixed, d) for fixed in settings]


def by_column(name: str, values: Mapping[int, float], d: int) -> dict[int, float]:
    """Check a number for each of some columns, which may count from the end."""
    if not isinstance(values, Mapping):
        raise checks.InputError(
            f"{name} must map columns to values, but got {values!r:.80}. Pass for example {{0: 1}}."
        )
    result = {}
    for key, value in values.items():
        column = checks.integer(f"Each key of {name}", key, -d, d - 1) % d
        result[column] = checks.tensor(f"{name}[{key}]", value, (), (1,)).item()
    return result


def checked_domain(bounds: Tensor | None, choices: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Return the bounds, which choices imply if there are none, and the choices."""
    if bounds is not None:
        remedy = "Stack the lower and upper bounds, or pass a set of points as choices=."
        checks.shaped("bounds", checks.tensor("bounds", bounds), (2, "d"), remedy=remedy)
        bounds = checks.bounds(bounds)
    if choices is not None:
        width = "d" if bounds is None else bounds.shape[-1]
        choices = checks.tensor("choices", choices, ("k", width)).detach()
        checks.integer("The number of choices", len(choices), 1)
        return torch.stack(list(choices.aminmax(dim=0))) if bounds is None else bounds, choices
    if bounds is None:
        raise checks.InputError(
            "bounds and choices are both missing. Pass 2 x d bounds, or k x d choices."
        )
    return bounds, None
