"""Tells the fine detail of a rugged objective from noise, by the settings that were read again.

The model takes all that it cannot predict for noise. But if repeats agree far better than that,
most of a reading's departure from the model belongs to its setting, and will show there again.

| Word | Meaning |
|---|---|
| share | The part of the model's noise variance that is detail |
| surplus | By how much a setting is better than the model's mean, for its detail |
"""

import numpy as np
import torch
from scipy.special import softmax
from scipy.stats import median_abs_deviation
from torch import Tensor

from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.model.objective import Direct
from kids_bo.tuning.model.places import same

# The shares that are weighed, and their prior. Most objectives have no such detail.
SHARES, PRIOR = np.array([0, 0.5, 0.8, 0.95, 0.99]), np.array([0.8, 0.05, 0.05, 0.05, 0.05])
# A smaller expected share is ignored. The prior's is smaller, so repeats must speak for any detail.
LEAST_SHARE = 0.2
# This takes its place where the readings look like noise alone.
CONVINCING_SHARE = 0.9
# Repeats are looked for among so many of the latest rows.
SEARCHED = 300


def best_with_detail(situation: Situation, favourite: Tensor) -> Tensor:
    """Return the model's `1 x d` favourite, or a vouched setting that its surplus puts ahead."""
    options = torch.cat([favourite, situation.vouched])
    extra = surpluses(situation, options)
    if not extra.any():
        return favourite
    model = situation.model
    return options[(model.scale * model.means(options) + extra).argmax(), None]


def surpluses(situation: Situation, points: Tensor) -> Tensor:
    """Return those of `k x d` points, in the objective's units. One that was not read has none."""
    share = _share(situation)
    if share < (CONVINCING_SHARE if situation.shows_nothing else LEAST_SHARE):
        return points.new_zeros(len(points))
    model, drift = situation.model, situation.drift
    # A reading counts as it was, or as it would be now after the drift, whichever is worse.
    y = model.series.y.numpy() + np.minimum(drift[-1] - drift, 0)
    departures = y - model.physical(model.fitted).numpy()
    visits = same(points.numpy(), model.series.X.numpy())
    return torch.from_numpy(share * (visits @ departures) / visits.sum(axis=1).clip(min=1))


def _share(situation: Situation) -> float:
    """Return the expected share. It is 0 unless the plain model of one reading is in charge."""
    series = situation.model.series
    is_plain = isinstance(situation.model, Direct) and not situation.is_in_doubt
    if not is_plain or situation.task.drift == "paired" or series.context is not None:
        return 0.0
    X, y = series.X[-SEARCHED:].numpy(), series.y[-SEARCHED:].numpy()
    changes = _changes_of_repeats(X, y)
    if not len(changes) or situation.peak is not None:
        return 0.0
    # Rare spikes swell the model's noise, and are no detail. They leave the usual change as it is.
    usual_change = median_abs_deviation(np.diff(y), scale="normal")
    change_std = min(2**0.5 * situation.noise_std, usual_change)
    if change_std == 0:
        return 0.0
    misfit = np.square((changes / change_std).clip(-1e100, 1e100)).sum()
    log_likelihoods = -(misfit / (1 - SHARES) + len(changes) * np.log1p(-SHARES)) / 2
    return float(softmax(log_likelihoods + np.log(PRIOR)) @ SHARES)


def _changes_of_repeats(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return how each reading differs from the last one there, if the machine was away between."""
    earlier_twins = np.tril(same(X, X), -1)
    last_twins = np.where(earlier_twins, np.arange(len(y)), -1).max(axis=1)
    returns = np.flatnonzero((last_twins >= 0) & (last_twins < np.arange(len(y)) - 1))
    return y[returns] - y[last_twins[returns]]
