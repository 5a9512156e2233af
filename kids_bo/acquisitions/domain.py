"""Where an acquisition may look, and its search for maxima there."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from kids_bo import checks
from kids_bo.acquisitions.region import Constraints, Objective, Region

RAW_SAMPLES = 512
RAW_STARTS, HINTED_STARTS = 8, 3
NEIGHBOURS = 48
CHUNK = 1024


class Domain:
    """A finite set of choices, or a union of continuous regions.

    Attributes:
        points: `n x d` feasible points: all choices, or a space-filling sample.
        dtype: The floating-point type in which the user gave the domain.
    """

    def __init__(
        self,
        bounds: Tensor | None,
        choices: Tensor | None,
        constraints: Constraints,
        settings: Sequence[Mapping[int, float]],
        width: int | str,
        seed: int,
    ) -> None:
        given = bounds if choices is None else choices
        if given is None:
            raise checks.InputError(
                "bounds and choices are both missing. Pass 2 x d bounds, or k x d choices."
            )
        self.dtype = checks.float_type(given)
        self.is_finite = choices is not None
        if choices is not None:
            choices = checks.tensor("choices", choices, ("k", width)).detach()
            checks.integer("The number of choices", len(choices), 1)
            width = choices.shape[-1]
            bounds = torch.stack(list(choices.aminmax(dim=0))) if bounds is None else bounds
        bounds = checks.bounds(bounds, width)
        regions = (Region(bounds, constraints, fixed) for fixed in settings)
        self._regions = [region for region in regions if not region.is_empty]
        self.points = bounds[:0]
        if choices is not None and self._regions:
            self.points = choices[self._membership(choices).any(dim=0)]
        elif self._regions:
            engine = SobolEngine(bounds.shape[-1], scramble=True, seed=seed)
            size = max(RAW_SAMPLES // len(self._regions), 16)
            unit = engine.draw(size, dtype=bounds.dtype).to(bounds)
            self.points = torch.cat([region.spread(unit) for region in self._regions])
            lengths = torch.logspace(-3, -0.5, NEIGHBOURS, dtype=unit.dtype).to(unit).unsqueeze(-1)
            self._steps = (2 * engine.draw(NEIGHBOURS, dtype=unit.dtype).to(unit) - 1) * lengths
        if not len(self.points):
            raise checks.InputError(
                f"No {'choice' if self.is_finite else 'point'} meets the bounds, "
                "inequality_constraints and fixed_features together. Loosen one of them."
            )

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

    def search(self, objective: Objective, hints: Tensor) -> tuple[Tensor, Tensor]:
        """Return candidate points, among which are the maxima that were found, and their values.

        Args:
            objective: Maps `n x d` points to `(n,)` values, differentiably.
            hints: Feasible points that may lie near a maximum.
        """
        points = torch.cat([self.points, hints])
        values = evaluate(objective, points)
        if self.is_finite:
            return points, values
        n = len(self.points)
        raw, hinted = (part.argsort(descending=True) for part in values.tensor_split([n]))
        starts = points[torch.cat([raw[:RAW_STARTS], n + hinted[:HINTED_STARTS]])]
        spread = float(values.max() - values.median()) or 1.0
        homes = self._membership(starts).byte().argmax(dim=0)
        peaks = torch.cat(
            [
                self._regions[home].climb(objective, starts[homes == home], spread)
                for home in homes.unique().tolist()
            ]
        )
        return torch.cat([peaks, points]), torch.cat([evaluate(objective, peaks), values])

    def _membership(self, points: Tensor) -> Tensor:
        return torch.stack([region.contains(points) for region in self._regions])


@torch.no_grad()
def evaluate(function: Objective, points: Tensor) -> Tensor:
    """Apply a function to many points, in pieces that bound the memory."""
    return torch.cat([function(piece) for piece in points.split(CHUNK)])
