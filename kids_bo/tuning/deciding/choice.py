"""Chooses the next point, or pair of points, by IDS, UCB or EI."""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from kids_bo.ids import directed_gain, relaxed_gaps
from kids_bo.ids.distribution import minimize_ratio
from kids_bo.ids.gaps import upper_bounds
from kids_bo.ids.improvement import expected_improvement
from kids_bo.ids.sampling import draw
from kids_bo.models.drift.gp import Values
from kids_bo.tuning.deciding.search import Search, anywhere
from kids_bo.tuning.model.beliefs import Beliefs
from kids_bo.tuning.task.task import Task

# The rivals are the most optimistic candidates under each of these shares of beta, so that the gain
# counts what a reading teaches about likely improvements, and not only about long shots.
RIVALS, OPTIMISM = 8, (0.1, 0.3, 1.0)
# A suggestion keeps the limits by this many standard deviations.
CAUTION = 2.5


def choose(
    task: Task,
    beliefs: Beliefs,
    visited: Tensor,
    box: Tensor,
    box_around: Callable[[Tensor], Tensor],
    generator: Generator,
) -> list[Tensor]:
    """Return the next point within a `2 x d` box or, if readings are paired, the next two.

    Args:
        visited: The `n x d` points that were read, failed or not.
        box_around: Gives the box of the points that may follow a point.
    """
    model, spread = beliefs.objective, anywhere(box, 150, generator)
    if model is None:
        return [spread[torch.cdist(spread, visited).amin(dim=-1).argmax()]]
    search = Search(beliefs, model, box, CAUTION, generator)
    best = search.best_visited()[:1]
    home = (best if len(best) else visited[-1:]).clamp(*box)
    first = torch.cat([home, visited[-1:].clamp(*box), spread, search.near(home, 150, 1.0)])
    found = search.allowed(first)
    if len(found.X) < 2:
        return [home[0] if len(best) and not home.equal(best) else _safest(beliefs, first)]
    rule = Rule(task, search)
    found = search.refined(found, rule.promising, (0.4, 0.3))
    if len(best) and rule.bounds(found).max() < model.at(best).mean:
        return [home[0]]
    if task.drift != "paired":
        return [found.X[rule.pick(found)]]
    greedy = found.X[found.mean.argmax()]
    lower, upper = box_around(greedy)
    found = found.select(
        ((lower <= found.X) & (upper >= found.X)).all(dim=-1) | (greedy == found.X).all(dim=-1)
    )
    duel = [greedy, found.X[rule.pick(found)]]
    return duel[::-1] if draw(torch.ones(2), generator) else duel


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
        noise_var = model.noise_var[-20:].median()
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


def _greedy(found: Values) -> Values:
    return found.select(found.mean.argmax().view(1))


def _safest(beliefs: Beliefs, X: Tensor) -> Tensor:
    return X[beliefs.margin(X, 0).argmax()]
