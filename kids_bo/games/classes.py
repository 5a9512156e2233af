"""The four classes of games (Kirschner 2021, Theorems 6.3 and 7.3), and why a game is in one."""

import itertools
import textwrap
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from kids_bo.games.cells import Cells
from kids_bo.games.cones import unread_directions
from kids_bo.games.linear import LinearGame, single_instance

MEANINGS = {
    "trivial": "one action is always optimal, so no regret is needed",
    "easy": "the worst-case regret of the best policy grows like n^(1/2)",
    "hard": "the worst-case regret of the best policy grows like n^(2/3)",
    "hopeless": "every policy's worst-case regret grows like n",
}
OBSTACLES = {
    "hard": "only by playing actions that are worse where these two tie",
    "hopeless": "by no action's feedback",
}
# The features of a factored kernel always hide a trace of each difference. So a warning comes only
# if the hidden part is above this share of the largest difference.
HIDDEN_SHARE = 0.05


@dataclass(frozen=True)
class Classification:
    """What `explain` returns. Printing it gives a report.

    Attributes:
        kind: The result of `classify`.
        cells: For each action, the dimension of the set of parameters under which it is optimal.
        pareto: The actions whose cell has the full dimension.
        degenerate: Those that are optimal only on the border of other cells.
        dominated: Those that are never optimal, or without a constraint, only when all actions are.
        duplicates: Groups of actions with the same rewards.
        neighbours: For each pair of Pareto optimal actions that share a wall, all actions that
            are optimal on it.
        obstacle: A pair whose difference cannot be read: by any action if the game is hopeless,
            and by their neighbourhood if it is hard.
        names: The actions' names in the report.
    """

    kind: str
    cells: list[int]
    pareto: list[int]
    degenerate: list[int]
    dominated: list[int]
    duplicates: list[list[int]]
    neighbours: dict[tuple[int, int], list[int]]
    obstacle: tuple[int, int] | None
    names: Sequence[str]

    def __str__(self) -> str:
        def spelt(actions: Iterable[int], joint: str = ", ") -> str:
            return joint.join(self.names[a] for a in actions)

        lines = [f"The game is {self.kind}: {MEANINGS[self.kind]}."]
        if self.obstacle is not None:
            pair = spelt(self.obstacle, " and ")
            lines.append(f"Actions {pair} can be told apart {OBSTACLES[self.kind]}.")
        neighbours = []
        for wall, neighbourhood in self.neighbours.items():
            others = [a for a in neighbourhood if a not in wall]
            neighbours.append(spelt(wall, " | ") + (f" (with {spelt(others)})" if others else ""))
        facts = {
            "Cell dimensions": ", ".join(map(str, self.cells)),
            "Pareto optimal": spelt(self.pareto),
            "Degenerate": spelt(self.degenerate),
            "Dominated": spelt(self.dominated),
            "Duplicates": "; ".join(spelt(group, " = ") for group in self.duplicates),
            "Neighbours": "; ".join(neighbours),
        }
        lines += [f"{title}: {fact or 'none'}" for title, fact in facts.items()]
        return "\n".join(textwrap.fill(line, 100, subsequent_indent="  ") for line in lines)


def classify(game: LinearGame) -> str:
    """Return how the worst-case regret of the best policy grows with the horizon `n`.

    Returns:
        `"trivial"` (not at all), `"easy"` (like `n ** (1/2)`), `"hard"` (like `n ** (2/3)`) or
        `"hopeless"` (like `n`).
    """
    cells = Cells(game)
    if game.constraint is None and game.is_bandit:
        return "trivial" if cells.duplicates(0).all() else "easy"
    # Without a constraint, the Pareto optimal actions' differences span those of all.
    if game.constraint is None and cells.hidden(0).any():
        return "hopeless"
    return _verdict(cells)[0]


def explain(game: LinearGame) -> Classification:
    """Return a game's class, with its cells, its neighbours and the pair that is in the way."""
    cells, actions = Cells(game), range(game.num_actions)
    kind, obstacle = _verdict(cells)
    dominated = _dominated_dimension(game, cells)
    groups = {tuple(np.flatnonzero(cells.duplicates(a)).tolist()) for a in actions}
    return Classification(
        kind=kind,
        cells=cells.dimensions,
        pareto=cells.pareto,
        degenerate=[a for a in actions if dominated < cells.dimensions[a] < cells.dimension],
        dominated=[a for a in actions if cells.dimensions[a] <= dominated],
        duplicates=sorted(list(group) for group in groups if len(group) > 1),
        neighbours=_neighbours(cells),
        obstacle=obstacle,
        names=game.action_names,
    )


def neighbourhood_graph(game: LinearGame) -> dict[int, dict[int, list[int]]]:
    """Map each Pareto optimal action to its neighbours, and each of those to their neighbourhood.

    That holds all actions that are optimal whenever both are.
    """
    cells = Cells(game)
    graph: dict[int, dict[int, list[int]]] = {a: {} for a in cells.pareto}
    for (a, b), between in _neighbours(cells).items():
        graph[a][b] = graph[b][a] = between
    return graph


def warn_if_hopeless(game: LinearGame) -> None:
    """Warn about a game that all runs share, if that takes little time to find out."""
    if game.is_bandit or game.runs or game.contexts > 1 or game.drift_var is not None:
        return
    if game.constraint is None:
        pair = _clearly_hidden_pair(game)
    else:
        cells = Cells(game)
        pair = _hopeless_pair(cells) if cells.affordable else None
    if pair is not None:
        first, second = (game.action_names[a] for a in pair)
        warnings.warn(
            f"The game is hopeless: no feedback tells actions {first} and {second} apart, so "
            "regret may grow linearly. Add an action that does.",
            stacklevel=4,
        )


def _dominated_dimension(game: LinearGame, cells: Cells) -> int:
    """Return the largest dimension that the cell of a dominated action can have."""
    if game.constraint is not None:
        return -1
    # Every cell holds the parameters under which all actions tie.
    all_tied = unread_directions(cells.points[:, :-1], cells.tolerance).shape[1]
    return min(all_tied, cells.dimension - 1)


def _clearly_hidden_pair(game: LinearGame) -> tuple[int, int] | None:
    """Return two actions of whose difference a fair part is shown by no feedback, if any."""
    features, feedback = single_instance(game)
    leads = features - features[0]
    hidden = np.linalg.norm(leads @ unread_directions(feedback), axis=-1)
    return (0, int(hidden.argmax())) if hidden.max() > HIDDEN_SHARE * np.abs(leads).max() else None


def _hopeless_pair(cells: Cells) -> tuple[int, int] | None:
    """Return two Pareto optimal actions whose difference no feedback shows, if there are any."""
    if not cells.hidden(0).any():
        return None
    first = cells.pareto[0]
    hidden = cells.hidden(first)
    return next(((first, b) for b in cells.pareto if hidden[b]), None)


def _verdict(cells: Cells) -> tuple[str, tuple[int, int] | None]:
    """Return the class, and the pair of actions that keeps the game from being easy."""
    if cells.duplicates(cells.pareto[0])[cells.pareto].all():
        return "trivial", None
    if pair := _hopeless_pair(cells):
        return "hopeless", pair
    for a, b in itertools.combinations(cells.pareto, 2):
        # Most pairs read their own difference, which spares us a linear programme.
        if cells.hidden(a, np.array([a, b]))[b]:
            wall = cells.face([a, b])
            if wall.dimension == cells.dimension - 1 and cells.hidden(a, wall.optimal)[b]:
                return "hard", (a, b)
    return "easy", None


def _neighbours(cells: Cells) -> dict[tuple[int, int], list[int]]:
    walls = {pair: cells.face(pair) for pair in itertools.combinations(cells.pareto, 2)}
    return {
        pair: np.flatnonzero(wall.optimal).tolist()
        for pair, wall in walls.items()
        if wall.dimension == cells.dimension - 1
    }
