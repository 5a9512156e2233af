"""The cells of a game with three outcomes."""

from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kids_bo import checks, style
from kids_bo.games.cells import Cells
from kids_bo.games.classes import classify
from kids_bo.games.cones import unit_rows
from kids_bo.games.finite import FiniteGame
from kids_bo.games.linear import LinearGame

CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
# A label stands this far from the point or line that it names.
LABEL_OFFSET = 0.04


def plot_cells(game: LinearGame) -> Figure:
    """Draw the triangle of outcome distributions, and where in it each action is optimal."""
    if not isinstance(game, FiniteGame) or len(game.outcome_names) != 3:
        outcomes = len(game.outcome_names) if isinstance(game, FiniteGame) else "none"
        raise checks.InputError(
            f"Cells are drawn for a FiniteGame with 3 outcomes, but this game has {outcomes}. "
            "Leave out the plot."
        )
    cells = Cells(game)
    figure, (axes,) = style.figure()
    for a, dimension in enumerate(cells.dimensions):
        is_drawn_already = cells.duplicates(a)[:a].any()
        if dimension >= 0 and not is_drawn_already:
            _draw_cell(axes, game, cells, a)
    for corner, name, side in zip(CORNERS, game.outcome_names, (-1, -1, 1), strict=True):
        x, y = corner[0], corner[1] + LABEL_OFFSET * side
        axes.text(x, y, f"outcome {name}", ha="center", va="center", parse_math=False)
    axes.set(aspect="equal", ylim=(-0.1, 0.97), title=f"Best actions: the game is {classify(game)}")
    axes.set_axis_off()
    return figure


def _draw_cell(axes: Axes, game: FiniteGame, cells: Cells, a: int) -> None:
    """Draw an action's cell as an area, a line or a point, with the names of all who share it."""
    points = _corners(game.features.numpy(force=True), a, cells) @ CORNERS
    middle = points.mean(axis=0)
    angles = np.arctan2(*(points - middle).T)
    outline = points[angles.argsort()].T
    x, y = middle
    if cells.dimensions[a] == 2:
        axes.fill(*outline, alpha=0.4, edgecolor="black")
    else:
        axes.plot(*outline, "o-", color="black")
        y += LABEL_OFFSET
    name = " = ".join(np.array(game.action_names)[cells.duplicates(a)])
    axes.text(x, y, fill(name, 14), ha="center", va="center", parse_math=False)


def _corners(rewards: np.ndarray, a: int, cells: Cells) -> np.ndarray:
    """Return the distributions at which two walls of an action's cell meet."""
    walls = unit_rows(np.vstack([np.eye(3), (rewards[a] - rewards)[~cells.duplicates(a)]]))
    points = np.cross(walls[:, None], walls).reshape(-1, 3)
    points = points[points.sum(axis=-1) > 10 * cells.tolerance]
    points = points / points.sum(axis=-1, keepdims=True)
    return points[(points @ walls.T > -10 * cells.tolerance).all(axis=-1)]
