"""Reasons not to rely on a recommendation, as sentences for an operator."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from torch import Tensor

from kids_bo import checks
from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.tuning.deciding import standby, vouching
from kids_bo.tuning.deciding.gain import Gain, is_confirmed
from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.model import oddities
from kids_bo.tuning.model.places import SAME, same
from kids_bo.tuning.model.shots import setpoints_and_readbacks, strays
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.space import STEP, Setting
from kids_bo.tuning.task.task import Task

# Something that happens in each of so many readings keeps happening.
STREAK = 6
# After so many readings the moves are large, and a live machine should have responded.
LONG_ENOUGH = 25
# The model no longer fits if its errors on the latest readings are this many standard deviations.
LATEST, MISFIT = 10, 3.0
# A machine is erratic if it fell silent this often, in episodes that make up this share of the run,
EPISODES, SILENT_SHARE = 3, 0.1
# or if this share of its readings' spread is unpredictable, and yet small moves change them by less
# than this share of that. Noise would not spare the small moves, as backlash does.
UNPREDICTABLE, CALM = 0.15, 0.42
# In its prior's standard deviations, a parameter that is too far out to believe.
IMPLAUSIBLE = 5.0

UNCONFIRMED = (
    "The gain was never confirmed: it rests on the estimated drift. Read the reference and the "
    'recommended setting one right after the other, as run(..., finish="best") does.'
)
ERRATIC = (
    "The readings no longer fit the model: the same setting does not give the same reading, so "
    "the gain may not be real. Look for backlash, hysteresis, or a signal that comes and goes."
)
MISFITTING = (
    "The readings no longer fit the model: the latest are far from what it expects. Check the "
    "machine, and take more readings before you rely on the gain."
)
SORTED = (
    "The rows look sorted by result, so their order says nothing about time, and no drift was "
    "removed from them. Give their times, or put them back in the order of reading."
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
UNDEFINED = "The objective is undefined at the reference, so the gain means nothing."
UNSAFE = (
    "The recommended setting kept the limits when it was read, but the readings around it suggest "
    "that this was luck. Read it a few more times before you rely on it."
)


def about_the_advice(situation: Situation, point: Tensor, gain: Gain) -> Iterator[str]:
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
    if evidence.sorted_rows:
        yield SORTED
    if not is_confirmed(situation, point, gain):
        yield UNCONFIRMED
    misfit = max(part.surprises()[-LATEST:].square().mean() for part in situation.model.parts)
    if beliefs.outliers[-LATEST:].sum() > LATEST // 3 or misfit > MISFIT**2:
        yield MISFITTING
    if (inside := int(situation.is_inside.sum())) < len(evidence.X) / 4 or not len(
        situation.visits(situation.best)
    ):
        yield (
            f"Only {inside} of {len(evidence.X)} readings were taken within the bounds, so few or "
            "none vouch for the advice. Check that settings and bounds have the same units."
        )
    elif vouching.standings(beliefs, situation.best)[0] < vouching.Standing.LIKELY:
        yield UNSAFE


def about_the_readings(situation: Situation) -> Iterator[str]:
    """Say where the simulator, an instrument or one of several monitors lets the advice down."""
    task, evidence, gauges = situation.task, situation.evidence, situation.beliefs.gauges
    if task.absent:
        yield (
            f"This run had Python functions ({', '.join(task.absent)}) that were not passed again, "
            "so the advice rests on the stored readings alone."
        )
    if gauges.off:
        yield (
            f"The simulator does not describe {checks.listed(gauges.off)}, whatever its "
            "parameters. The advice rests on the readings, and parameters() is not to be trusted. "
            "Check its signs, units and priors."
        )
    elif task.simulation and gauges.calibration:
        scores = zip(task.simulation.priors, gauges.calibration.scores.abs(), strict=True)
        if far := [name for name, score in scores if score > IMPLAUSIBLE]:
            yield (
                f"The simulator fits the readings only with {checks.listed(far)} far outside the "
                "prior. Check its signs, units and priors."
            )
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
    if (np.diff(silent.astype(int)) > 0).sum() >= EPISODES and silent.mean() > SILENT_SHARE:
        return True
    unpredictable = model.scatter(DriftBelief.unpredictable_std)
    if unpredictable <= UNPREDICTABLE * y.std():
        return False
    moves = model.series.X.diff(dim=0).abs().amax(dim=-1).numpy()
    after_small_moves = np.median(abs(np.diff(y))[moves.argsort()[: len(y) // 5]])
    blames_drift = unpredictable > 2 * situation.noise_std
    return bool(after_small_moves < CALM * (1 + blames_drift) * unpredictable)


def about_the_knobs(
    task: Task, readings: Sequence[Reading], asked: Callable[[int], Setting | None]
) -> Iterator[str]:
    """Say which knobs do not follow.

    Args:
        asked: Gives the suggestion that followed a number of readings.
    """
    if len(readings) <= STREAK:
        return
    names = np.array(task.space.free)
    stray = (abs(strays(task, readings)[-STREAK:]) > STEP / 2).mean(axis=0) >= 0.5
    stray |= _stuck_knobs(task, readings)
    if stray.any():
        yield (
            f"The readback of {checks.listed(names[stray].tolist())} does not follow the "
            "setpoint. Look for a supply that is stuck or at its limit."
        )
    if (missing := _missing_knobs(task, readings, asked)).any():
        yield (
            f"The settings told keep missing the ones asked for, in "
            f"{checks.listed(names[missing].tolist())}. Tell the setpoint as the setting, and what "
            "the knob reached as readback=."
        )


def _stuck_knobs(task: Task, readings: Sequence[Reading]) -> np.ndarray:
    """Mark the knobs whose readback has stood still since their setpoint was a step away."""
    setpoints, readbacks = setpoints_and_readbacks(task, readings[::-1])
    asked, moved = (np.fmax.accumulate(abs(each - each[0])) for each in (setpoints, readbacks))
    return ((asked > STEP) & (moved < STEP / 5) & ~np.isnan(readbacks)).any(axis=0)


def _missing_knobs(
    task: Task, readings: Sequence[Reading], asked: Callable[[int], Setting | None]
) -> np.ndarray:
    """Mark the knobs that missed every late suggestion, in a run that was following them.

    A run was if other knobs hit, or if the misses are small or steady. A scan by hand is neither.
    """
    missing, wanted, told = np.ones(len(task.space.free), bool), [], []
    for count in range(len(readings) - 1, len(readings) - 1 - STREAK, -1):
        if readings[count].earlier or (suggestion := asked(count)) is None:
            return ~np.ones_like(missing)
        points = task.space.points([suggestion, readings[count].setting]).numpy()
        wanted.append(points[0])
        told.append(points[1])
        missing &= abs(points[1] - points[0]) > 2 * SAME
        if not missing.any():
            return missing
    misses = np.array(told) - np.array(wanted)
    others_hit = ((abs(misses) <= 2 * SAME).all(axis=0) & (np.ptp(wanted, axis=0) > STEP / 4)).any()
    steady = misses.std(axis=0) < 0.1 * abs(misses.mean(axis=0))
    follows = misses.std(axis=0) < 0.3 * np.std(wanted, axis=0)
    return missing & (others_hit | (steady | follows)[missing].all())
