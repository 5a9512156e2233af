"""What `ask` answers: the next setting, or a batch that follows those which are still pending."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.acquisitions.search.local import CANDIDATES, anywhere
from kids_bo.tuning.deciding import choice, standby
from kids_bo.tuning.deciding.control import control_reading
from kids_bo.tuning.deciding.goals import Action
from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.outlook import Outlook
from kids_bo.tuning.records.pairs import Pair
from kids_bo.tuning.task.instruments import cheapest
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.stance import Stance
from kids_bo.tuning.task.task import Task

# After so many readings, a name that none of them had is taken for a mistake.
PATIENCE = 10
MAX_AWAITED = 200


class Request(NamedTuple):
    setting: Setting
    instrument: str | None


class Planner:
    def __init__(self, outlook: Outlook) -> None:
        self._outlook, self._task = outlook, outlook.task

    def pair(self) -> Pair:
        """Return the pair in progress, or else a new plan of one or two settings."""
        readings = self._outlook.readings
        pair = readings[-1].pair if readings else None
        return pair if pair and pair.awaited else Pair(self._plan[0])

    def requests(self, count: int, pending: Sequence[Request] = ()) -> list[Request]:
        """Return so many requests, each within a step of the one before."""
        self._task.require_functions()
        total = count + len(pending)
        checks.integer("The number of settings, with the pending ones,", total, 0, MAX_AWAITED)
        if self._task.drift == "paired" and total > 1:
            raise checks.InputError(
                'drift="paired" reads one pair after another, so it has no batches and nothing '
                'pending. Ask for one setting at a time, or use drift="model".'
            )
        result = list(pending)
        for _ in range(count):
            result.append(self._following(result) if result else self._first())
        return result[len(pending) :]

    @cached_property
    @torch.inference_mode()
    def _plan(self) -> tuple[list[Setting], str | None]:
        """The next one or two settings, and the instrument if it matters."""
        outlook, task, stance = self._outlook, self._task, self._outlook.stance
        task.space.require_a_way_in(outlook.last)
        if stance is None or outlook.is_at_start:
            # An exact instrument tells little until it has one reading to compare with.
            exact = cheapest(task.instruments, unbiased=True) if task.instruments else None
            if task.start is None:
                task.exact.require_context()
            return [task.start or outlook.position(choice.first_point(task))], exact
        if (situation := outlook.situation) is None:
            action = self._blindly(stance.box(), stance.point[:0])
        else:
            action = control_reading(situation) or choice.choose(situation, stance.box())
        settings = []
        for point in action.points.split(1):
            settings.append(stance.toward(outlook.position(point)))
            stance = stance.after(settings[-1])
        return settings, action.instrument

    def _first(self) -> Request:
        instrument = self._plan[1] if self._task.instruments else None
        return self._request(self.pair().awaited[0], instrument, self._outlook.last)

    @torch.inference_mode()
    def _following(self, awaited: Sequence[Request]) -> Request:
        outlook, points = self._outlook, []
        stance = outlook.stance or Stance.at(self._task.space, awaited[0].setting)
        for request in awaited:
            stance = stance.after(request.setting)
            points.append(stance.point)
        if (situation := outlook.situation) is None:
            action = self._blindly(stance.box(), torch.cat(points))
        else:
            names = list(self._task.instruments)
            numbers = [names.index(name) if name else 0 for _, name in awaited]
            action = _beside(situation, stance.box(), torch.cat(points), torch.tensor(numbers))
        setting = stance.toward(outlook.position(action.points))
        return self._request(setting, action.instrument, stance.setting)

    def _blindly(self, box: Tensor, awaited: Tensor) -> Action:
        """While the objective has no model, let the instruments take turns, but not forever."""
        outlook, names = self._outlook, list(self._task.instruments)
        if len(outlook.usable) >= PATIENCE and (unread := outlook.never_read()):
            raise checks.InputError(
                f"The objective needs {checks.listed(unread)}, which no reading has had. Tell it, "
                "or correct the formula: a name that is no variable is a reading."
            )
        evidence = outlook.beliefs.evidence
        visited = torch.cat([torch.from_numpy(evidence.X[: len(outlook.readings)]), awaited])
        instrument = names[len(visited) % len(names)] if names else None
        return Action(choice.elsewhere(evidence, box, visited), instrument)

    def _request(self, setting: Setting, instrument: str | None, last: Setting | None) -> Request:
        task = self._task
        if task.instruments:
            instrument = instrument or cheapest(task.instruments)
            instrument = standby.working(self._outlook.beliefs.evidence, instrument)
        if task.exact.broken_by(setting := allowed(task, setting, last)) and task.space.now:
            # The step limit comes first, as long as there is somewhere to go.
            choice.require_an_allowed_point(task)
        return Request(setting, instrument)


def pending_requests(task: Task, pending: Any) -> list[Request]:
    """Return the settings that a user says are pending."""
    pending = pending.to_dict("records") if isinstance(pending, pd.DataFrame) else pending or ()
    if isinstance(pending, Mapping | str) or not isinstance(pending, Iterable):
        raise checks.InputError(
            f"pending must be a list of settings, but got {pending!r:.80}. Put it in a list."
        )
    actions = (task.action("a pending setting", each) for each in pending)
    return [Request(task.space.checked("a pending setting", s), name) for s, name in actions]


def allowed(task: Task, setting: Setting, last: Setting | None) -> Setting:
    """Keep the step limits and, also against rounding, the exact limits, if one step can."""
    exact, space = task.exact, task.space
    setting = space.clipped(setting, last)
    if not exact or not exact.broken_by(setting):
        return setting
    moved = exact.projected(space.points([setting]), space.box(space.reach(last)))
    options = [space.clipped(each, last) for each in (space.setting(moved[0]), last or setting)]
    return next((each for each in options if not exact.broken_by(each)), options[0])


def _beside(situation: Situation, box: Tensor, awaited: Tensor, instruments: Tensor) -> Action:
    """Return the action after `k x d` awaited points. It repeats none, if it can help it."""
    situation = situation.after(awaited)
    control = control_reading(situation)
    if control is not None and situation.is_new(control.points):
        return control
    situation = situation.expecting(instruments)
    if situation.is_new((action := choice.choose(situation, box)).points):
        return action
    others = situation.admitted(box, anywhere(box, CANDIDATES, situation.generator()))
    return Action(others[situation.model.means(others).argmax(), None]) if len(others) else action
