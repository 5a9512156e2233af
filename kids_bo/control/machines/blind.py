"""A machine that cannot be seen, but only called.

A call that failed or was cut short may have moved it, or not. So every move stays within a step of
the last call that went through, until another does. That setting is then safe from anywhere.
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

    def locate(self, readings: Sequence[Reading], start: Setting | None) -> Setting | None:
        places = [start] if start else []
        for reading in readings:
            if reading.error is not None:
                places = [*places, reading.setting]
            elif not (reading.earlier and start):
                places = [reading.setting]
        # In a journal of `Tuner.run`, failed calls may have led farther.
        while not all(self._is_one_move(place, places[0]) for place in places[1:]):
            places = places[1:]
        if not places and self._task.arguments()["max_step"]:
            raise checks.InputError(
                f"The link {self._description.link!r} cannot see where the machine is, so max_step "
                f"needs a start or a journal. Add a table [start] to '{self._description.path}'."
            )
        self._places = places
        return self._require_inside(places[0]) if places else None

    def measure(self, action: dict[str, Any]) -> Outcome:
        setting, instrument = self._task.action("the setting", action)
        if not all(self._is_one_move(place, setting) for place in self._places):
            setting = self._places[0]
        self._guard(None, setting)
        is_move = self._places != [setting]
        self._places.append(setting)
        outcome = self._shots(self._task.with_instrument(setting, instrument), is_move)
        if outcome.failure is None:
            self._places = [setting]
        return outcome

    def _shots(self, action: dict[str, Any], is_move: bool) -> Outcome:
        shots = []
        for number in range(self._description.shots):
            outcome = self._call(action)
            if outcome.failure is not None:
                return outcome
            shots.append(outcome.reading)
            if is_move and number == 0:
                time.sleep(self._description.settle)
        return outcome if len(shots) == 1 else Outcome(action, averaged(self._task, shots))
