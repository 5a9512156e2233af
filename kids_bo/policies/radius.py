"""Squared confidence radii, by name."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.policies.estimator import LinearEstimator

Schedule = float | Callable[[int], float]
Beta = str | Schedule


def practical_beta(round_: int) -> float:
    """Return 4 for 3,000 rounds and then grow like `log t`, lest a long run lock onto a mistake."""
    return 4 * max(1.0, math.log(round_, 3000))


def logarithmic_beta(round_: int) -> float:
    """Grow like `2 log t`, which is what the lower bound demands of a consistent policy."""
    return max(4.0, 2 * math.log(round_))


def default_delta(round_: int) -> float:
    return 1 / (max(round_, 2) * math.log(max(round_, 2)))


SCHEDULES = {"practical": practical_beta, "logarithmic": logarithmic_beta}


class Radius:
    """Gives each round's squared radius, from the `beta` and `delta` of a policy."""

    def __init__(self, beta: Beta, delta: Schedule | None, estimator: LinearEstimator) -> None:
        self._estimator = estimator
        self._delta = default_delta if delta is None else delta
        # The provable radius has no schedule, since it depends on the readings.
        self._schedule: Schedule | None
        if isinstance(beta, str):
            self._schedule = SCHEDULES.get(checks.one_of("beta", beta, [*SCHEDULES, "provable"]))
        else:
            self._schedule = beta
        if delta is not None and self._schedule is not None:
            raise checks.InputError(
                f"delta belongs to the provable radius, but beta is {beta!r}. Pass "
                "beta='provable', or leave out delta."
            )
        if self._schedule is None:
            estimator.count_information()
        # A bad number is refused here, and not only at the first `ask`.
        self.at(1)

    def at(self, round_: int, delta: Tensor | float | None = None) -> Tensor | float:
        """Return a round's radius, as a number or `runs x 1`. A provable one may take a `delta`."""
        if self._schedule is not None:
            return checks.number("beta", scheduled(self._schedule, round_))
        if delta is None:
            delta = checks.probability("delta", scheduled(self._delta, round_))
        # Lemma 3.2 of Kirschner (2021).
        log_delta = torch.log(delta) if isinstance(delta, Tensor) else math.log(delta)
        assert self._estimator.information is not None
        noise = (2 * (self._estimator.information - log_delta)).sqrt()
        return (noise + self._estimator.prior_radius).square()


def scheduled(schedule: Schedule, round_: int) -> float:
    return schedule(round_) if callable(schedule) else schedule
