"""How much better a setting is than the reference, and whether readings have confirmed that."""

from collections.abc import Iterator
from itertools import product, starmap
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from kids_bo.models.fitting.newton import moved, plausible_steps
from kids_bo.tuning.deciding.control import NOTABLE
from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.model.objective import Objective

HYPERPARAMETER_DRAWS = 8
# The model's errors on so many of its best rows show how far to trust it there.
BEST_ROWS = 12
# Two readings are close in time if the walk between them, and this many more, lie in between.
SLACK_READINGS = 4


class Gain(NamedTuple):
    """In the objective's units."""

    mean: float
    std: float


def gains(situation: Situation, points: Tensor) -> list[Gain]:
    """Return the lead of each of `k x d` points over the reference.

    It allows for other plausible hyperparameters, and for settings that do nothing at all.
    """
    model = situation.model
    leads, variances = [], []
    for each in _alternatives(model, situation.generator()):
        comparison = each.compare(points, situation.reference)
        leads.append(comparison.lead)
        variances.append(comparison.variance)
    lead = leads[0]
    variance = (torch.stack(variances) + (torch.stack(leads) - lead).square()).mean(dim=0)
    # Noise often grows with the signal, which the model does not know.
    best_rows = model.fitted.argsort(descending=True)[:BEST_ROWS]
    variance = variance + model.errors()[best_rows].square().mean() / 4
    # The best of many noisy means looks like a gain even where the settings do nothing.
    no_effect = model.chance_of_no_effect()
    moments = torch.stack([(1 - no_effect) * lead, (variance + no_effect * lead**2).sqrt()], dim=-1)
    return [Gain(*each) for each in (model.scale * moments).tolist()]


def _alternatives(model: Objective, generator: Generator) -> Iterator[Objective]:
    """Give the model, and then the same under other plausible hyperparameters."""
    yield model
    steps = {part: plausible_steps(part, HYPERPARAMETER_DRAWS, generator) for part in model.parts}

    def alternative(sign: int, draw: int) -> Objective:
        return model.changed(lambda part: moved(part, sign * steps[part][draw]))

    yield from starmap(alternative, product((1, -1), range(HYPERPARAMETER_DRAWS)))


def is_confirmed(situation: Situation, point: Tensor, gain: Gain) -> bool:
    """Return whether the readings show a gain without much help from the drift term."""
    series, noise = situation.model.series, NOTABLE * situation.noise_std
    if series.t is None or gain.mean + gain.std <= noise:
        return True
    visits, y = situation.visits(situation.reference), series.y.numpy()
    if not len(visits):
        return False
    distances = torch.cdist(point, series.X)[0].numpy()
    nearest = np.flatnonzero(distances == distances.min())[-1]
    drifted = abs(situation.drift[nearest] - situation.drift[visits]).min()
    if drifted <= max(gain.mean / 2, noise):
        return True
    close = situation.task.space.steps(point, situation.reference) + SLACK_READINGS
    # The first visit is no control reading: the climb that follows it may be the drift.
    shown = [y[max(row - close, 0) : row + close + 1].max() - y[row] for row in visits[visits > 0]]
    return max(shown, default=-np.inf) >= gain.mean / 2 - noise
