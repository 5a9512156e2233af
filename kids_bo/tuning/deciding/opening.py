"""A gentle start: the first moves are small, and grow as the readings allow."""

import math

import numpy as np
from torch import Tensor

from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.model.evidence import Evidence
from kids_bo.tuning.model.places import same
from kids_bo.tuning.task.axes import STEP

# The length of the first move.
FIRST = STEP / 5
# The factors after a reading among the better half so far, and after any other. Ranks need no
# scale, which the first readings do not have. Moves too small to matter grow, by chance.
GROWTH, RETREAT = 1.7, 0.85
# A falling drift makes every reading a poor one, so the moves grow by this factor regardless,
LEAST_GROWTH = 1.08
# and after so many readings they span the whole range.
LENGTH = 50
# The first move and the factor, for as long as the readings agree with a simulator.
SIMULATED = STEP, 3.0
# Until some knob's readings span this much, a goal that repeats a reading is not believed.
LEAST_SPAN = 1.5 * STEP


def radius(evidence: Evidence) -> float:
    """Return how far each knob may move from the best setting."""
    counts = ~(evidence.silent | evidence.shots.discarded)
    merit = np.where(evidence.good, evidence.merit, -np.inf)[counts]
    if evidence.task.start is None or len(merit) > LENGTH:
        return math.inf
    result = FIRST
    for count in range(1, len(merit)):
        median = np.sort(merit[:count])[count // 2]
        result *= GROWTH if merit[count] >= median else RETREAT
        result = max(result, FIRST * LEAST_GROWTH**count)
    return result


def stride(situation: Situation) -> float:
    """Return how far each knob may move from where it is, on the way to a goal."""
    evidence, gauges = situation.evidence, situation.beliefs.gauges
    count = int(evidence.live.sum())
    if evidence.task.start is None or count > LENGTH:
        return math.inf
    first, growth = SIMULATED if gauges.cavities and not gauges.off else (FIRST, GROWTH)
    return first * growth ** (count - 1)


def is_stalled(situation: Situation, point: Tensor) -> bool:
    """Return whether a `1 x d` point repeats a reading before any knob has spanned over a step.

    Readings so close together make every reading seem to vary little, also far away.
    """
    X = situation.evidence.X
    is_narrow = len(X) <= LENGTH and np.ptp(X, axis=0).max() < LEAST_SPAN
    return bool(is_narrow and same(point.numpy(), X).any())
