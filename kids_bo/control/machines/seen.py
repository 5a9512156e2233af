"""A machine in a control system: set, wait for the readbacks, settle, and average fresh shots.

What answers badly is a failed reading. What does not answer in time halts the run.
"""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from kids_bo import checks
from kids_bo.control.description import Description
from kids_bo.control.links.base import Channels
from kids_bo.control.machines.base import Machine, Pause, Say
from kids_bo.control.machines.polling import Poller
from kids_bo.control.machines.wiring import Wiring
from kids_bo.tuning.driver import Halt, Outcome
from kids_bo.tuning.records.readings import Reading, averaged, has_failed, latest_context
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.task import Task

# A record may hold a setpoint in single precision.
ROUNDING = 2e-7
# In seconds, how long a setpoint may take to show what was written.
ECHO = 1.0
MAX_CLAMPS = 5


class Invalid(Exception):
    """The control system says that its values are no readings."""


class SeenMachine(Machine):
    is_seen = True

    def __init__(self, description: Description, task: Task, say: Say, link: Channels) -> None:
        super().__init__(description, task, say)
        self._link, self._wiring = link, Wiring(description, task)
        self._poller = Poller(link, description.timeout, say)
        self._held: dict[str, Any] = {}  # The setpoints, as we found or left them.
        self._clamps = 0  # In a row.
        self._unknown: set[str] = set()  # The contexts that have no earlier value to stand in.

    def locate(self, readings: Sequence[Reading], start: Setting | None) -> Setting:
        self._poller.connect(self._wiring.names)
        if locked := [n for n in self._wiring.set.values() if not self._link.is_writable(n)]:
            raise checks.InputError(
                f"{checks.listed(locked)} may not be written from here. Ask for the right to."
            )
        for name in filter(self._is_number, self._wiring.names):
            checks.scalar(f"The value of {name!r}", self._poller.get(name).value)
        for key, name in self._wiring.set.items():
            self._require_room(key, name)
        self._unknown = set(self._task.space.context) - latest_context(self._task, readings).keys()
        self._held = self._setpoints(readings[-1].setting if readings else start or {})
        return self._require_inside(self._setting)

    def measure(self, action: dict[str, Any]) -> Outcome:
        # Nothing moves while a monitor is away.
        self._poller.connect(self._wiring.names)
        self._wait_until_ready()
        self._require_untouched()
        self._write(self._held | action)
        try:
            values, readbacks = self._reading(), self._readbacks()
        except Halt as halt:
            return Outcome(dict(self._held), failure=halt)
        self._unknown = {key for key in self._unknown if values[key] is None}
        needed = [*self._task.needed, *self._unknown]
        lacking = [self._wiring.read[key] for key in needed if values[key] is None]
        invalid = Invalid(f"{checks.listed(lacking)} is INVALID, or no number")
        failure = invalid if self._unknown or has_failed(self._task, values) else None
        return Outcome(dict(self._held), values, readbacks, failure)

    def close(self) -> None:
        self._link.close()

    @property
    def _setting(self) -> Setting:
        return {key: self._held[key] for key in self._task.space.variables}

    def _is_number(self, name: str) -> bool:
        """The other names hold a category, or are only logged."""
        task, wiring = self._task, self._wiring
        words = [wiring.set[key] for key in task.keys if key not in task.space.numeric]
        logged = [each for key, each in wiring.read.items() if key not in task.names]
        return name not in words + logged

    def _require_room(self, key: str, name: str) -> None:
        """Refuse a record that cannot hold each value of its knob."""
        knob = self._task.space.variables.get(key)
        if key in self._task.space.numeric:
            is_whole = knob and knob.grid and knob.grid.is_whole
            if isinstance(self._poller.get(name).value, Integral) and not is_whole:
                raise checks.InputError(
                    f"{name!r} holds whole numbers, and would cut off those of {key}. Give {key} "
                    "whole bounds and step = 1."
                )
        elif states := self._link.states(name):
            for value in knob.stored["values"] if knob else self._task.instruments:
                checks.one_of(f"state of {name!r}:", value, states)

    def _setpoints(self, expected: dict[str, Any]) -> dict[str, Any]:
        """Read the setpoints. One that differs only by rounding keeps the digits expected."""
        result = {}
        for key, name in self._wiring.set.items():
            is_number = key in self._task.space.numeric
            value = self._poller.get(name, as_text=not is_number).value
            if is_number:
                value = checks.finite(f"The setpoint {name!r}", value)
                knob = self._task.space.variables[key]
                twins = expected.get(key, value), knob.clipped(value), value
                value = next(t for t in twins if math.isclose(t, value, rel_tol=ROUNDING))
            result[key] = value
        return result

    def _require_untouched(self) -> None:
        if moved := _differences(self._held, self._setpoints(self._held)):
            raise Pause(f"Someone else changed a setpoint, or its IOC restarted: {moved}.")

    def _write(self, wanted: dict[str, Any]) -> None:
        if wanted == self._held:
            return
        if self._clamps >= MAX_CLAMPS:
            raise Halt(f"{MAX_CLAMPS} writes in a row were clamped. Narrow the bounds.")
        self._guard(self._require_inside(self._setting), wanted)
        for key, name in self._wiring.set.items():
            if wanted[key] != self._held[key]:
                self._poller.put(name, wanted[key])
        self._poller.until(lambda: self._setpoints(wanted) == wanted, ECHO)
        self._held = self._setpoints(wanted)
        clamped = _differences(wanted, self._held)
        self._clamps = self._clamps + 1 if clamped else 0
        if clamped:
            self._say(
                f"Warning: a setpoint was clamped or refused: {clamped}. It is read where it is. "
                "Keep its bounds within the record's drive limits."
            )

    def _reading(self) -> dict[str, Any]:
        """Begin again whenever the machine stops being ready."""
        while True:
            shots = self._shots() if self._settle() else None
            self._require_untouched()
            if shots is not None:
                return averaged(self._task, shots)
            self._wait_until_ready()

    def _shots(self) -> list[dict[str, Any]] | None:
        """Return `None` if the machine is not ready throughout.

        A value is fresh once its stamp differs from that after settling, so no clocks need agree.
        """
        read = self._wiring.read
        fresh = {read[key] for key in self._task.readings if key in read}
        samples, shots = {name: self._poller.get(name) for name in fresh}, []
        for _ in range(self._description.shots):
            if (updated := self._poller.updates(samples, self._is_ready)) is None:
                return None
            samples = updated
            shot = {key: samples.get(name) or self._poller.get(name) for key, name in read.items()}
            shots.append({key: each.value if each.is_valid else None for key, each in shot.items()})
        return shots if self._is_ready() else None

    def _readbacks(self) -> Setting:
        samples = {key: self._poller.get(each.name) for key, each in self._wiring.readback.items()}
        return {key: float(s.value) if s.is_valid else math.nan for key, s in samples.items()}

    def _settle(self) -> bool:
        """Wait for the readbacks, and then some more. Return false if the machine is not ready."""

        def is_over() -> bool:
            self._require_untouched()
            return not (self._is_ready() and self._lagging())

        timeout = self._description.timeout
        if not self._poller.until(is_over, timeout) and (lagging := self._lagging()):
            raise Halt(
                f"A knob is stuck: after {timeout:g} s {'; '.join(lagging)}. Check its supply, or "
                "raise its tolerance or machine.timeout."
            )
        return not self._poller.until(lambda: not self._is_ready(), self._description.settle)

    def _lagging(self) -> list[str]:
        result = []
        for key, value in self._readbacks().items():
            (name, tolerance), setpoint = self._wiring.readback[key], self._held[key]
            if not abs(value - setpoint) <= tolerance:
                shown = "INVALID" if math.isnan(value) else f"{value:.6g}"
                result.append(
                    f"the readback of {key}, {name!r}, is {shown} and not within {tolerance:g} of "
                    f"{setpoint:.6g}"
                )
        return result

    def _is_ready(self) -> bool:
        if self._wiring.ready is None:
            return True
        sample = self._poller.get(self._wiring.ready)
        return sample.is_valid and abs(sample.value) > 0

    def _wait_until_ready(self) -> None:
        if not self._is_ready():
            self._say(f"Waiting: the machine is not ready ({self._wiring.ready} is 0 or INVALID).")
            self._poller.until(self._is_ready, math.inf)
            self._say("The machine is ready again.")


def _differences(expected: dict[str, Any], found: dict[str, Any]) -> str:
    changed = [key for key in found if found[key] != expected[key]]
    return ", ".join(f"{key} is {found[key]!r} and not {expected[key]!r}" for key in changed)
