"""Reasons not to rely on a recommendation, as sentences for an operator."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch import Tensor

from kids_bo import checks
from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.tuning.deciding import standby, vouching
from kids_bo.tuning.deciding.improvement import Improvement, is_confirmed
from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.model import oddities
from kids_bo.tuning.model.places import same
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.axes import STEP

# Something that happens in each of so many readings keeps happening.
STREAK = 6
# After so many readings the moves are large, and a live machine should have responded.
LONG_ENOUGH = 25
# The model no longer fits if its errors on the latest readings are this many standard deviations.
LATEST, MISFIT = 10, 3.0
# A machine is erratic if it fell silent this often, for this share of the run in all.
EPISODES, SILENT_SHARE = 3, 0.1
# It is also if this share of its readings' spread is unpredictable,
UNPREDICTABLE = 0.15
# and yet the smallest fifth of its moves change the reading by less than this share of that.
# Noise would not spare the small moves, as backlash does.
CALM = 0.42
# With less than this share of the readings within the bounds, their units may be wrong.
FEW_INSIDE = 1 / 4
# In its prior's standard deviations, a parameter that is too far out to believe.
IMPLAUSIBLE = 5.0
# As a share of the range that was seen, how far outside it a context is still near.
BEYOND = 0.25

UNCONFIRMED = (
    "The gain was never confirmed: it rests on the estimated drift. Read the reference and the "
    'recommended setting one right after the other, as run(..., finish="best") does.'
)
JUMPED = (
    "The readings seem to have jumped, and none since was taken near the advice. If the settings "
    "caused that jump, the advice and its value are wrong. Read the recommended setting."
)
DISPUTED = (
    "The reference once read far better than the gain assumes. If that was no glitch, the signal "
    "was lost when it was read again, and the gain is too high. Read the reference once more."
)
ERRATIC = (
    "The readings no longer fit the model: the same setting does not give the same reading, so "
    "the gain may not be real. Look for backlash, hysteresis, or a signal that comes and goes."
)
MISFITTING = (
    "The readings no longer fit the model: the latest are far from what it expects. Check the "
    "machine, and take more readings before you rely on the gain."
)
NO_RESPONSE = (
    "The signal is lost, or was never there: the readings look like noise alone, whatever the "
    "settings. Check the beam and the monitors."
)
TOO_GOOD = (
    "Several settings gave the very same best reading, far beyond all others. If that is an error "
    "code, or what the monitor shows without a signal, tell such readings as failures."
)
ONLY_BIASED = (
    "All readings are from instruments with a bias, so the advice may be off by that. Take some "
    "with one that has none."
)
UNVOUCHED = (
    "A better setting is known, but only an instrument with a bias has read it. Read it with one "
    "that has none."
)
UNREAD = (
    "The advice was never read: no good reading lies within the bounds and exact limits, and on "
    "the grid. Read it before you rely on it."
)
UNDEFINED = "The objective is undefined at the reference, so the gain means nothing."
UNSAFE = (
    "The recommended setting kept the limits when it was read, but the readings around it suggest "
    "that this was luck. Read it a few more times before you rely on it."
)


def about_the_advice(
    situation: Situation, point: Tensor, improvement: Improvement
) -> Iterator[str]:
    evidence, beliefs = situation.evidence, situation.beliefs
    if count := lost_readings(situation):
        yield (
            f"The signal is lost: the last {count} readings failed, or did not respond to the "
            "settings. The advice is from before that. Check the beam and the monitors."
        )
    elif situation.shows_nothing and len(situation.model.series.y) >= LONG_ENOUGH:
        yield NO_RESPONSE
    if oddities.is_too_good_to_be_true(evidence.X, evidence.merit):
        yield TOO_GOOD
    if not is_confirmed(situation, point, improvement):
        yield UNCONFIRMED
    if _rests_on_a_jump(situation, point):
        yield JUMPED
    if _reference_is_disputed(situation, improvement):
        yield DISPUTED
    misfit = max(part.surprises()[-LATEST:].square().mean() for part in situation.model.parts)
    if beliefs.outliers[-LATEST:].sum() > LATEST // 3 or misfit > MISFIT**2:
        yield MISFITTING
    if len(situation.unvouched):
        yield UNVOUCHED
    if (inside := int(situation.is_within_bounds.sum())) < FEW_INSIDE * len(evidence.X):
        yield (
            f"Only {inside} of {len(evidence.X)} readings were taken within the bounds, so few or "
            "none vouch for the advice. Check that settings and bounds have the same units."
        )
    elif not len(situation.visits(situation.best)):
        yield UNREAD
    elif vouching.standings(beliefs, situation.best)[0] < vouching.Standing.LIKELY:
        yield UNSAFE


def _rests_on_a_jump(situation: Situation, point: Tensor) -> bool:
    """A move to another place, which reads far from what was expected, looks just like a jump."""
    if situation.task.drift == "paired":
        return False
    for series in (part.series for part in situation.model.parts):
        since = series.X[series.stretch == series.stretch[-1]]
        if len(since) < len(series.y) and (since - point).abs().amax(dim=-1).min() > STEP:
            return True
    return False


def _reference_is_disputed(situation: Situation, improvement: Improvement) -> bool:
    """A fine reading there, which is taken for an outlier, may be the last before an outage.

    It is refuted only by one from after the machine has shown again that it can read so well.
    """
    evidence, outliers = situation.evidence, situation.beliefs.outliers
    merit, is_kept = evidence.merit, ~outliers & ~np.isnan(evidence.merit)
    there = same(situation.reference.numpy(), evidence.X)[0]
    if not ((there & outliers).any() and (there & is_kept).any()):
        return False
    disputed, believed = merit[there & outliers].max(), np.median(merit[there & is_kept])
    revivals = np.flatnonzero(is_kept & (merit > (disputed + believed) / 2))
    matters = disputed - believed > 2 * improvement.std
    return bool(matters and len(revivals) and not (there & is_kept)[revivals[0] :].any())


def about_the_readings(situation: Situation) -> Iterator[str]:
    """Say where the simulator, an instrument or one of several monitors lets the advice down."""
    task, evidence = situation.task, situation.evidence
    if task.absent:
        yield (
            f"This run had Python functions ({', '.join(task.absent)}) that were not passed again, "
            "so the advice rests on the stored readings alone."
        )
    yield from _about_the_simulator(situation)
    latest = evidence.values[evidence.live][-LATEST:]
    is_missing = dict(zip(task.columns, np.isnan(latest).all(axis=0), strict=True))
    if missing := [name for name in task.formulas.unknowns(task.outputs) if is_missing[name]]:
        yield (
            f"The last {len(latest)} readings all lack {checks.listed(missing)}, so nothing "
            "confirms that part of the advice. Check the monitor."
        )
    at_reference = same(situation.reference.numpy(), evidence.X)[0] & evidence.live
    if evidence.undefined[at_reference].any():
        yield UNDEFINED
    if down := standby.out_of_order(evidence):
        yield (
            f"The instrument {checks.listed(down)} keeps failing where another one works, so the "
            "advice does without it. Check it."
        )
    if not evidence.unbiased[evidence.live].any():
        yield ONLY_BIASED


def _about_the_simulator(situation: Situation) -> Iterator[str]:
    simulation, gauges = situation.task.simulation, situation.beliefs.gauges
    if gauges.off:
        yield (
            f"The simulator does not describe {checks.listed(gauges.off)}, whatever its "
            "parameters. The advice rests on the readings, and parameters() is not to be trusted. "
            "Check its signs, units and priors."
        )
    elif simulation and gauges.calibration:
        scores = zip(simulation.priors, gauges.calibration.scores.abs(), strict=True)
        if far := [name for name, score in scores if score > IMPLAUSIBLE]:
            yield (
                f"The simulator fits the readings only with {checks.listed(far)} far outside the "
                "prior. Check its signs, units and priors."
            )


def lost_readings(situation: Situation) -> int:
    """Return for how many of the latest readings the signal has been lost, which may be none."""
    evidence = situation.evidence
    count = int((evidence.silent | evidence.suspected)[::-1].argmin())
    # A healthy machine has a few flat readings now and then.
    return count if count >= STREAK or evidence.silent[-1] or evidence.failed[-1] else 0


def is_erratic(situation: Situation) -> bool:
    """Return whether readings change in ways that neither noise nor a drift would explain."""
    model, silent = situation.model, situation.evidence.silent
    y = model.series.y.numpy()
    if model.series.t is None or len(y) < 2 * LATEST:
        return False
    episodes = (silent[1:] & ~silent[:-1]).sum()
    if episodes >= EPISODES and silent.mean() > SILENT_SHARE:
        return True
    unpredictable = model.scatter(DriftBelief.unpredictable_std)
    if unpredictable <= UNPREDICTABLE * y.std():
        return False
    moves = model.series.X.diff(dim=0).abs().amax(dim=-1).numpy()
    smallest = moves.argsort()[: len(y) // 5]
    after_small_moves = np.median(abs(np.diff(y))[smallest])
    # If the model puts most of it down to a fast drift, less calm is enough.
    blames_drift = unpredictable > 2 * situation.noise_std
    calm = 2 * CALM if blames_drift else CALM
    return bool(after_small_moves < calm * unpredictable)


def about_the_context(situation: Situation, readings: Sequence[Reading]) -> Iterator[str]:
    names, now = situation.task.space.context, situation.evidence.circumstances.context[-1]
    latest = [each.values for each in readings[-STREAK:] if not each.failed(situation.task)]
    for name, place in zip(names, now, strict=True):
        if not -BEYOND <= place <= 1 + BEYOND:
            yield (
                f"No reading was taken near this {name!r}, so the advice is a guess. Take some "
                "before you rely on it."
            )
        if latest and all(values.get(name) is None for values in latest):
            yield (
                f"The last readings all lack the context {name!r}, so its last value stood in for "
                "it. Check the sensor."
            )
