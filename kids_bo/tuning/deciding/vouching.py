"""The settings that readings vouch for: those that were read, and those that they surround."""

from enum import IntEnum

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor

from kids_bo.tuning.model.beliefs import Beliefs
from kids_bo.tuning.model.objective import Objective
from kids_bo.tuning.model.places import neighbours, same
from kids_bo.tuning.task.axes import STEP

# So many clean shots at a setting outrank whatever the models think of its safety.
RECORD = 3
# Their own scatter must leave the limits this many standard deviations away.
RECORD_SLACK = 3
# With fewer, the limits must hold by this many standard deviations of their models,
SLACK = 1.0
# and none of this many nearest shots may have broken one wildly.
NEIGHBOURS = 6
# Only readings within this distance of the best one surround a setting closely.
CLOSE = 3.5 * STEP
# A mixture moves toward a neighbour by one of these shares at a time.
SHARES = (0.5, 0.2, 0.07)
# It makes at most so many such moves.
MOVES = 24
# Its surroundings are so many times the number of points that could just enclose it.
ENCLOSURES = 4
# A point is well clear of trouble if a good shot is nearer than this share of the way to a bad one.
WELL_CLEAR = 0.5
# The settings that are weighed at once, since each is compared with every shot.
BATCH = 300


class Standing(IntEnum):
    """What the readings say about the safety of a setting that was read."""

    REFUTED = 0  # It broke a limit, or failed as often as not.
    DOUBTFUL = 1  # Its shots were clean, but the models or its neighbours put that down to luck.
    LIKELY = 2
    VOUCHED = 3


def standings(beliefs: Beliefs, X: Tensor) -> np.ndarray:
    """Return the standing of each of `k x d` settings that were read."""
    evidence, result = beliefs.evidence, _by_the_models(beliefs, X)
    own_shots = same(X.numpy(), evidence.X)
    clean = own_shots[:, beliefs.good].sum(axis=1)
    for row in np.flatnonzero((clean >= RECORD) & (result < Standing.VOUCHED)):
        excesses = (excess[own_shots[row] & beliefs.good] for excess in evidence.excess.values())
        if all(each.mean() + RECORD_SLACK * each.std(ddof=1) <= 0 for each in excesses):
            result[row] = Standing.VOUCHED
    broke_a_limit = own_shots[:, evidence.broken].any(axis=1)
    often_failed = own_shots[:, beliefs.troubled].sum(axis=1) >= clean
    result[broke_a_limit | often_failed] = Standing.REFUTED
    return result


def _by_the_models(beliefs: Beliefs, X: Tensor) -> np.ndarray:
    """Return the standings that the models and the neighbours give, before a setting's record."""
    evidence, slack = beliefs.evidence, beliefs.slack(X).numpy()
    result = np.select(
        [slack >= SLACK, slack >= 0], [Standing.VOUCHED, Standing.LIKELY], Standing.DOUBTFUL
    )
    if evidence.wild.any():
        was_lucky = evidence.wild[neighbours(X.numpy(), evidence.X, NEIGHBOURS)].any(axis=1)
        result[was_lucky] = Standing.DOUBTFUL
    return result


def safest(beliefs: Beliefs, X: Tensor) -> Tensor:
    """Return those of `k x d` settings read that have the highest standing, but none refuted."""
    if not len(X) or not (beliefs.limits or beliefs.troubled.any()):
        return X
    standing = np.concatenate([standings(beliefs, batch) for batch in X.split(BATCH)])
    return X[standing == standing.max(initial=Standing.DOUBTFUL)]


def nearness_of_trouble(beliefs: Beliefs, X: Tensor) -> Tensor:
    """Return the distance of `k` points to a good shot, over their distance to a bad one."""
    good, bad = (
        torch.from_numpy(cdist(X.numpy(), beliefs.evidence.X[shots]).min(axis=1, initial=np.inf))
        for shots in (beliefs.good, beliefs.bad)
    )
    return (good / bad).nan_to_num(1.0)


def is_clear(beliefs: Beliefs, X: Tensor) -> Tensor:
    """Return whether `k` points lie well on the good side of every failure and broken limit."""
    is_allowed = beliefs.evidence.task.exact.allow(X)
    if not (beliefs.limits or beliefs.troubled.any()):
        return is_allowed
    is_far_from_trouble = nearness_of_trouble(beliefs, X) < WELL_CLEAR
    return is_allowed & is_far_from_trouble & (beliefs.slack(X) >= SLACK)


def surroundings(model: Objective, vouched: Tensor) -> Tensor:
    """Return the nearest of the `k x d` vouched settings to the first, enough to enclose it."""
    places = vouched[:BATCH].unique(dim=0)
    offsets = places - vouched[:1]
    count = ENCLOSURES * (places.shape[-1] + 1)
    nearest = (offsets @ model.metric()).norm(dim=-1).argsort()[:count]
    return places[nearest][offsets[nearest].abs().amax(dim=-1) <= CLOSE]


def best_mixture(beliefs: Beliefs, model: Objective, vouched: Tensor) -> Tensor:
    """Return the surest `1 x d` point in the convex hull of the best setting's surroundings."""
    best = vouched[:1]
    partners = _mixable(beliefs, best, surroundings(model, vouched))
    shares, space = best.new_tensor(SHARES)[:, None, None], beliefs.evidence.task.space
    for _ in range(min(len(partners), MOVES)):
        mixtures = space.snapped(best.lerp(partners, shares).flatten(end_dim=1))
        points = torch.cat([best, mixtures[is_clear(beliefs, mixtures)]])
        mean, variance = model.readings(points)
        surest = (mean - variance.sqrt() / 2).argmax()
        if surest == 0:
            break
        best = points[surest, None]
    return best


def _mixable(beliefs: Beliefs, best: Tensor, around: Tensor) -> Tensor:
    """Return those of `k x d` settings that may be mixed with the best."""
    # Trouble has an edge that may lie anywhere between, so mixtures keep well away from it.
    to_trouble = cdist(best.numpy(), beliefs.evidence.X[beliefs.troubled]).min(initial=np.inf)
    around = around[(around - best).norm(dim=-1) <= to_trouble / 2]
    # Settings with another click of some knob enclose nothing in between.
    clicks = beliefs.evidence.task.space.marked(lambda axis: axis.clicks)
    return around[((around - best)[:, clicks].abs() <= STEP).all(dim=-1)]
