"""Control readings: when to go back and ask the machine, and not the model.

Each check returns the `1 x d` point that it wants read, or `None`. A check goes on wanting it, step
after step, until it has been read, so no state is needed for the walk.
"""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from kids_bo.acquisitions.search.local import anywhere
from kids_bo.tuning.deciding import standby, vouching
from kids_bo.tuning.deciding.goals import Action
from kids_bo.tuning.deciding.route import is_passable, route
from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.model.places import same
from kids_bo.tuning.task.axes import STEP
from kids_bo.tuning.task.grids import ROUNDING
from kids_bo.tuning.task.instruments import cheapest

# While it waits, the Tuner probes half a step around, and a whole step after so many readings.
LONG_WAIT = 20
# Of each so many readings in a wait, the last two are at or toward the reference.
WAITING_CYCLE = 6
# So many random probes are drawn, and the first that is passable is read.
PROBES = 20
# A signal is being lost if the latest readings are far below the best of the recent ones.
LATEST, RECENT = 3, 20
# The reference is due after this many times the length of the trip, and at least so many readings.
PATIENCE, LEAST_INTERVAL = 4, 8
# In standard deviations of the noise, a change that is worth a check.
NOTABLE = 3
# One reading in so many may try another click of a coarse knob, from so many readings on.
CLICKING_CYCLE, FIRST_CLICK = 3, 12


def control_reading(situation: Situation) -> Action | None:
    """Return the next action on the way to a control reading, if one is due.

    A doubt about the latest readings is put to the instrument that raised it.
    """
    if (other := standby.second_opinion(situation.evidence)) is not None:
        return Action(situation.here, other)
    if len(situation.unvouched) and situation.is_at(situation.unvouched):
        exact = cheapest(situation.task.instruments, unbiased=True)
        if exact not in standby.out_of_order(situation.evidence):
            return Action(situation.here, exact)
    if (point := _control_point(situation)) is None:
        return None
    return Action(point, _doubted_instrument(situation))


def _doubted_instrument(situation: Situation) -> str | None:
    evidence, names = situation.evidence, list(situation.task.instruments)
    doubted = (evidence.silent | evidence.suspected | situation.beliefs.too_good)[-LATEST:]
    instruments = evidence.shots.instrument[-LATEST:][doubted]
    return names[instruments[-1]] if names and len(instruments) else None


def _control_point(situation: Situation) -> Tensor | None:
    beliefs, here = situation.beliefs, situation.here
    for goal in _goals(situation):
        if (stops := route(beliefs, here, goal, situation.task.caution)) is not None:
            return stops[:1]
        # Deep in trouble no way is clear, and the straight one is the shortest.
        if not beliefs.good[-LATEST:].any() and goal.equal(situation.best):
            return situation.task.space.line(here, goal)[:1]
    return None


def _goals(situation: Situation) -> Iterator[Tensor]:
    if not len(situation.best):
        return
    checks: list[Callable[[Situation], Tensor | None]] = [_wait, _suspect, _opening, _glitch, _luck]
    if situation.task.drift in ("model", "moving"):
        checks += [_reference, _fading_signal]
    if situation.task.space.clicks:
        checks += [_other_click]
    for check in checks:
        if (goal := check(situation)) is not None and len(goal):
            yield situation.task.space.snapped(goal)


def _wait(situation: Situation) -> Tensor | None:
    """While the machine is silent, alternate the best setting with probes that could wake it.

    The repeats show the noise, so that a response to the probes can be told from it.
    """
    waited = int(situation.evidence.silent[::-1].argmin())
    if not waited:
        return None
    if not situation.is_at(situation.best):
        return situation.best
    probes = _probes(situation, waited)
    probes = probes[is_passable(situation.beliefs, probes, situation.task.caution)]
    return probes[:1] if len(probes) else situation.best


def _probes(situation: Situation, waited: int) -> Tensor:
    """Return a step toward the reference if that is due, or else points around the best."""
    space, best, reference = situation.task.space, situation.best, situation.reference
    if waited % WAITING_CYCLE >= WAITING_CYCLE - 2 and not situation.is_at(reference):
        return space.line(best, reference)[:1]
    radius = STEP * (1 + min(waited / LONG_WAIT, 1)) / 2
    return space.snapped(anywhere(space.near(best, radius), PROBES, situation.generator()))


def _suspect(situation: Situation) -> Tensor | None:
    """If the latest readings look silent, read the best setting from before them."""
    beliefs, suspected = situation.beliefs, situation.evidence.suspected
    if not suspected.any():
        return None
    instrument = situation.evidence.shots.instrument
    before = beliefs.good & ~suspected & (instrument == instrument[suspected][-1])
    return vouching.safest(beliefs, situation.ranked(before))[:1]


def _opening(situation: Situation) -> Tensor | None:
    """If the first readings were flat until a leap, read one of their settings again.

    The machine may have been off, and then they say nothing of the reference.
    """
    evidence = situation.evidence
    settings = torch.from_numpy(evidence.X[evidence.unchecked_opening & situation.is_inside])
    if not len(settings):
        return None
    nearest = settings[torch.cdist(situation.best, settings).argmin(), None]
    return nearest.clamp(*situation.task.space.box())


def _glitch(situation: Situation) -> Tensor | None:
    """Repeat a reading that was too good. With another in between, a peak differs from a glitch."""
    X = situation.evidence.X
    if len(X) < 4 or not situation.beliefs.too_good[-2]:
        return None
    suspect, two_before = X[-2:-1], X[-4:-3]
    if same(suspect, two_before):  # It was itself such a repeat.
        return None
    return torch.from_numpy(suspect).clamp(*situation.task.space.box())


def _luck(situation: Situation) -> Tensor | None:
    """Where limits break wildly, repeat a promising setting until it has a record."""
    beliefs, evidence = situation.beliefs, situation.evidence
    if not evidence.wild.any():
        return None
    favourite = situation.ranked(beliefs.good)[:1]
    standing = vouching.standings(beliefs, favourite).max(initial=vouching.Standing.REFUTED)
    unsettled = vouching.Standing.REFUTED < standing < vouching.Standing.VOUCHED
    lacks_a_record = same(favourite.numpy(), evidence.X).sum() < vouching.RECORD
    return favourite if unsettled and lacks_a_record else None


def _reference(situation: Situation) -> Tensor | None:
    """Read the reference if the drift since its last reading matters, or nothing shows."""
    reference = situation.reference
    visits = situation.visits(reference)
    last_visit = visits[-1] if len(visits) else 0
    is_within_bounds = reference.clamp(*situation.task.space.box()).equal(reference)
    if not is_within_bounds or not _is_reference_due(situation, last_visit):
        return None
    drifted = abs(situation.drift[-1] - situation.drift[last_visit])
    matters = drifted > max(situation.lead(situation.best) / 2, NOTABLE * situation.noise_std)
    return reference if matters or situation.shows_nothing else None


def _is_reference_due(situation: Situation, last_visit: int) -> bool:
    """Visits grow rarer as a run goes on, unless it shows nothing. Takes a row of the model."""
    readings_before = int(situation.model.series.source[last_visit])
    readings_since = len(situation.evidence.X) - 1 - readings_before
    round_trip = 2 * situation.task.space.steps(situation.best, situation.reference)
    interval = max(PATIENCE * round_trip, LEAST_INTERVAL)
    if not situation.shows_nothing:
        interval = max(interval, readings_before // 2)
    # Each try is only so long, since a machine that never arrives must not be asked forever.
    return readings_since >= interval and readings_since % interval <= round_trip + LATEST


def _fading_signal(situation: Situation) -> Tensor | None:
    """If the readings have fallen and the model blames the drift, read the recent best again."""
    series, shots = situation.model.series, situation.evidence.X
    y = series.y.numpy()
    # One repeat among the latest shots has just put the question.
    if len(y) <= LEAST_INTERVAL or same(shots[-2 * LATEST :], shots).sum() > 2 * LATEST:
        return None
    recent = np.arange(len(y))[-RECENT:-LATEST]
    top = recent[y[recent].argmax()]
    fall = y[top] - y[-LATEST:].max()
    steep = fall > max(NOTABLE * situation.noise_std, np.ptp(y[recent]) / 2)
    if not steep or situation.drift[top] - situation.drift[-1] <= fall / 2:
        return None
    return series.X[top, None].clamp(*situation.task.space.box())


def _other_click(situation: Situation) -> Tensor | None:
    """Try each coarse knob one click from the best. No smooth model can rule such a setting out."""
    space, visited = situation.task.space, torch.from_numpy(situation.evidence.X)
    visited = torch.cat([visited, situation.awaited])
    if len(visited) < FIRST_CLICK or len(visited) % CLICKING_CYCLE:
        return None
    others = situation.admitted(space.box(), space.neighbours(situation.best))
    is_untried = torch.cdist(others, visited, p=torch.inf).amin(dim=-1) > STEP
    others = others[is_untried & (space.distances(situation.here, others) <= 1 + ROUNDING)]
    return others[situation.model.means(others).argmax(), None] if len(others) else None
