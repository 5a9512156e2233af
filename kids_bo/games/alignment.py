"""How well the feedback is aligned with the rewards (Kirschner 2021, §6.2 and §7.1)."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import orth
from scipy.optimize import nnls

from kids_bo import checks
from kids_bo.games.cells import Cells
from kids_bo.games.linear import LinearGame, single_instance

# The reweighting stops once a pass changes no sum by more than this share.
ACCURACY = 1e-6
MAX_PASSES = 1000


def alignment_bound(game: LinearGame, actions: Sequence[int] | None = None) -> float:
    """Bound the alignment constant from above (Kirschner 2021, Lemma 6.1).

    It is the least `(Σ ‖w_c‖)²` with which the feedback maps write a difference of two actions'
    features, for the worst such pair, and infinite if they cannot.

    Args:
        game: Its noise plays no part.
        actions: The plausible maximizers; by default all. Only actions in their hull may be read.
    """
    cells = Cells(game)
    features, feedback = single_instance(game)
    if game.constraint is not None:
        free = orth(game.constraint.spread.numpy(force=True))
        features, feedback = features @ free, feedback @ free
    if actions is None:
        plausible = cells.pareto
        readers = np.ones(game.num_actions, dtype=bool)
    else:
        plausible = checks.columns("actions", actions, game.num_actions)
        readers = _in_hull(cells, plausible)
    if cells.hidden(plausible[0], readers)[plausible].any():
        return math.inf
    differences = (features[a] - features[plausible[place:]] for place, a in enumerate(plausible))
    weights = (_least_weight(feedback[readers], each, cells.tolerance) for each in differences)
    return max(weights) ** 2


def _in_hull(cells: Cells, actions: list[int]) -> np.ndarray:
    """Return which of all actions are convex combinations of the given ones."""
    # The column of ones makes the weights of a combination sum to 1.
    points = np.column_stack([cells.points[:, :-1], np.ones(len(cells.points))])
    residuals = np.array([nnls(points[actions].T, point)[1] for point in points])
    return residuals < cells.tolerance


def _least_weight(feedback: np.ndarray, targets: np.ndarray, tolerance: float) -> float:
    """Minimize `Σ ‖w_c‖` for each target by reweighted least squares, and return the largest."""
    seen = orth(feedback.reshape(-1, feedback.shape[-1]).T, rcond=tolerance)
    if not seen.size:
        return 0.0
    feedback, targets = feedback @ seen, targets @ seen
    # These are the `‖w_c‖` of each target and action.
    sizes = np.ones((len(targets), len(feedback)))
    for _ in range(MAX_PASSES):
        before = sizes.sum(axis=-1)
        # The small floor lets an action come back after its size has fallen to 0.
        roots = np.sqrt(sizes + 1e-12 * sizes.max(axis=-1, keepdims=True))
        rows = (roots[..., None, None] * feedback).reshape(len(targets), -1, targets.shape[-1])
        weights = (targets[:, None] @ np.linalg.pinv(rows, rcond=1e-13)).reshape(*sizes.shape, -1)
        sizes = roots * np.linalg.norm(weights, axis=-1)
        if np.allclose(before, sizes.sum(axis=-1), rtol=ACCURACY, atol=0):
            break
    return float(sizes.sum(axis=-1).max())
