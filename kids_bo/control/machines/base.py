"""What all machines share: their interface, and the guard that every move passes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from kids_bo import checks
from kids_bo.control.description import Description
from kids_bo.tuning.driver import Halt, Outcome
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.task import Task

Say = Callable[[str], None]


class Pause(Exception):
    """Someone else has moved the machine, so the operator must say what follows."""


class Machine(ABC):
    """Moves a machine and reads it, over a link. Only `measure` writes anything.

    Attributes:
        is_seen: Whether the machine itself says where it is.
    """

    is_seen: bool

    def __init__(self, description: Description, task: Task, say: Say) -> None:
        self._description, self._task, self._say = description, task, say

    @abstractmethod
    def locate(self, readings: Sequence[Reading], start: Setting | None) -> Setting | None:
        """Return the setting at which to begin or go on, if any. Raise if it is out of bounds."""

    @abstractmethod
    def measure(self, action: dict[str, Any]) -> Outcome:
        """Move to a setting, which may name an instrument, and take a reading."""

    def close(self) -> None:  # noqa: B027
        """Let go of the machine, where it is."""

    def _require_inside(self, setting: Setting) -> None:
        """Refuse to work on a machine that is outside its bounds."""
        for name, knob in self._task.space.variables.items():
            value = setting[name]
            if name in self._task.space.numeric:
                is_inside = knob.lower <= value <= knob.upper
                allowed = f"bounds ({knob.lower:g}, {knob.upper:g})"
            else:
                is_inside = knob.clipped(value) == value
                allowed = "values"
            if not is_inside:
                raise checks.InputError(
                    f"The machine has {name} = {value!r}, outside its {allowed}, so it was left "
                    f"untouched. Move it back by hand, or change '{self._description.path}'."
                )

    def _is_one_move(self, place: Setting, setting: Setting) -> bool:
        """Return whether a setting keeps the bounds, and the step limits from a place."""
        try:
            reach = self._task.space.reach(place)
        except checks.InputError:
            return False
        numeric = self._task.space.numeric
        return all(reach[name][0] <= setting[name] <= reach[name][1] for name in numeric)

    def _guard(self, place: Setting | None, setting: Setting) -> None:
        """Halt before a move that passes a bound or, if its `place` is given, a step limit.

        The Tuner keeps these limits too, but only from where it was told that the machine is.
        """
        if not self._is_one_move(place or setting, setting):
            raise Halt(
                f"The move from {place} to {setting} would pass a bound or a step limit, so it "
                "was not made."
            )
