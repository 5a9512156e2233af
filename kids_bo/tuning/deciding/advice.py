"""The setting that we recommend, and an honest account of it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.data.condensing import condensed
from kids_bo.models.fitting.learner import FITTED_ROWS
from kids_bo.models.fitting.newton import FULL_FIT, improved
from kids_bo.tuning.deciding import detail, vouching
from kids_bo.tuning.deciding.improvement import CREDITED, Improvement, improvements
from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.model.places import same

# In its own standard deviations, an improvement that is no reason to prefer a setting.
NEGLIGIBLE = 0.1
# The reading nearest to a tidied setting may trail the best by so many deviations of the noise, or
# by this share of the best one's lead.
TIDY_NOISES, TIDY_SHARE = 2, 0.2


@dataclass(frozen=True)
class Recommendation:
    """What `Tuner.recommend` returns.

    Attributes:
        setting: The best setting that readings vouch for, within the bounds and constraints.
        gain: How much better the objective is there than at `reference`, with the drift removed.
            It is positive when better, also when minimizing.
        gain_std: Its standard deviation.
        reference: `start` or, without one, the setting of the first successful reading.
        value: What the objective is expected to read there now, or as of the last live reading.
        warnings: Reasons not to rely on the above, in plain sentences. A healthy run has none.
    """

    setting: dict[str, Any]
    gain: float
    gain_std: float
    reference: dict[str, Any]
    value: float = math.nan
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        setting = ", ".join(f"{name} = {_spelt(value)}" for name, value in self.setting.items())
        gain = f"a gain of {self.gain:.3g} ± {self.gain_std:.2g}"
        verdict = "and that is the reference" if self.setting == self.reference else gain
        expected = f"Expected there: {self.value:.4g}, {verdict}"
        warnings = (f"Warning: {warning}" for warning in self.warnings)
        return "\n".join([f"Recommended: {setting}", expected, *warnings])


def _spelt(value: Any) -> str:
    """A number with few digits may be one of a grid, and keeps them all."""
    if isinstance(value, str | bool):
        return str(value)
    return f"{value:.12g}" if float(f"{value:.12g}") == value else f"{value:.6g}"


def best_point(situation: Situation) -> tuple[Tensor, Improvement]:
    """Return the `1 x d` point to recommend, and its improvement."""
    _require_a_candidate(situation)
    if situation.shows_nothing and len(situation.visits(situation.reference)) > 1:
        best = detail.best_with_detail(situation, situation.best)
        return best, improvements(situation, best)[0]
    best = _tidied(situation, _favourite(situation))
    if _may_stay(situation, best):
        best = situation.here
    return _or_the_highest_reading(situation, detail.best_with_detail(situation, best))


def expected_value(situation: Situation, point: Tensor) -> float:
    model = situation.model
    mean = model.physical(model.means(point)) + CREDITED * detail.surpluses(situation, point)
    return situation.task.sign * float(mean)


def without_drift(situation: Situation) -> Situation:
    """Take the readings at their face value, for when the drift term would explain anything."""
    model = situation.model.changed(_at_face_value)
    return Situation(situation.beliefs, model, situation.here, situation.reference)


def _require_a_candidate(situation: Situation) -> None:
    if np.isnan(situation.evidence.merit).all():
        raise checks.Unsupported(
            f"recommend() needs a reading for which {situation.task.objective!r} has a value, but "
            "in each it is undefined or lacks a part. Take more readings, or correct the formula."
        )
    if not len(situation.vouched):
        raise checks.Unsupported(
            "recommend() needs a setting that keeps the constraints, but none that was read within "
            "the bounds did. Take more readings, or relax the constraints."
        )


def _favourite(situation: Situation) -> Tensor:
    """Return the best of the settings that readings vouch for, by the model or the fitted peak."""
    if situation.is_in_doubt:
        # Between two good readings in a narrow valley may lie a ridge that it knows nothing of.
        return situation.best
    mixture = vouching.best_mixture(situation.beliefs, situation.model, situation.vouched)
    if (peak := situation.peak) is None:
        return mixture
    options = torch.cat([mixture, situation.vouched])
    return options[peak.means(options).argmax(), None]


def _or_the_highest_reading(situation: Situation, best: Tensor) -> tuple[Tensor, Improvement]:
    """A scan looks just like a drift, and leaves the model no favourite. The readings have one."""
    beliefs, readings = situation.beliefs, situation.model.series.y
    by_reading = vouching.safest(beliefs, situation.ranked(beliefs.vouching, readings))
    highest = by_reading[:1] if len(by_reading) else best
    improvement, of_the_highest = improvements(situation, torch.cat([best, highest]))
    mean, std = improvement
    is_undecided = abs(mean) < NEGLIGIBLE * std and situation.lead(best) < std / 2
    if is_undecided and of_the_highest.mean > -NEGLIGIBLE * of_the_highest.std:
        return highest, of_the_highest
    return best, improvement


def _at_face_value(belief: DriftBelief) -> DriftBelief:
    series, fit = belief.series, belief.fit
    series = condensed(series._replace(t=None, stretch=0 * series.stretch), FITTED_ROWS)
    fit = fit.at(0 * fit.scores).scaled(series.spread() or 1.0)
    return improved(DriftBelief(series, fit), FULL_FIT)


def _tidied(situation: Situation, best: Tensor) -> Tensor:
    """Put idle knobs back to the reference, as far as readings vouch for the result."""
    beliefs, reference, vouched = situation.beliefs, situation.reference, situation.vouched
    around = vouching.surroundings(situation.model, vouched)
    is_enclosed = (around.amin(dim=0) <= reference) & (reference <= around.amax(dim=0))
    tidy = reference.where(beliefs.idle & is_enclosed, best)
    nearest_read = vouched[torch.cdist(tidy, vouched).argmin(), None]
    shortfall = situation.lead(situation.best) - situation.lead(nearest_read)
    tolerance = max(TIDY_NOISES * situation.noise_std, TIDY_SHARE * situation.lead(best))
    tidy = situation.task.space.snapped(tidy)
    return tidy if shortfall <= tolerance and vouching.is_clear(beliefs, tidy) else best


def _may_stay(situation: Situation, best: Tensor) -> bool:
    """Return whether the machine is at a setting that it has confirmed, and that is as good."""
    model, here = situation.model, situation.here
    if len(situation.visits(here)) < 2 or not same(here.numpy(), situation.vouched.numpy()).any():
        return False
    comparison = model.compare(best, here)
    return bool(comparison.lead <= comparison.variance.sqrt())
