"""Chooses the next point, or pair of points, by IDS, UCB or EI."""

from functools import partial

import torch
from torch import Generator, Tensor

from kids_bo import checks
from kids_bo.acquisitions.search.local import CANDIDATES, Candidates, LocalSearch, anywhere
from kids_bo.ids.sampling import draw
from kids_bo.models import Value
from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.tuning.deciding import opening
from kids_bo.tuning.deciding.goals import Action
from kids_bo.tuning.deciding.roaming import toward_a_goal
from kids_bo.tuning.deciding.route import route
from kids_bo.tuning.deciding.scoring import Scoring
from kids_bo.tuning.deciding.situation import Situation, seeded
from kids_bo.tuning.deciding.summit import toward_the_top
from kids_bo.tuning.model.derived import Derived
from kids_bo.tuning.model.evidence import Evidence
from kids_bo.tuning.model.objective import Direct
from kids_bo.tuning.task.task import Task

# Of the first round of candidates and of each further one, in the kernel's metric.
FIRST_RADIUS, RADII = 1.0, (0.4, 0.3)
# Idle knobs are free in one reading of so many, lest a mistake about them last.
RETEST = 4
# So many points are tried for a first one that keeps the exact limits.
TRIES = 2000


def first_point(task: Task) -> Tensor:
    """Return a `1 x d` point to begin with, which is more likely in the middle than at an edge."""
    box, generator = task.space.box(), seeded(task.seed, 0)
    middle = anywhere(box, 2, generator).mean(dim=0, keepdim=True)
    X = task.exact.projected(torch.cat([middle, anywhere(box, TRIES, generator)]), box)
    if not (allowed := task.exact.allow(X)).any():
        context = f" at {task.space.now}" if task.space.now else ""
        raise checks.InputError(
            f"No setting was found that keeps the limits of {checks.listed(task.exact.limits)} "
            f"within the bounds{context}. Widen either, or pass a start that keeps them."
        )
    return X[allowed][:1]


def require_an_allowed_point(task: Task) -> None:
    """Raise if no point is found that keeps the exact limits."""
    first_point(task)


def elsewhere(evidence: Evidence, box: Tensor, visited: Tensor) -> Tensor:
    """Return a `1 x d` point of a `2 x d` box that is far from some, for want of a model."""
    task = evidence.task
    box = task.space.near(visited[:1], opening.radius(evidence), box)
    generator = seeded(task.seed, len(visited))
    spread = anywhere(box, CANDIDATES, generator)
    if not evidence.failed.any():
        # Nothing speaks against the middle yet, and the corners are the farthest from all else.
        spread = spread.lerp(anywhere(box, CANDIDATES, generator), 0.5)
    spread = task.exact.projected(spread, box)
    distances = torch.cdist(spread, visited).amin(dim=-1) * task.exact.allow(spread)
    return spread[distances.argmax(), None]


def choose(situation: Situation, box: Tensor) -> Action:
    """Return the next action within a `2 x d` box."""
    model, space = situation.model, situation.task.space
    centre = situation.best if len(situation.best) else situation.here
    if situation.task.roams:
        reach = space.near(situation.here, opening.stride(situation), box)
        region = space.box()
    else:
        reach = space.near(centre, opening.radius(situation.evidence), box)
        region = _enclosing(reach, centre.clamp(*space.box()))
    if isinstance(model, Derived):
        return _toward_a_goal(situation, model, region, reach)
    assert isinstance(model, Direct)
    reach = _tidied(situation, reach)
    top = toward_the_top(situation, reach)
    return Action(_within_reach(situation, model.belief, reach, centre) if top is None else top)


def _enclosing(box: Tensor, point: Tensor) -> Tensor:
    return torch.stack(torch.cat([box, point]).aminmax(dim=0))


def _toward_a_goal(situation: Situation, model: Derived, region: Tensor, reach: Tensor) -> Action:
    """Step toward a goal in the region. Retreat if there is none, and spread out if it stalls."""
    action = toward_a_goal(situation, model, region, reach)
    seeds = anywhere(reach, CANDIDATES, situation.generator())
    if action is None:
        return Action(_retreat(situation, reach, torch.cat([situation.here, seeds])))
    if situation.task.roams and opening.is_stalled(situation, action.points):
        probes = torch.cat([action.points, situation.admitted(reach, seeds)])
        distances = torch.cdist(probes, torch.from_numpy(situation.evidence.X)).amin(dim=-1)
        return Action(probes[distances.argmax(), None])
    return action


def _within_reach(situation: Situation, model: DriftBelief, box: Tensor, centre: Tensor) -> Tensor:
    """Return the next `1 x d` point or, for a pair, the next two."""
    task, best = situation.task, situation.best
    admitted, axes = partial(situation.admitted, box), situation.model.metric().pinverse()
    search = LocalSearch(model, Value, box, admitted, axes, situation.generator())
    seeds = _seeds(search, centre, situation.here)
    seeds = torch.cat([seeds, task.space.neighbours(seeds[:1])])
    found = search.allowed(seeds)
    if len(found.X) < 2:
        return _retreat(situation, box, seeds)
    found = search.refined(found, lambda found: Scoring(task, model, found).promising(), RADII)
    scoring = Scoring(task, model, found)
    # If nothing within reach can match the best setting, the machine has strayed from it.
    if len(best) and scoring.bounds().max() < model.means(best):
        return _retreat(situation, box, seeds)
    if task.drift == "paired":
        return _pair(task, model, found, search.generator)
    return scoring.pick(search.generator)


def _seeds(search: LocalSearch, centre: Tensor, here: Tensor) -> Tensor:
    """Return the first candidates: two `1 x d` points, some from anywhere, and some nearby."""
    centre, here = centre.clamp(*search.box), here.clamp(*search.box)
    spread = anywhere(search.box, CANDIDATES, search.generator)
    return torch.cat([centre, here, spread, search.near(centre, FIRST_RADIUS)])


def _pair(task: Task, model: DriftBelief, found: Candidates, generator: Generator) -> Tensor:
    """Return the greedy point and a challenger within a step of it, in random order."""
    greedy = found.X[found.greedy, None]
    lower, upper = task.space.box(task.space.reach(task.space.setting(greedy[0])))
    in_reach = ((lower <= found.X) & (upper >= found.X)).all(dim=-1)
    found = found.select(in_reach | (greedy == found.X).all(dim=-1))
    pair = torch.cat([greedy, Scoring(task, model, found).pick(generator)])
    return pair.flip(0) if draw(torch.ones(2), generator) else pair


def _tidied(situation: Situation, box: Tensor) -> Tensor:
    """Hold idle knobs as near the reference as a box allows, but test them now and then."""
    idle, reference = situation.beliefs.idle, situation.reference
    if len(situation.evidence.X) % RETEST == 0 or not idle.any() or not len(situation.best):
        return box
    # What does nothing to the objective may be what keeps a limit.
    tidy_best = reference.where(idle, situation.best)
    if situation.beliefs.margin(tidy_best, situation.task.caution / 2) < 0:
        return box
    return reference.clamp(*box).where(idle, box)


def _retreat(situation: Situation, box: Tensor, seeds: Tensor) -> Tensor:
    """Head for the best setting, or else for the safest of `k x d` points."""
    beliefs, here, best = situation.beliefs, situation.here, situation.best
    if len(best) and not situation.is_at(best):
        stops = route(beliefs, here, best, situation.task.caution)
        return (situation.task.space.line(here, best) if stops is None else stops)[:1]
    exact = situation.task.exact
    seeds = exact.projected(seeds, box)
    if not exact.allow(seeds).any():
        return seeds[exact.excess(seeds).argmin(), None]
    return seeds[beliefs.margin(seeds, 0).argmax(), None]
