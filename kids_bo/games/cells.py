"""Where actions are optimal, and which differences can be read (Kirschner 2021, §6.4, §7.1)."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from kids_bo import checks
from kids_bo.games.cones import TOLERANCE, tight_rows, unit_rows, unread_directions, within
from kids_bo.games.constraints import Ball, Polyhedral, Simplex
from kids_bo.games.linear import LinearGame, single_instance

MAX_ACTIONS, MAX_DIMENSION = 200, 256


class Face(NamedTuple):
    """The parameters under which some actions are all optimal."""

    dimension: int  # -1 if there are none.
    optimal: np.ndarray  # Which actions are optimal on all of it.


class Cells:
    """A game in coordinates `(z, 1)` of size 1, where `z` spans the directions left to `θ`."""

    def __init__(self, game: LinearGame) -> None:
        features, feedback = single_instance(game)
        self._constraint = constraint = game.constraint
        if constraint is None:
            scale = np.ptp(features, axis=0)
            scale = np.where(scale > 0, scale, np.abs(feedback).max(axis=(0, 1)))
            spread, centre = np.diag(1 / np.where(scale > 0, scale, 1)), np.zeros_like(scale)
        else:
            spread, centre = (x.numpy(force=True) for x in (constraint.spread, constraint.centre))
        basis, error = np.column_stack([spread, centre]), game.rounding
        points = (features - np.median(features, axis=0)) @ basis
        blur = error / 2 * (np.abs(features + game.level) @ np.abs(basis)).max(axis=-1)
        size = np.abs(points).max() or 1
        self.points, self._blur = points / size, blur / size
        self.tolerance = min(max(TOLERANCE, 10 * error, 20 * self._blur.max()), 1e-3)
        self._feedback, self.dimension = within(feedback, spread, error), spread.shape[1]
        # The limit counts all outcomes of a finite game, though the others fix the last.
        self._width = self.dimension + isinstance(constraint, Simplex)
        self._walls = np.eye(self.dimension + 1)[-1:]
        if isinstance(constraint, Polyhedral):
            normals = constraint.normals.numpy(force=True) @ spread
            walls = np.column_stack([-normals, np.ones(len(normals))])
            self._walls = np.vstack([walls, self._walls])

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
        return [a for a, own in enumerate(self.dimensions) if own == self.dimension]

    def face(self, actions: Sequence[int]) -> Face:
        leads = np.concatenate([self._leads(a) for a in actions])
        rows = np.vstack([leads, self._walls])
        tight, _ = tight_rows(rows, self.tolerance)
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
        leads = self.points[a] - self.points
        return unit_rows(leads * (np.abs(leads) > (self._blur + self._blur[a])[:, None]))


def _meets_unit_ball(leads: np.ndarray) -> bool:
    """Return whether `leads @ (z, 1) >= 0` holds inside the ball, by least-distance programming."""
    rows = leads * np.append(np.ones(leads.shape[1] - 1), -1)
    # For the least such `z`, the squared residual is `1 / (1 + ‖z‖²)`.
    return nnls(rows.T, np.eye(leads.shape[1])[-1])[1] ** 2 > 0.5 + TOLERANCE
