"""Chooses a goal anywhere that is allowed, and an instrument, for an objective that is derived."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Generator, Tensor

from kids_bo.acquisitions.rule import Prices, Rule
from kids_bo.models import Value, WeightedSum
from kids_bo.models.beliefs.independent import Independent, Readings, Sum
from kids_bo.models.beliefs.moments import Comparison
from kids_bo.tuning.deciding.scoring import picked
from kids_bo.tuning.model.derived import Derived
from kids_bo.tuning.task.instruments import Instrument

# What a goal has over the best setting counts for less by the factor `e` after so many steps.
HORIZON = 100


class Action(NamedTuple):
    points: Tensor  # 1 x d or, for a pair of readings, 2 x d.
    instrument: str | None = None


class Outset(NamedTuple):
    """Where the machine is, and the objective's mean at the best setting so far."""

    point: Tensor
    mean: Tensor
    distances: Callable[[Tensor, Tensor], Tensor]

    def discounted(self, X: Tensor, means: Tensor) -> Tensor:
        """Let the nearer of two equal goals win."""
        further = (self.distances(self.point, X) - 1).relu()
        return means + (means - self.mean).relu() * (-further / HORIZON).expm1()


class GoalScoring:
    """Scores `k x d` goals. A goal's information is spread over the steps that lead to it."""

    def __init__(self, objective: Derived, outset: Outset, X: Tensor) -> None:
        self._objective, self._task, self._X = objective, objective.gauges.task, X
        self._steps = outset.distances(outset.point, X).ceil().clamp_min(1)
        self._forecasts = objective.forecasts(X)
        mean, _ = objective.pushed(X, self._forecasts).moments()
        self._mean = outset.discounted(X, mean)
        self._greedy = int(self._mean.argmax())
        apart = objective.pushed(X, objective.apart_from(self._greedy, self._forecasts))
        # No bound may promise more than the formula can give, such as a distance below 0.
        beta = max(self._task.beta, 1e-9)
        room = (apart.ceiling(beta) - mean).relu()
        self._variance = apart.moments()[1].minimum(room.square() / beta)

    def pick(self, generator: Generator) -> Action:
        index = picked(self._task, self._mean, self._variance, self.gaps_and_gains, generator)
        instrument, goal = divmod(int(index), len(self._X))
        return Action(self._X[goal, None], [*self._task.instruments, None][instrument])

    def gaps_and_gains(self) -> tuple[Tensor, Tensor]:
        """Return those of all goals under the first instrument, then the second, and so on."""
        gauges, mean, greedy = self._objective.gauges, self._mean, self._greedy
        beliefs = [gauges.beliefs[name] for name in self._forecasts]
        if not beliefs:
            return mean.max() - mean, 0 * mean
        comparison = Comparison(mean, mean[greedy], self._variance)
        reward: Any = self._reward
        numbers = torch.arange(len(mean)).unsqueeze(-1)
        rule = Rule(
            Independent(beliefs), reward, numbers[greedy], numbers, comparison, self._task.beta
        )
        prices = self._prices()
        kinds = range(len(prices.costs))
        gaps = [rule.gaps(mean, prices, kind) for kind in kinds]
        gains = [rule.means_and_gains(*self._feedback(kind))[1] / self._steps for kind in kinds]
        return torch.cat(gaps), torch.cat(gains)

    def _reward(self, numbers: Tensor) -> Sum:
        """Return the objective at `... x 1` goals as a sum of its readings, with their slopes."""
        rows, objective, terms = numbers.flatten(), self._objective, []
        forecasts = {name: each.select(rows) for name, each in self._forecasts.items()}
        for name, slopes in objective.pushed(self._X[rows], forecasts).slopes().items():
            weights = (slopes * objective.gauges.beliefs[name].fit.scale).reshape(numbers.shape)
            terms.append(WeightedSum(self._forecasts[name].inputs[numbers], weights))
        return Sum(terms)

    def _feedback(self, instrument: int) -> tuple[Any, Tensor]:
        """Return what an instrument would read at the goals, and the variances of its noise."""
        gauges, parts, noise = self._objective.gauges, [], []
        for name, (inputs, estimate, *_) in self._forecasts.items():
            own = gauges.read_by(instrument, inputs)
            parts.append(estimate if own is inputs else Value(own))
            noise.append(gauges.beliefs[name].next_noise_vars[instrument])
        return Readings(parts), self._X.new_tensor(noise)

    def _prices(self) -> Prices:
        """A machine that is blocked earns 0, or its worst reading if that is worse."""
        instruments = list(self._task.instruments.values()) or [Instrument()]
        _, costs, blocks = self._X.new_tensor(instruments).T
        idle = self._objective.series.y.min().clamp_max(0) if blocks.any() else 0
        return Prices(costs - blocks * idle, 1 - blocks)
