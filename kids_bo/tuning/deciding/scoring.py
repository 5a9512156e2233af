"""Picks one of some candidates by IDS, UCB or EI."""

from collections.abc import Callable

from torch import Generator, Tensor

from kids_bo.acquisitions.rule import Rule, duel, mixture
from kids_bo.acquisitions.search.local import Candidates
from kids_bo.ids.gaps import upper_bounds
from kids_bo.ids.improvement import expected_improvement
from kids_bo.ids.sampling import draw
from kids_bo.models import Value
from kids_bo.models.beliefs.exact import ExactBelief
from kids_bo.models.beliefs.moments import Comparison, compared_with
from kids_bo.tuning.task.task import Task

# The next round of a search looks around so many optimistic candidates, and gives the greedy one
# the share of so many more.
OPTIMISTIC_CENTRES, GREEDY_CENTRES = 4, 2


def picked(
    task: Task,
    mean: Tensor,
    variance: Tensor,
    gaps_and_gains: Callable[[], tuple[Tensor, Tensor]],
    generator: Generator,
) -> Tensor:
    """Return the index of the action that the task's policy takes."""
    if task.policy == "ucb":
        return upper_bounds(mean, variance, task.beta).argmax()
    if task.policy == "ei":
        return expected_improvement(mean, variance).argmax()
    return draw(mixture(*gaps_and_gains(), generator), generator)


class Scoring:
    """Scores `k` candidates. Under paired readings, each one duels the greedy candidate."""

    def __init__(self, task: Task, belief: ExactBelief, found: Candidates) -> None:
        self._task, self._belief, self._found = task, belief, found
        self._duels, self._greedy = task.drift == "paired", found.greedy
        if task.policy == "ids" or self._duels:
            greedy = found.rewards.select(self._greedy)
            self._variance = compared_with(belief, greedy)(found.rewards).variance
        else:
            # That of the next reading, since the function's own never shrinks under drift.
            self._variance = found.rewards.covariance.flatten().relu()

    def bounds(self) -> Tensor:
        return upper_bounds(self._found.mean, self._variance, self._task.beta)

    def promising(self) -> Tensor:
        """Return the points near which to look for more candidates."""
        optimistic = self.bounds().topk(min(OPTIMISTIC_CENTRES, len(self._found.X))).indices
        return self._found.X[[self._greedy] * GREEDY_CENTRES + optimistic.tolist()]

    def pick(self, generator: Generator) -> Tensor:
        """Return the `1 x d` point to read."""
        index = picked(self._task, self._found.mean, self._variance, self.gaps_and_gains, generator)
        return self._found.X[index, None]

    def gaps_and_gains(self) -> tuple[Tensor, Tensor]:
        (X, rewards), mean, belief = self._found, self._found.mean, self._belief
        greedy, comparison = X[self._greedy], Comparison(mean, mean[self._greedy], self._variance)
        rule = Rule(belief, Value, greedy, X, comparison, self._task.beta)
        if self._duels:
            duels = duel(Value, greedy, X)
            return rule.duel_gaps(mean), rule.means_and_gains(duels, belief.noise_var(duels))[1]
        return rule.gaps(mean), rule.means_and_gains(rewards, belief.noise_var(Value(greedy)))[1]
