"""Outcome constraints and failed points: what they do to rewards, bounds and gains.

A point that is not feasible earns a floor, below all other rewards. So a point's expected reward
is its mean, drawn toward the floor by the chance of that. Its bound is drawn there by the chance
that remains if each constraint is `sqrt(beta)` deviations kinder than expected.

| Word | Meaning |
|---|---|
| slack | The belief about a constraint's margin, which is at least 0 where it holds |
| `least` | The least variance that a slack is taken to have |
| likely, hopeful | The chance that a point is feasible: as expected, and with kinder constraints |
"""

import warnings
from collections.abc import Callable, Sequence
from functools import partial

import torch
from botorch.exceptions import OptimizationWarning
from torch import Tensor
from torch.special import ndtr

from kids_bo.ids import directed_gain
from kids_bo.ids.gaps import upper_bounds
from kids_bo.models import Functional, Value
from kids_bo.models.beliefs.moments import Belief, Comparison, Moments, Predictor, spread
from kids_bo.models.beliefs.pending import GivenPending

# As a share of a constraint's spread. It keeps scores and gains finite where readings are exact.
LEAST_VARIANCE = 1e-10
# The least squared distance, and the least beta, by which it is safe to divide.
TINY = 1e-12
# A point's say on whether another would fail falls with this power of their distance.
FALL_OFF = 6

# From `... x q x d` batches to `...` gains.
Gain = Callable[[Tensor], Tensor]


class Failures:
    """Takes `n x d` points that gave no reading, `j x d` that did, and the `(d,)` ranges."""

    def __init__(self, failed: Tensor, worked: Tensor, ranges: Tensor) -> None:
        self._count, self._ranges = len(failed), ranges.where(ranges > 0, 1)
        self._points = torch.cat([failed, worked.to(failed)])

    def chance_to_work(self, X: Tensor) -> Tensor:
        """It is 0 where a reading failed, 1 where one came, and a half midway between two such."""
        squares = ((X.unsqueeze(-2) - self._points) / self._ranges).square().sum(dim=-1)
        # A far reading that worked stands in for the hope that most do.
        squares = torch.cat([squares + TINY, torch.ones_like(squares[..., :1])], dim=-1)
        return (-FALL_OFF / 2 * squares.log()).softmax(dim=-1)[..., self._count :].sum(dim=-1)


class Feasibility:
    """Takes the beliefs about each constraint's slack, which is at least 0 where it holds."""

    def __init__(
        self,
        slacks: Sequence[Belief],
        failures: Failures | None,
        floor: float,
        beta: float,
        probes: Tensor,
    ) -> None:
        self._slacks, self._failures = slacks, failures
        self._floor, self._beta = floor, max(beta, TINY)
        self._least = [LEAST_VARIANCE * spread(each, Value(probes)) for each in slacks]

    def gain_about(self, targets: Tensor, pending: Tensor) -> Gain:
        """Return what batches teach of the constraints at `j x d` targets, beyond pending ones."""
        gains = [
            self._gain(slack, least, Value(targets).joined(), pending)
            for slack, least in zip(self._slacks, self._least, strict=True)
        ]
        return partial(_summed, gains)

    def expected(self, X: Tensor, means: Tensor) -> Tensor:
        """Return the expected rewards at `... x d` points, from the means that ignore all this."""
        return self._floor + self._chances(X)[0] * (means - self._floor)

    def warn_if_unlikely(self, greedy: Tensor) -> None:
        if (chance := float(self._chances(greedy.unsqueeze(0))[0].detach())) < 0.5:
            warnings.warn(
                f"The model knows no point that is likely feasible: greedy has a chance of "
                f"{chance:.0%}. Take more readings before you use it, or check the constraints.",
                OptimizationWarning,
                stacklevel=3,
            )

    def compared(self, X: Tensor, plain: Comparison, anchor_mean: Tensor) -> Comparison:
        """Return a comparison whose means and bounds are drawn toward the floor."""
        likely, hopeful = self._chances(X)
        mean = likely * (plain.mean - self._floor)
        bound = hopeful * (upper_bounds(plain.mean, plain.variance, self._beta) - self._floor)
        variance = (bound - mean).relu().square() / self._beta
        return Comparison(self._floor + mean, anchor_mean, variance)

    def _gain(self, slack: Belief, least: Tensor, targets: Functional, pending: Tensor) -> Gain:
        predictor: Predictor = slack
        if len(pending):
            values = Value(pending).joined()
            predictor = GivenPending(slack, values, slack.noise_var(values).maximum(least))
        mean, covariance, _ = predictor.against(None)(targets)
        variance = covariance.diagonal().maximum(least)
        # A target weighs 1 if the constraint is as likely to hold there as not, and less if that is
        # nearly settled. The weight falls more slowly than the odds do.
        weights = (-mean.square() / variance / (2 + 2 * self._beta)).exp()
        return partial(_taught, slack, least, predictor.against(targets), variance, weights)

    def _chances(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """Return the chance that points are feasible: as expected, and at best."""
        likely = torch.ones_like(X[..., 0])
        likely = hopeful = self._failures.chance_to_work(X) if self._failures else likely
        for slack, least in zip(self._slacks, self._least, strict=True):
            mean, covariance, _ = slack.against(None)(Value(X))
            score = (mean / covariance.squeeze(-1).maximum(least).sqrt()).squeeze(-1)
            likely, hopeful = likely * ndtr(score), hopeful * ndtr(score + self._beta**0.5)
        return likely, hopeful


def _taught(
    slack: Belief,
    least: Tensor,
    moments: Callable[[Functional], Moments],
    variance: Tensor,
    weights: Tensor,
    X: Tensor,
) -> Tensor:
    values = Value(X).joined()
    _, covariance, cross = moments(values)
    noise_var = slack.noise_var(values).maximum(least)
    return (weights * directed_gain(covariance, noise_var, cross, variance)).mean(dim=-1)


def _summed(gains: Sequence[Gain], X: Tensor) -> Tensor:
    return sum((gain(X) for gain in gains), X.new_zeros(X.shape[:-2]))
