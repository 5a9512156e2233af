"""Limits on formulas of the variables alone, which need no model and hold exactly."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.tuning.task.formulas import Formulas
from kids_bo.tuning.task.space import Setting, Space

# A projection takes at most so many Newton steps, with slopes from differences of this length.
NEWTON_STEPS, NUDGE = 12, 1e-6
# It aims this far inside a limit, in the points' units, so that rounding cannot undo it.
INSIDE = 1e-9


class ExactLimits:
    """It is false if there are none. One that names a context holds once that is known."""

    def __init__(
        self, limits: Mapping[str, tuple[float, float]], formulas: Formulas, space: Space
    ) -> None:
        unknown = set(space.context) - set(space.now)
        self.limits = {n: e for n, e in limits.items() if not unknown & set(formulas.variables(n))}
        self._formulas, self._space = formulas, space
        self._lacking = sorted(unknown & {each for n in limits for each in formulas.variables(n)})

    def __bool__(self) -> bool:
        return bool(self.limits)

    def require_context(self) -> None:
        if self._lacking:
            raise checks.InputError(
                f"A limit needs the context {checks.listed(self._lacking)}, which is not known "
                "yet. Pass it as ask(context=...), or give a start."
            )

    def broken_by(self, setting: Setting) -> list[str]:
        """Return the names of the limits that a setting breaks."""
        if not self.limits:
            return []
        numbers = self._space.numbers(setting) | self._space.now
        values = {name: torch.tensor([x], dtype=torch.float64) for name, x in numbers.items()}
        excesses = zip(self.limits, self._excesses(values), strict=True)
        return [name for name, excess in excesses if excess > 0]

    def allow(self, X: Tensor, within: float = 0.0) -> Tensor:
        """Return whether `k x d` points keep the limits, or are within a distance of doing so."""
        if not self.limits:
            return torch.ones(len(X), dtype=torch.bool)
        if within:
            excess, slopes = self._worst(X)
            return excess <= within * slopes.norm(dim=-1)
        return self.excess(X) <= 0

    def excess(self, X: Tensor) -> Tensor:
        """Return by how much `k x d` points pass the limit that they pass most."""
        return torch.stack(self._excesses(self._space.values(X))).amax(dim=0)

    def projected(self, X: Tensor, box: Tensor) -> Tensor:
        """Move `k x d` points into a box, onto the grid, and toward the nearest that are allowed.

        Some may fail, since the knobs that click are not moved for a limit.
        """
        X = self._space.snapped(X.clamp(*box))
        for _ in range(NEWTON_STEPS):
            if not (outside := ~self.allow(X)).any():
                break
            points = X[outside]
            excess, slopes = self._worst(points)
            slopes = slopes * torch.where(slopes > 0, points > box[0], points < box[1])
            slopes = slopes * self._space.marked(lambda axis: not axis.clicks)
            steepness = slopes.norm(dim=-1, keepdim=True)
            moves = (excess[:, None] / steepness + INSIDE) * slopes / steepness
            X[outside] = (points - moves.nan_to_num(0, 0, 0)).clamp(*box)
        return X

    def _worst(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """Return the `k` excesses, and the `k x d` slopes of the limits that they come from."""
        nudges = NUDGE * torch.eye(X.shape[-1], dtype=X.dtype)
        around = X + torch.cat([0 * nudges[:1], nudges, -nudges]).unsqueeze(-2)
        excesses = torch.stack(self._excesses(self._space.values(around, clipped=False)))
        worst = excesses[:, :1].argmax(dim=0, keepdim=True)
        excess, ahead, behind = excesses.take_along_dim(worst, dim=0)[0].split([1, *nudges.shape])
        return excess[0], ((ahead - behind).T / (2 * NUDGE)).nan_to_num(0, 0, 0)

    def _excesses(self, values: Mapping[str, Tensor]) -> list[Tensor]:
        """Where a formula is undefined, its limit counts as broken."""
        zeros = 0 * next(iter(values.values()))
        results = (zeros + self._formulas.evaluate(name, values) for name in self.limits)
        return [
            (lower - result).fmax(result - upper).nan_to_num(math.inf)
            for result, (lower, upper) in zip(results, self.limits.values(), strict=True)
        ]
