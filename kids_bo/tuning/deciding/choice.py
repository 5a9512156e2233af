"""Chooses the next point, or pair of points, by IDS, UCB or EI."""

import torch
from torch import Tensor

from kids_bo.ids import directed_gain, relaxed_gaps
from kids_bo.ids.distribution import minimize_ratio
from kids_bo.ids.gaps import upper_bounds
from kids_bo.ids.improvement import expected_improvement
from kids_bo.ids.sampling import draw
from kids_bo.models.beliefs.drift import Values
from kids_bo.tuning.deciding import opening
from kids_bo.tuning.deciding.route import line, route
from kids_bo.tuning.deciding.search import Search, anywhere
from kids_bo.tuning.deciding.situation import Situation, seeded
from kids_bo.tuning.model.evidence import Evidence
from kids_bo.tuning.task.task import Task

# The rivals are the most optimistic candidates under each of these shares of beta, so that the gain
# counts what a reading teaches about likely improvements, and not only about long shots.
RIVALS, OPTIMISM = 8, (0.1, 0.3, 1.0)
CANDIDATES = 150
# Of each further round of candidates, in the kernel's metric.
RADII = (0.4, 0.3)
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
    search = Search(situation.beliefs, model, box, task.caution, situation.generator())
    home = centre.clamp(*box)
    spread = anywhere(box, CANDIDATES, search.generator)
    seeds = torch.cat(
        [home, situation.here.clamp(*box), spread, search.near(home, CANDIDATES, 1.0)]
    )
    found = search.allowed(seeds)
    if len(found.X) < 2:
        return _retreat(situation, seeds)
    rule = Rule(task, search)
    found = search.refined(found, rule.promising, RADII)
    if len(best) and rule.bounds(found).max() < model.at(best).mean:
        return _retreat(situation, seeds)
    if task.drift != "paired":
        return found.X[rule.pick(found), None]
    greedy = found.X[found.mean.argmax()]
    lower, upper = task.space.box(task.space.setting(greedy))
    in_reach = ((lower <= found.X) & (upper >= found.X)).all(dim=-1)
    found = found.select(in_reach | (greedy == found.X).all(dim=-1))
    duel = torch.stack([greedy, found.X[rule.pick(found)]])
    return duel.flip(0) if draw(torch.ones(2), search.generator) else duel


class Rule:
    """Scores candidates. Under paired readings, each one duels the greedy candidate."""

    def __init__(self, task: Task, search: Search) -> None:
        self._task, self._model, self._generator = task, search.model, search.generator
        self._duels = task.drift == "paired"

    def bounds(self, found: Values) -> Tensor:
        return upper_bounds(found.mean, self._doubt(found), self._task.beta)

    def promising(self, found: Values) -> Tensor:
        optimistic = self.bounds(found).topk(min(4, len(found.X))).indices
        return found.X[torch.cat([found.mean.argmax().expand(2), optimistic])]

    def pick(self, found: Values) -> Tensor:
        if self._task.policy == "ucb":
            return self.bounds(found).argmax()
        if self._task.policy == "ei":
            return expected_improvement(found.mean, self._doubt(found)).argmax()
        model, greedy, doubt = self._model, _greedy(found), self._doubt(found)
        gaps = relaxed_gaps(found.mean, doubt, self._task.beta)
        bounds = upper_bounds(
            found.mean, doubt.new_tensor(OPTIMISM)[:, None] * doubt, self._task.beta
        )
        rivals = bounds.topk(min(RIVALS, len(gaps))).indices.flatten()
        noise_var = model.recent_noise_var
        targets = greedy.joined(found.select(rivals))
        if self._duels:
            cross = model.covariance(found, targets) - model.covariance(greedy, targets)
            gaps, variance, noise_var = gaps + gaps.min(), doubt, 2 * noise_var
        else:
            readings, variance = model.readings(found)
            cross = model.covariance(readings, targets)
        cross = (cross[:, 1:] - cross[:, :1]).unsqueeze(1)
        gains = directed_gain(variance.view(-1, 1, 1), noise_var.view(1), cross, doubt[rivals])
        distribution = minimize_ratio(gaps, gains.mean(dim=-1), "approximate", 2.0, None)
        return draw(distribution, self._generator)

    def _doubt(self, found: Values) -> Tensor:
        """Return the variances that set the upper bounds. The function's own never shrinks."""
        if self._task.policy == "ids" or self._duels:
            return self._model.difference_variance(found, _greedy(found))
        return self._model.readings(found)[1]


def _near(box: Tensor, centre: Tensor, radius: float) -> Tensor:
    """Return the part of a box that is within a radius of a `1 x d` point, or nearest to that."""
    return torch.cat([centre - radius, centre + radius]).clamp(*box)


def _greedy(found: Values) -> Values:
    return found.select(found.mean.argmax().view(1))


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
