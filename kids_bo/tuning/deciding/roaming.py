"""Looks past the step limit: finds goals in the whole box, and takes a step toward the best."""

from functools import partial

import torch
from torch import Generator, Tensor

from kids_bo.acquisitions.search.aiming import aimed
from kids_bo.acquisitions.search.evolution import evolved
from kids_bo.acquisitions.search.local import anywhere, scattered
from kids_bo.tuning.deciding.goals import Action, GoalScoring, Outset, P
from kids_bo.tuning.deciding.route import is_passable, route
from kids_bo.tuning.deciding.situation import Situation, seeded
from kids_bo.tuning.model.derived import Derived

LOCAL, NEAR, FAR, SCATTERED, IN_REACH = 10, P.get("N",8), P.get("FA",10), 60, 30
RADII, FAR_RADIUS = (-2.3, -0.2), 0.4
GENERATIONS = P.get("G",0)
# The fittest goals are all scored, and one in so many of the others.
KEPT, THINNING = 60, 1


def toward_a_goal(situation: Situation, objective: Derived, reach: Tensor) -> Action | None:
    """Return the next action within a `2 x d` box, or `None` if nothing there is allowed."""
    generator, space = situation.generator(), situation.task.space
    # A goal that no allowed path leads to gives way to one within reach.
    for box in space.box(), reach:
        if (action := _goal(situation, objective, box, reach, generator)) is None:
            continue
        if (step := _first_step(situation, action.points, reach)) is not None:
            return Action(step, action.instrument if step.equal(action.points) else None)
    return None


def _goal(
    situation: Situation, objective: Derived, box: Tensor, reach: Tensor, generator: Generator
) -> Action | None:
    allowed = partial(situation.admitted, box)

    def fitness(X: Tensor) -> Tensor:
        return outset.discounted(X, objective.means(X))

    here = situation.here
    outset = Outset(here, objective.formula(objective.operands(torch.cat([situation.best, here])[:1])), situation.task.space.distances)
    if len(seeds := allowed(_seeds(situation, objective, box, reach, generator))) < 2:
        return None
    goals = evolved(seeds, fitness, allowed, GENERATIONS, generator) if GENERATIONS else seeds
    return GoalScoring(objective, outset, goals).pick(generator)


def _seeds(
    situation: Situation, objective: Derived, box: Tensor, reach: Tensor, generator: Generator
) -> Tensor:
    known = torch.cat([situation.best, situation.here]).clamp(*box)
    near = scattered(known, 1.0, objective.metric().pinverse(), generator).clamp(*box)
    last_move = situation.here - torch.from_numpy(situation.evidence.X[-2:][:1])
    ahead = (situation.here + box.new_tensor([[2],[4],[7],[11]]) * last_move).clamp(*box)
    far = anywhere(box, FAR, seeded(situation.task.seed, len(situation.evidence.X) // 20))
    starts = torch.cat([known.repeat(LOCAL, 1)[:LOCAL], near[:NEAR-4], ahead, far])
    radii = torch.cat([torch.logspace(*RADII, LOCAL, dtype=box.dtype), box.new_full((NEAR + FAR,), FAR_RADIUS)])
    paths = aimed(starts, radii, box, objective.operands, objective.formula)
    return torch.cat([known, paths[1::2].flatten(end_dim=1), near[:SCATTERED], anywhere(reach, IN_REACH, generator)])


def _first_step(situation: Situation, goal: Tensor, reach: Tensor) -> Tensor | None:
    """Move each knob as far as it may. If that way is not clear, take a route that is."""
    beliefs, task, here = situation.beliefs, situation.task, situation.here
    if (step := goal.clamp(*reach)).equal(goal):
        return goal
    stops = torch.cat([step, task.space.hurried(step, goal)[:-1]])
    if (beliefs.margin(stops, task.caution) >= 0).all():
        return step
    if (stops := route(beliefs, here, goal, task.caution)) is None:
        return None
    step = task.exact.projected(stops[:1], reach)
    return step if is_passable(beliefs, step, task.caution) else None
