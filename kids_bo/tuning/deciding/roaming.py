"""Looks past the step limit: finds goals in the whole box, and takes a step toward the best."""

import torch
from torch import Generator, Tensor

from kids_bo.acquisitions.search.aiming import aimed
from kids_bo.acquisitions.search.local import anywhere, scattered
from kids_bo.tuning.deciding.goals import Action, GoalScoring, Outset
from kids_bo.tuning.deciding.route import is_passable, route
from kids_bo.tuning.deciding.situation import Situation, seeded
from kids_bo.tuning.model.derived import Derived
from kids_bo.tuning.task.grids import ROUNDING

# The search starts so many times from the best setting and the present one. The optimum may be
# sharp, so the lengths of their first moves lie between these powers of ten.
LOCAL, LOCAL_RADII = 10, (-2.3, -0.2)
# It also starts from so many points near those two, and so many from anywhere,
NEAR, FAR = 4, 10
# and from these multiples of the last move ahead, which keeps a goal in sight during the walk.
AHEAD = (2, 4, 7, 11)
# The length of all those starts' first moves.
RADIUS = 0.4
# Points that were not aimed at also compete, for what they teach: near the best, and within reach.
SCATTERED, IN_REACH = 60, 30


def toward_a_goal(
    situation: Situation, objective: Derived, region: Tensor, reach: Tensor
) -> Action | None:
    """Return a step within reach toward a goal in a region, or `None`. Both boxes are `2 x d`."""
    generator = situation.generator()
    # A goal that no allowed path leads to gives way to one within reach.
    for box in region, reach:
        if (action := _goal(situation, objective, box, reach, generator)) is None:
            continue
        if (step := _first_step(situation, action.points, reach)) is not None:
            return Action(step, action.instrument if step.equal(action.points) else None)
    return None


def _goal(
    situation: Situation, objective: Derived, box: Tensor, reach: Tensor, generator: Generator
) -> Action | None:
    known = torch.cat([situation.best, situation.here])
    near = scattered(known.clamp(*box), 1.0, objective.metric().pinverse(), generator)
    aims = _aims(situation, objective, box, known, near)
    spread = anywhere(reach, IN_REACH, generator)
    clicked = situation.task.space.neighbours(known[:1])
    goals = torch.cat([known, aims, near[:SCATTERED], spread, clicked])
    if len(goals := situation.admitted(box, goals)) < 2:
        return None
    best_so_far = objective.formula(objective.operands(known[:1]))
    outset = Outset(situation.here, best_so_far, situation.task.space.distances)
    return GoalScoring(objective, outset, goals).pick(generator)


def _aims(
    situation: Situation, objective: Derived, box: Tensor, known: Tensor, near: Tensor
) -> Tensor:
    """Return `k x d` points on the way to where the readings' means make the formula best."""
    here, visited = situation.here, torch.from_numpy(situation.evidence.X)
    last_move = here - visited[-2:][:1]
    ahead = here + box.new_tensor(AHEAD)[:, None] * last_move
    far = anywhere(box, FAR, seeded(situation.task.seed, _last_rest(situation)))
    starts = torch.cat([known.repeat(LOCAL, 1)[:LOCAL], near[:NEAR], ahead, far]).clamp(*box)
    radii = box.new_full(starts.shape[:1], RADIUS)
    radii[:LOCAL] = torch.logspace(*LOCAL_RADII, LOCAL, dtype=box.dtype)
    space, quantities = situation.task.space, objective.operands
    paths = aimed(starts, radii, box, quantities, objective.formula)
    if space.clicks:
        # The other knobs make up for what the grid takes away.
        ends, is_held = space.snapped(paths[-1]), space.marked(lambda axis: axis.clicks)
        boxes = ends.where(is_held, box.unsqueeze(-2))
        paths = torch.cat([paths, aimed(ends, radii, boxes, quantities, objective.formula)])
    # Every second point of a path is enough, and halves the cost of scoring them.
    return paths[1::2].flatten(end_dim=1)


def _last_rest(situation: Situation) -> int:
    """Return the reading at which the present walk began. Its starts are kept until it ends."""
    visited = torch.from_numpy(situation.evidence.X)
    is_short = situation.task.space.distances(visited.roll(1, 0), visited) < 1 - ROUNDING
    return max(is_short.nonzero().flatten().tolist(), default=0)


def _first_step(situation: Situation, goal: Tensor, reach: Tensor) -> Tensor | None:
    """Move each knob as far as it may. If that way is not clear, take a route that is."""
    beliefs, task, here = situation.beliefs, situation.task, situation.here
    if (step := goal.clamp(*reach)).equal(goal):
        return goal
    stops = torch.cat([step, task.space.hurried(step, goal)[:-1]])
    if (beliefs.margin(stops, task.caution) >= 0).all():
        return step
    if (detour := route(beliefs, here, goal, task.caution)) is None:
        return None
    step = task.exact.projected(detour[:1], reach)
    return step if is_passable(beliefs, step, task.caution) else None
