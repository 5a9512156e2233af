"""Notices that the optimum moves, where the drift was taken to be one of the readings' zero."""

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.data.series import condensed
from kids_bo.models.fitting.newton import DECISIVE, FULL_FIT, improved, log_evidence
from kids_bo.tuning.deciding.control import NOTABLE
from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.model.circumstances import with_columns

WARNING = (
    "The best setting seems to move with time, so the advice may not last, and the gain is only "
    'rough. Use drift="moving" or, if you can read what it moves with, context=.'
)
# Fewer readings cannot show it, and of more, so many are weighed.
FEWEST, ROWS = 40, 200


def noticed(situation: Situation) -> Situation | None:
    """Return the situation under a model whose optimum moves, if the readings call for that."""
    model = situation.model
    if situation.task.drift != "model" or len(model.series.y) < FEWEST:
        return None
    if situation.drift.max() - situation.drift.min() <= NOTABLE * situation.noise_std:
        return None
    ages, odds = situation.evidence.circumstances.ages, []

    def sliding(part: DriftBelief) -> DriftBelief:
        series = condensed(part.series, ROWS)
        still = improved(DriftBelief(series, part.fit), FULL_FIT)
        moving = improved(DriftBelief(with_columns(series, ages), still.fit.calmed()), FULL_FIT)
        odds.append(log_evidence(moving) - log_evidence(still))
        return moving

    moving = model.changed(sliding)
    # Each reading's model gains a little by overfitting, so the odds of several do not add up.
    if max(odds) <= DECISIVE or sum(odds) <= DECISIVE:
        return None
    return Situation(situation.beliefs, moving, situation.here, situation.reference)
