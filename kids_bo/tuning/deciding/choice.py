"""Chooses the next point, or pair of points, by IDS, UCB or EI."""

import torch
from torch import Generator, Tensor

from kids_bo.acquisitions.search.local import CANDIDATES, Candidates, LocalSearch, anywhere
from kids_bo.ids.sampling import draw
from kids_bo.models import Value
from kids_bo.tuning.deciding import opening
from kids_bo.tuning.deciding.route import line, route
from kids_bo.tuning.deciding.scoring import Scoring
from kids_bo.tuning.deciding.situation import Situation, seeded
from kids_bo.tuning.model.evidence import Evidence
from kids_bo.tuning.task.task import Task

# Of the first round of candidates and of each further one, in the kernel's metric.
FIRST_RADIUS, RADII = 1.0, (0.4, 0.3)
# Idle knobs are free in one reading of so many, lest a mistake about them last.
RETEST = 4


def first_point(task: Task) -> Tensor:
    """Return a `1 x d` point to begin with, which is more likely in the middle than at an edge."""
    return anywhere(task.space.box(), 2, seeded(task.seed, 0)).mean(dim=0, keepdim=True)


def elsewhere(evidence: Evidence, box: Tensor) -> Tensor:
    """Return a `1 x d` point of a `2 x d` box that is far from all readings, since all failed."""
    visited = torch.from_numpy(evidence.X)
    box = _near(box, visited[:1], opening.radius(evidence))
    spread = anywhere(box, CANDIDATES, seeded(evidence.task.seed, len(visited)))
    return spread[torch.cdist(spread, visited).amin(dim=-1).argmax(), None]


def choose(situation: Situation, box: Tensor) -> Tensor:
    """Return the next `1 x d` point within a `2 x d` box or, for a pair, the next two."""
    task, model, best = situation.task, situation.model, situation.best
    centre = best if len(best) else situation.here
    box = _tidied(situation, _near(box, centre, opening.radius(situation.evidence)))
    search = _search(situation, box)
    seeds = _seeds(search, centre, situation.here)
    found = search.allowed(seeds)
    if len(found.X) < 2:
        return _retreat(situation, seeds)
    found = search.refined(found, lambda found: Scoring(task, model, found).promising(), RADII)
    scoring = Scoring(task, model, found)
    # If nothing within reach can match the best setting, the machine has strayed from it.
    if len(best) and scoring.bounds().max() < model.means(best):
        return _retreat(situation, seeds)
    if task.drift == "paired":
        return _pair(situation, found, search.generator)
    return scoring.pick(search.generator)


def _search(situation: Situation, box: Tensor) -> LocalSearch:
    def keeps_limits(X: Tensor) -> Tensor:
        return situation.beliefs.margin(X, situation.task.caution) >= 0

    axes = situation.model.fit.settings.values.metric.pinverse()
    return LocalSearch(situation.model, Value, box, keeps_limits, axes, situation.generator())


def _seeds(search: LocalSearch, centre: Tensor, here: Tensor) -> Tensor:
    """Return the first candidates: two `1 x d` points, some from anywhere, and some nearby."""
    centre, here = centre.clamp(*search.box), here.clamp(*search.box)
    spread = anywhere(search.box, CANDIDATES, search.generator)
    return torch.cat([centre, here, spread, search.near(centre, FIRST_RADIUS)])


def _pair(situation: Situation, found: Candidates, generator: Generator) -> Tensor:
    """Return the greedy point and a challenger within a step of it, in random order."""
    task, greedy = situation.task, found.X[found.greedy, None]
    lower, upper = task.space.box(task.space.setting(greedy[0]))
    in_reach = ((lower <= found.X) & (upper >= found.X)).all(dim=-1)
    found = found.select(in_reach | (greedy == found.X).all(dim=-1))
    pair = torch.cat([greedy, Scoring(task, situation.model, found).pick(generator)])
    return pair.flip(0) if draw(torch.ones(2), generator) else pair


def _near(box: Tensor, centre: Tensor, radius: float) -> Tensor:
    """Return the part of a box that is within a radius of a `1 x d` point, or nearest to that."""
    return torch.cat([centre - radius, centre + radius]).clamp(*box)


def _tidied(situation: Situation, box: Tensor) -> Tensor:
    """Hold idle knobs as near the reference as a box allows, but test them now and then."""
    idle, reference = situation.beliefs.idle, situation.reference
    if len(situation.evidence.X) % RETEST == 0 or not idle.any() or not len(situation.best):
        return box
    # What does nothing to the objective may be what keeps a limit.
    if (
        situation.beliefs.margin(reference.where(idle, situation.best), situation.task.caution / 2)
        < 0
    ):
        return box
    return reference.clamp(*box).where(idle, box)


def _retreat(situation: Situation, seeds: Tensor) -> Tensor:
    """Head for the best setting, or else for the safest of `k x d` points."""
    beliefs, here, best = situation.beliefs, situation.here, situation.best
    if len(best) and not situation.is_at(best):
        stops = route(beliefs, here, best, situation.task.caution)
        return (line(situation.task.space, here, best) if stops is None else stops)[:1]
    return seeds[beliefs.margin(seeds, 0).argmax(), None]
