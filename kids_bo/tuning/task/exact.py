"""Limits on formulas of the variables alone, which need no model and hold exactly.

| Name | Shape | Meaning |
|---|---|---|
| `X` | `k x d` | Points of the `Space` |
| `excess` | `k` | By how much a point passes a limit. It is negative within the limit. |
| `slopes` | `k x d` | The derivatives of the excess by the columns |
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.tuning.task.formulas import Formulas
from kids_bo.tuning.task.space import Setting, Space

# The most Newton steps that a projection takes.
NEWTON_STEPS = 12
# The step of the central differences that give the slopes, in the points' units.
NUDGE = 1e-6
# A projection aims this far inside a limit, in the points' units, so that rounding cannot undo it.
INSIDE = 1e-9


class ExactLimits:
    """The exact limits that can be checked now. As a truth value, whether there are any.

    A limit that depends on a context is left out until that context is known.
    """

    def __init__(
        self, limits: Mapping[str, tuple[float, float]], formulas: Formulas, space: Space
    ) -> None:
        self._formulas = formulas
        self._space = space
        unknown = set(space.context) - set(space.now)
        awaited = {name: unknown & set(formulas.variables(name)) for name in limits}
        self.limits = {name: ends for name, ends in limits.items() if not awaited[name]}
        self._lacking = sorted({context for each in awaited.values() for context in each})

    def __bool__(self) -> bool:
        return bool(self.limits)

    def require_context(self) -> None:
        """Raise if a limit was left out for want of a context."""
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
            outside = ~self.allow(X)
            if not outside.any():
                break
            X[outside] = self._newton_step(X[outside], box)
        return X

    def _newton_step(self, X: Tensor, box: Tensor) -> Tensor:
        """Move `k x d` points down the slope of their worst limit, to where it would just hold."""
        excess, slopes = self._worst(X)
        has_room = torch.where(slopes > 0, box[0] < X, box[1] > X)
        is_continuous = self._space.marked(lambda axis: not axis.clicks)
        slopes = slopes * has_room * is_continuous
        steepness = slopes.norm(dim=-1, keepdim=True)
        distance = excess[:, None] / steepness + INSIDE
        moves = _finite_or_zero(distance * slopes / steepness)
        return (X - moves).clamp(*box)

    def _worst(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """Return the `k` largest excesses, and the `k x d` slopes of their limits."""
        d = X.shape[-1]
        nudges = NUDGE * torch.eye(d, dtype=X.dtype)
        offsets = torch.cat([X.new_zeros(1, d), nudges, -nudges])
        around = self._space.values(X + offsets.unsqueeze(-2), clipped=False)
        excesses = torch.stack(self._excesses(around))  # limits x (1 + 2 d) x k
        worst = excesses[:, :1].argmax(dim=0, keepdim=True)
        here, ahead, behind = excesses.take_along_dim(worst, dim=0)[0].split([1, d, d])
        return here[0], _finite_or_zero((ahead - behind).T / (2 * NUDGE))

    def _excesses(self, values: Mapping[str, Tensor]) -> list[Tensor]:
        """Return the excess of each limit. It is huge where the limit's formula is undefined."""
        # Adding zeros gives a constant formula the shape of the others.
        zeros = 0 * next(iter(values.values()))
        excesses = []
        for name, (lower, upper) in self.limits.items():
            result = zeros + self._formulas.evaluate(name, values)
            excesses.append((lower - result).fmax(result - upper).nan_to_num(math.inf))
        return excesses


def _finite_or_zero(numbers: Tensor) -> Tensor:
    return numbers.nan_to_num(nan=0, posinf=0, neginf=0)
