"""Ways from one setting to another that keep the step limits, and go around trouble."""

import numpy as np
import torch
from scipy.sparse.csgraph import breadth_first_order, dijkstra
from torch import Tensor

from kids_bo.acquisitions.search.local import anywhere
from kids_bo.tuning.deciding import vouching
from kids_bo.tuning.deciding.situation import seeded
from kids_bo.tuning.model.beliefs import Beliefs
from kids_bo.tuning.model.places import same
from kids_bo.tuning.task.grids import ROUNDING

# A detour may stop at so many settings that were read, and at about as many that were not.
PLACES = 1000
# Long legs may have more stops than foreseen. All pairs of so many still fit in memory.
MOST_PLACES = 4 * PLACES


def route(beliefs: Beliefs, here: Tensor, goal: Tensor, deviations: float) -> Tensor | None:
    """Return the `k x d` stops that lead to a `1 x d` goal, itself included, or `None`.

    Args:
        deviations: By how many standard deviations each stop on the way keeps the limits.
    """
    space = beliefs.evidence.task.space
    if not is_passable(beliefs, goal, 0):
        return None
    direct = space.line(here, goal)
    if is_passable(beliefs, direct[:-1], deviations).all():
        return direct
    places = _places(beliefs, here, goal, len(direct))
    places = torch.cat([here, goal, places[is_passable(beliefs, places, deviations)]])
    _, previous = breadth_first_order(space.adjacent(places).numpy(), 0)
    return _traced(places, previous)


def least_troubled(beliefs: Beliefs, here: Tensor, goal: Tensor) -> Tensor | None:
    """Return the way with the fewest stops that `route` would shun. It keeps the exact limits."""
    task = beliefs.evidence.task
    direct = task.space.line(here, goal)
    places = torch.cat([direct[:-1], _places(beliefs, here, goal, len(direct))])
    places = torch.cat([here, goal, places[task.exact.allow(places, within=ROUNDING)]])
    # One stop in trouble outweighs any detour.
    costs = 1 + len(places) * ~is_passable(beliefs, places, 0)
    moves = (task.space.adjacent(places) * costs).numpy()
    return _traced(places, dijkstra(moves, indices=0, return_predecessors=True)[1])


def _traced(places: Tensor, previous: np.ndarray) -> Tensor | None:
    """Return the stops from the first place to the second, given each one's predecessor."""
    if previous[1] < 0:
        return None
    stops = [1]
    while previous[stops[-1]] > 0:
        stops.append(previous[stops[-1]])
    return places[stops[::-1]]


def is_passable(beliefs: Beliefs, X: Tensor, deviations: float) -> Tensor:
    """Return whether a route may stop at `k` points. Where one was read, its readings decide."""
    is_allowed = beliefs.evidence.task.exact.allow(X, within=ROUNDING)
    if not len(X) or not (beliefs.limits or beliefs.troubled.any()):
        return is_allowed
    is_careful = deviations > 0
    result = beliefs.slack(X) >= deviations
    if beliefs.failures:
        nearness = vouching.nearness_of_trouble(beliefs, X)
        if is_careful:
            result &= nearness <= vouching.WELL_CLEAR
        else:
            # Nearer to a bad shot than to a good one, the model says whether that was chance.
            result &= (nearness <= 1) | (beliefs.failures.slack(X) >= 0)
    telling = beliefs.evidence.X[beliefs.good | beliefs.bad]
    was_read = torch.from_numpy(same(X.numpy(), telling).any(axis=1))
    if was_read.any():
        least = vouching.Standing.LIKELY if is_careful else vouching.Standing.DOUBTFUL
        result[was_read] = torch.from_numpy(vouching.standings(beliefs, X[was_read]) >= least)
    return result & is_allowed


def _places(beliefs: Beliefs, here: Tensor, goal: Tensor, length: int) -> Tensor:
    """Return the settings of good readings, and the stops of detours by way of some turning points.

    Args:
        length: The number of stops on the direct way.
    """
    task, shots = beliefs.evidence.task, beliefs.evidence.X
    box = task.space.box()
    read = torch.from_numpy(np.unique(shots[beliefs.good][-PLACES:], axis=0)).clamp(*box)
    margin = (goal - here).abs().max()
    around = torch.cat([here.minimum(goal) - margin, here.maximum(goal) + margin]).clamp(*box)
    count = PLACES // (2 * length)
    random_turns = anywhere(around, count, seeded(task.seed, len(shots)))
    read_turns = read[:: 1 + len(read) // max(count, 1)][:count]
    turns = torch.cat([random_turns, read_turns])
    legs = [task.space.line(end, turn[None]) for turn in turns for end in (here, goal)]
    return task.exact.projected(torch.cat([read, *legs])[:MOST_PLACES], box)
