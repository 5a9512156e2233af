"""Where actions are optimal, and which differences can be read (Kirschner 2021, §6.4, §7.1).

The parameter is written as `θ = centre + spread @ z`. In the coordinates `(z, 1)` all rewards and
limits are linear, so that each cell is a cone.

| Symbol | Shape | Meaning |
|---|---|---|
| `r` | | The dimension of `z`: the number of directions that the constraint leaves free |
| `points` | `k x (r + 1)` | The actions' features in those coordinates, scaled to at most 1 |
| `blur` | `k` | How far rounding may have moved each point |
| `walls` | `j x (r + 1)` | The constraint is `walls @ (z, 1) >= 0`. The last row says `1 >= 0`. |
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from kids_bo import checks
from kids_bo.games.cones import TOLERANCE, tight_rows, unit_rows, unread_directions, within
from kids_bo.games.constraints import Ball, Constraint, Polyhedral, Simplex
from kids_bo.games.linear import LinearGame, single_instance

# Each action and each pair of actions takes a linear programme, so larger games take too long.
MAX_ACTIONS = 200
MAX_DIMENSION = 256
# However coarsely a game's numbers were rounded, a difference above this counts.
MAX_TOLERANCE = 1e-3


class Face(NamedTuple):
    """The parameters under which some actions are all optimal."""

    dimension: int  # -1 if there are none.
    optimal: np.ndarray  # Which actions are optimal on all of it.


class Cells:
    """The cells of a game's actions, and the faces in which they meet."""

    def __init__(self, game: LinearGame) -> None:
        features, feedback = single_instance(game)
        self._constraint = game.constraint
        centre, spread = _coordinates(features, feedback, game.constraint)
        basis = np.column_stack([spread, centre])
        points = (features - np.median(features, axis=0)) @ basis
        blur = game.rounding / 2 * (np.abs(features + game.level) @ np.abs(basis)).max(axis=-1)
        size = np.abs(points).max() or 1
        self.points, self._blur = points / size, blur / size
        rounding = max(TOLERANCE, 10 * game.rounding, 20 * self._blur.max())
        self.tolerance = min(rounding, MAX_TOLERANCE)
        self.dimension = spread.shape[1]
        self._feedback = within(feedback, spread, game.rounding)
        self._walls = _walls(game.constraint, spread)
        # The limit counts all outcomes of a finite game, though the others fix the last.
        self._width = self.dimension + isinstance(game.constraint, Simplex)

    @cached_property
    def dimensions(self) -> list[int]:
        """The dimension of each action's cell."""
        if not self.affordable:
            raise checks.InputError(
                f"Cells are found for at most {MAX_ACTIONS} actions in {MAX_DIMENSION} dimensions, "
                f"but the game has {len(self.points):,} in {self._width:,}. Use fewer."
            )
        return [self.face([a]).dimension for a in range(len(self.points))]

    @property
    def affordable(self) -> bool:
        return len(self.points) <= MAX_ACTIONS and self._width <= MAX_DIMENSION

    @cached_property
    def pareto(self) -> list[int]:
        """The actions whose cell has the full dimension."""
        return [a for a, own in enumerate(self.dimensions) if own == self.dimension]

    def face(self, actions: Sequence[int]) -> Face:
        """Return the face on which all of these actions are optimal."""
        leads = np.concatenate([self._leads(a) for a in actions])
        rows = np.vstack([leads, self._walls])
        tight, _ = tight_rows(rows, self.tolerance)
        # If the last coordinate is 0 on the whole cone, then no `(z, 1)` lies in it.
        if tight[-1] or (isinstance(self._constraint, Ball) and not _meets_unit_ball(leads)):
            return Face(-1, tight[:0])
        free = unread_directions(rows[tight], self.tolerance)
        return Face(free.shape[1] - 1, tight[: len(self.points)])

    def duplicates(self, a: int) -> np.ndarray:
        """Return which actions have the reward of `a` under every parameter."""
        return np.abs(self._leads(a)).max(axis=-1) == 0

    def hidden(self, a: int, readers: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the actions whose difference to `a` the readers' feedback does not show."""
        blind_spots = unread_directions(self._feedback[readers], self.tolerance)
        return np.linalg.norm(self._leads(a)[:, :-1] @ blind_spots, axis=-1) > 10 * self.tolerance

    def _leads(self, a: int) -> np.ndarray:
        """Return the leads of `a` over all actions, at length 1 and without rounding's share."""
        leads = self.points[a] - self.points
        is_real = np.abs(leads) > (self._blur + self._blur[a])[:, None]
        return unit_rows(leads * is_real)


def _coordinates(
    features: np.ndarray, feedback: np.ndarray, constraint: Constraint | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre and the spread. Without a constraint, each feature gets the range 1."""
    if constraint is not None:
        return constraint.centre.numpy(force=True), constraint.spread.numpy(force=True)
    scale = np.ptp(features, axis=0)
    scale = np.where(scale > 0, scale, np.abs(feedback).max(axis=(0, 1)))
    return np.zeros_like(scale), np.diag(1 / np.where(scale > 0, scale, 1))


def _walls(constraint: Constraint | None, spread: np.ndarray) -> np.ndarray:
    last = np.eye(spread.shape[1] + 1)[-1:]
    if not isinstance(constraint, Polyhedral):
        return last
    normals = constraint.normals.numpy(force=True) @ spread
    return np.vstack([np.column_stack([-normals, np.ones(len(normals))]), last])


def _meets_unit_ball(leads: np.ndarray) -> bool:
    """Return whether `leads @ (z, 1) >= 0` holds inside the ball, by least-distance programming."""
    rows = leads * np.append(np.ones(leads.shape[1] - 1), -1)
    # For the least such `z`, the squared residual is `1 / (1 + ‖z‖²)`.
    _, residual = nnls(rows.T, np.eye(leads.shape[1])[-1])
    return residual**2 > 0.5 + TOLERANCE
