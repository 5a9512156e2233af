"""Notices that the optimum moves, where the drift was taken to be one of the readings' zero."""

from torch import Tensor

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.data.condensing import condensed
from kids_bo.models.fitting.newton import DECISIVE, FULL_FIT, improved, log_evidence
from kids_bo.tuning.deciding import advice
from kids_bo.tuning.deciding.control import NOTABLE
from kids_bo.tuning.deciding.improvement import Improvement, improvements
from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.model.circumstances import with_columns

WARNING = (
    "The best setting seems to move with time, so the advice may not last, and the gain is only "
    'rough. Use drift="moving" or, if you can read what it moves with, context=. '
    "If the signal was away for a while, that can look the same: discard those readings."
)
# Fewer readings cannot show it, and of more, so many are weighed.
FEWEST, ROWS = 40, 200
# In its own standard deviations, a lead that is more than a guess.
CLEAR = 2.0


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
    # Each reading's model wins a little by overfitting, so the odds of several do not add up.
    lead = min(max(odds), sum(odds))
    # A narrow valley misleads the kernel too, and a peak that stands still may explain that.
    if lead <= DECISIVE or (situation.peak and lead <= DECISIVE + situation.peak.log_odds()):
        return None
    return Situation(situation.beliefs, moving, situation.here, situation.reference)


def best_point(still: Situation, sliding: Situation) -> tuple[Tensor, Improvement]:
    """Return the point to recommend, and its improvement under the model whose optimum moves.

    That model forgets, so it may favour a setting that read badly long ago. Its favourite must be
    clearly ahead of the one that the run has pursued.
    """
    pursued, favourite = advice.best_point(still)[0], advice.best_point(sliding)[0]
    ahead = sliding.model.compare(favourite, pursued)
    point = favourite if ahead.lead > CLEAR * ahead.variance.sqrt() else pursued
    return point, improvements(sliding, point)[0]
