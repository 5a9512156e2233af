"""How much better a setting is than the reference, and whether readings have confirmed that.

Users know this improvement as a recommendation's `gain`. In the code, a gain is information.
"""

from collections.abc import Iterator
from itertools import product, starmap
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from kids_bo.models.fitting.newton import moved, plausible_steps
from kids_bo.tuning.deciding import detail
from kids_bo.tuning.deciding.control import NOTABLE
from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.model.objective import Objective

# So many other sets of hyperparameters are drawn, and each is also mirrored.
HYPERPARAMETER_DRAWS = 8
# The model's errors on so many of its best rows show how far to trust it there.
BEST_ROWS = 12
# Two readings are close in time if the walk between them, and this many more, lie in between.
SLACK_READINGS = 4
# A surplus may still be luck. So this share of it is claimed, and the rest counts as uncertainty.
CREDITED = 0.5


class Improvement(NamedTuple):
    """In the objective's units."""

    mean: float
    std: float


def improvements(situation: Situation, points: Tensor) -> list[Improvement]:
    """Return the lead of each of `k x d` points over the reference.

    It allows for other plausible hyperparameters, and for settings that do nothing at all.
    """
    model = situation.model
    lead, variance = _lead_and_variance(situation, points)
    # The best of many noisy means looks like an improvement even where the settings do nothing.
    no_effect = model.chance_of_no_effect()
    mean = model.scale * (1 - no_effect) * lead
    std = model.scale * (variance + no_effect * lead**2).sqrt()
    surplus = detail.surpluses(situation, points)
    mean, std = mean + CREDITED * surplus, std.hypot((1 - CREDITED) * surplus)
    return [Improvement(*each) for each in zip(mean.tolist(), std.tolist(), strict=True)]


def _lead_and_variance(situation: Situation, points: Tensor) -> tuple[Tensor, Tensor]:
    """Return the model's own lead, and its variance under all plausible hyperparameters."""
    model = situation.model
    alternatives = _alternatives(model, situation.generator())
    comparisons = [each.compare(points, situation.reference) for each in alternatives]
    leads = torch.stack([each.lead for each in comparisons])
    variances = torch.stack([each.variance for each in comparisons])
    variance = (variances + (leads - leads[0]).square()).mean(dim=0)
    # Noise often grows with the signal, which the model does not know.
    best_rows = model.fitted.argsort(descending=True)[:BEST_ROWS]
    return leads[0], variance + model.errors()[best_rows].square().mean() / 4


def _alternatives(model: Objective, generator: Generator) -> Iterator[Objective]:
    """Give the model, and then the same under other plausible hyperparameters."""
    yield model
    steps = {part: plausible_steps(part, HYPERPARAMETER_DRAWS, generator) for part in model.parts}

    def alternative(sign: int, draw: int) -> Objective:
        return model.changed(lambda part: moved(part, sign * steps[part][draw]))

    yield from starmap(alternative, product((1, -1), range(HYPERPARAMETER_DRAWS)))


def is_confirmed(situation: Situation, point: Tensor, improvement: Improvement) -> bool:
    """Return whether the readings show it without much help from the drift term."""
    series, noise = situation.model.series, NOTABLE * situation.noise_std
    if series.t is None or improvement.mean + improvement.std <= noise:
        return True
    visits, y = situation.visits(situation.reference), series.y.numpy()
    if not len(visits):
        return False
    distances = torch.cdist(point, series.X)[0].numpy()
    nearest = np.flatnonzero(distances == distances.min())[-1]
    drifted = abs(situation.drift[nearest] - situation.drift[visits]).min()
    if drifted <= max(improvement.mean / 2, noise):
        return True
    # The first visit is no control reading: the climb that follows it may be the drift.
    controls = visits[visits > 0]
    close = situation.task.space.steps(point, situation.reference) + SLACK_READINGS
    shown = [y[max(row - close, 0) : row + close + 1].max() - y[row] for row in controls]
    return max(shown, default=-np.inf) >= improvement.mean / 2 - noise
