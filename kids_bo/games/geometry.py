"""Which actions can be optimal, and which differences can be read (Kirschner 2021, §6.4)."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog

from kids_bo import checks
from kids_bo.games.linear import LinearGame, single_instance

# On features of size 1.
TOLERANCE = 1e-9


class Polytope:
    """The convex hull of a game's features, in units that make each coordinate of size 1."""

    def __init__(self, game: LinearGame) -> None:
        features, feedback = single_instance(game)
        features = features - features[0]
        scale = np.abs(features).max(axis=0)
        scale = np.where(scale > 0, scale, np.abs(feedback).max(axis=(0, 1)))
        scale = np.where(scale > 0, scale, 1)
        self.points, self._feedback = features / scale, feedback / scale

    def vertices(self) -> list[int]:
        """Return the Pareto optimal actions."""
        return [a for a in range(len(self.points)) if self.is_face(a, a)]

    def between(self, a: int, b: int) -> np.ndarray:
        """Return which actions lie on the segment from `a` to `b`."""
        offsets, edge = self.points - self.points[a], self.points[b] - self.points[a]
        shares = (offsets @ edge / max(edge @ edge, TOLERANCE**2)).clip(0, 1)
        return np.abs(offsets - shares[:, None] * edge).max(axis=-1) <= TOLERANCE

    def is_face(self, a: int, b: int) -> bool:
        """Return whether only actions on the segment can be mixed into its midpoint."""
        middle = (self.points[a] + self.points[b]) / 2
        return self._mixture(middle, slice(None), ~self.between(a, b)) < 1e-6

    def contains(self, actions: Sequence[int], a: int) -> bool:
        """Return whether `a` lies in the hull of some actions."""
        return self._mixture(self.points[a], actions, np.ones(len(actions))) > 0

    def blind_spots(self, actions: np.ndarray | slice) -> np.ndarray:
        """Return a `d x j` basis of the directions that some actions do not read."""
        return unread_directions(self._feedback[actions])

    def observable(self, a: int, b: int, blind_spots: np.ndarray) -> bool:
        return not np.any(np.abs((self.points[a] - self.points[b]) @ blind_spots) > TOLERANCE)

    def _mixture(
        self, target: np.ndarray, actions: Sequence[int] | slice, worth: np.ndarray
    ) -> float:
        """Return the most worth in a mixture of actions that equals `target`, or -1 without one."""
        offsets = (self.points[actions] - target).T
        equalities = np.vstack([offsets, np.ones(offsets.shape[1])])
        tight = {"primal_feasibility_tolerance": 1e-10}
        result = linprog(-1.0 * worth, A_eq=equalities, b_eq=[*0 * target, 1], options=tight)
        return -result.fun if result.success else -1.0


def unread_directions(feedback: np.ndarray) -> np.ndarray:
    """Return a `d x j` basis of the null space of `... x d` rows, however their sizes differ."""
    rows = feedback.reshape(-1, feedback.shape[-1])
    rows = rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(1e-300)
    return null_space(np.linalg.qr(np.vstack([rows, np.zeros(rows.shape[1])])).R, rcond=TOLERANCE)


def classify(game: LinearGame) -> str:
    """Return how the worst-case regret of the best policy grows with the horizon `n`.

    Returns:
        `"trivial"` (not at all), `"easy"` (like `n ** (1/2)`), `"hard"` (like `n ** (2/3)`) or
        `"hopeless"` (like `n`), by Theorem 6.3 of Kirschner (2021).
    """
    hull = Polytope(game)
    if hull.between(0, 0).all():
        return "trivial"
    blind_spots = hull.blind_spots(slice(None))
    if not all(hull.observable(0, b, blind_spots) for b in range(game.num_actions)):
        return "hopeless"
    if game.is_bandit:
        return "easy"
    for a, b in itertools.combinations(hull.vertices(), 2):
        # The linear programme is the dearer test, so it comes last.
        if not hull.observable(a, b, hull.blind_spots(hull.between(a, b))) and hull.is_face(a, b):
            return "hard"
    return "easy"


def neighbourhood_graph(game: LinearGame) -> dict[int, dict[int, list[int]]]:
    """Map each Pareto optimal action to its neighbours, and each of those to their neighbourhood.

    Two actions are neighbours if they span an edge of the features' hull. Their neighbourhood holds
    all actions that are optimal whenever both are.
    """
    hull = Polytope(game)
    graph: dict[int, dict[int, list[int]]] = {a: {} for a in hull.vertices()}
    for a, b in itertools.combinations(graph, 2):
        if not hull.between(a, a)[b] and hull.is_face(a, b):
            graph[a][b] = graph[b][a] = np.flatnonzero(hull.between(a, b)).tolist()
    return graph


def alignment_bound(game: LinearGame, actions: Sequence[int] | None = None) -> float:
    """Bound the alignment constant from above (Kirschner 2021, Lemma 6.1).

    It is the least `(Σ ‖w_c‖)²` with which the feedback maps write a difference of two actions'
    features, for the worst such pair, and infinite if they cannot.

    Args:
        game: Its noise plays no part.
        actions: The plausible maximizers; by default all. Only actions in their hull may be read.
    """
    hull, (features, feedback), k = Polytope(game), single_instance(game), game.num_actions
    readers, plausible = np.ones(k, dtype=bool), list(range(k))
    if actions is not None:
        plausible = checks.columns("actions", actions, k)
        readers = np.array([hull.contains(plausible, a) for a in range(k)])
    blind_spots = hull.blind_spots(readers)
    if not all(hull.observable(plausible[0], b, blind_spots) for b in plausible):
        return math.inf
    corners = [a for a in plausible if actions is not None or hull.is_face(a, a)]
    differences = (features[a] - features[corners[place:]] for place, a in enumerate(corners))
    return max(_least_weight(feedback[readers], targets) for targets in differences) ** 2


def _least_weight(feedback: np.ndarray, targets: np.ndarray) -> float:
    """Minimize `Σ ‖w_c‖` for each target by reweighted least squares, and return the largest."""
    sizes = np.ones((len(targets), len(feedback)))
    for _ in range(1000):
        roots = np.sqrt(sizes + 1e-12 * sizes.max(axis=-1, keepdims=True))
        rows = (roots[..., None, None] * feedback).reshape(len(targets), -1, targets.shape[-1])
        weights = (targets[:, None] @ np.linalg.pinv(rows, rcond=1e-13)).reshape(*sizes.shape, -1)
        before, sizes = sizes.sum(axis=-1), roots * np.linalg.norm(weights, axis=-1)
        if np.allclose(before, sizes.sum(axis=-1), rtol=1e-6, atol=0):
            break
    return float(sizes.sum(axis=-1).max())
