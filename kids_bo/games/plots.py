"""The cells of a game with three outcomes."""

import numpy as np
import torch
from matplotlib.figure import Figure

from kids_bo import checks, style
from kids_bo.games.cells import Cells
from kids_bo.games.classes import classify
from kids_bo.games.constraints import Polytope
from kids_bo.games.finite import FiniteGame
from kids_bo.games.linear import LinearGame

CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])


def plot_cells(game: LinearGame) -> Figure:
    """Draw the triangle of outcome distributions, and where in it each action is optimal."""
    if not isinstance(game, FiniteGame) or len(game.outcome_names) != 3:
        outcomes = len(game.outcome_names) if isinstance(game, FiniteGame) else "none"
        raise checks.InputError(
            f"Cells are drawn for a FiniteGame with 3 outcomes, but this game has {outcomes}. "
            "Leave out the plot."
        )
    cells, (figure, (axes,)) = Cells(game), style.figure()
    # The limits of the simplex, in its first two probabilities.
    simplex = torch.tensor([[-1, 0, 0], [0, -1, 0], [1, 1, 1]]).to(game.rewards)
    for a, dimension in enumerate(cells.dimensions):
        if dimension < 0 or cells.duplicates(a)[:a].any():
            continue
        leads = (game.rewards - game.rewards[a])[~cells.duplicates(a)]
        leads = leads / leads.norm(dim=-1, keepdim=True)
        rows = torch.cat([simplex, torch.cat([leads[:, :2] - leads[:, 2:], -leads[:, 2:]], -1)])
        first_two = Polytope(rows[:, :2], rows[:, 2]).vertices.numpy(force=True)
        points = CORNERS[2] + first_two @ (CORNERS[:2] - CORNERS[2])
        middle = points.mean(axis=0)
        outline = points[np.arctan2(*(points - middle).T).argsort()].T
        name = " = ".join(np.array(game.action_names)[cells.duplicates(a)])
        if dimension == 2:
            axes.fill(*outline, alpha=0.4, edgecolor="black")
        else:
            axes.plot(*outline, "o-", color="black")
        box = {"facecolor": "white", "linewidth": 0, "alpha": 0.8 * (dimension < 2)}
        axes.text(middle[0], middle[1], name, ha="center", va="center", bbox=box, parse_math=False)
    for corner, name, side in zip(CORNERS, game.outcome_names, (-1, -1, 1), strict=True):
        x, y = corner[0], corner[1] + 0.04 * side
        axes.text(x, y, f"outcome {name}", ha="center", va="center", parse_math=False)
    axes.set(aspect="equal", ylim=(-0.1, 0.97), title=f"Best actions: the game is {classify(game)}")
    axes.set_axis_off()
    return figure
