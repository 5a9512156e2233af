"""A machine that cannot be seen, but only called.

A call that failed or was cut short may have moved it, or not. The *safe* setting is that of the
last call that went through. Every later call stays within a step of it, so the machine can always
return there in one move. It does so in place of any move that might be too long.
"""

import time
from collections.abc import Sequence
from typing import Any

from kids_bo import checks
from kids_bo.control.description import Description
from kids_bo.control.links.base import Caller
from kids_bo.control.machines.base import Machine, Say
from kids_bo.tuning.driver import Outcome, calling
from kids_bo.tuning.records.readings import Reading, averaged
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.task import Task


class BlindMachine(Machine):
    is_seen = False

    def __init__(self, description: Description, task: Task, say: Say, link: Caller) -> None:
        super().__init__(description, task, say)
        self._call = calling(link)
        self._places: list[Setting] = []  # Where it may be, with the safe one first.
        self._is_astray = False  # Whether it may also be anywhere within a step of the safe one.

    def locate(self, readings: Sequence[Reading], start: Setting | None) -> Setting | None:
        places = _possible_places(readings, start)
        path = self._description.path
        has_steps = bool(self._task.arguments()["max_step"])
        if not places and has_steps:
            raise checks.InputError(
                f"The link {self._description.link!r} cannot see where the machine is, so max_step "
                f"needs a start or a journal. Add a table [start] to '{path}'."
            )
        if not places:
            return None
        safe = places[0]
        self._require_inside(safe)
        if has_steps and not all(self._is_one_move(each, safe) for each in places):
            raise checks.InputError(
                f"The last calls failed, so the machine may be at {safe} or more than a step "
                f"from there, and it was left untouched. Put the earlier limits back in '{path}', "
                "or give its true setting as start, with a new --journal."
            )
        self._places = places
        # An earlier run may have ended in a call that was cut short, which is in no journal.
        self._is_astray = has_steps and bool(readings)
        return safe

    def measure(self, action: dict[str, Any]) -> Outcome:
        setting, instrument = self._task.action("the setting", action)
        if self._is_astray or not all(self._is_one_move(each, setting) for each in self._places):
            setting = self._places[0]
        self._guard(None, setting)
        is_move = self._is_astray or self._places != [setting]
        self._places.append(setting)
        outcome = self._shots(self._task.with_instrument(setting, instrument), is_move)
        if outcome.failure is None:
            self._places = [setting]
            self._is_astray = False
        return outcome._replace(is_there=outcome.failure is None or not is_move)

    def _shots(self, action: dict[str, Any], is_move: bool) -> Outcome:
        """Call once for each shot, and average. One failed call fails the whole reading."""
        shots = []
        for number in range(self._description.shots):
            outcome = self._call(action)
            if outcome.failure is not None:
                return outcome
            shots.append(outcome.reading)
            if is_move and number == 0:
                time.sleep(self._description.settle)
        return outcome if len(shots) == 1 else Outcome(action, averaged(self._task, shots))


def _possible_places(readings: Sequence[Reading], start: Setting | None) -> list[Setting]:
    """Return the safe setting, and after it those of the calls that have failed since."""
    places = [start] if start else []
    for reading in readings:
        if reading.error is not None:
            places.append(reading.setting)
        # Data from before the run says less about the position than a start does.
        elif not (reading.earlier and start):
            places = [reading.setting]
    return places
