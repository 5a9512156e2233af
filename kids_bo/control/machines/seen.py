"""A machine in a control system: set, wait for the readbacks, settle, and average fresh shots.

A value that is invalid makes a failed reading. One that does not come in time halts the run.
"""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from kids_bo import checks
from kids_bo.control.description import Description
from kids_bo.control.links.base import Channels, Sample
from kids_bo.control.machines.base import Machine, Pause, Say
from kids_bo.control.machines.polling import Poller
from kids_bo.control.machines.wiring import Wiring
from kids_bo.tuning.driver import Halt, Outcome
from kids_bo.tuning.records.readings import Reading, averaged, has_failed, latest_context
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.task import Task

# The relative error of a setpoint that its record holds in single precision.
ROUNDING = 2e-7
# In seconds, how long a setpoint may take to show what was written.
ECHO = 1.0
# So many clamped writes in a row stop the run.
MAX_CLAMPS = 5


class Invalid(Exception):
    """The control system says that its values are no readings."""


class SeenMachine(Machine):
    is_seen = True

    def __init__(self, description: Description, task: Task, say: Say, link: Channels) -> None:
        super().__init__(description, task, say)
        self._link = link
        self._wiring = Wiring(description, task)
        self._poller = Poller(link, description.timeout, say)
        self._held: dict[str, Any] = {}  # The setpoints, as we found or left them.
        self._clamps = 0  # How many writes in a row were clamped.
        # The contexts that were never read, so that no earlier value can stand in for them.
        self._unread: set[str] = set()

    def locate(self, readings: Sequence[Reading], start: Setting | None) -> Setting:
        self._poller.connect(self._wiring.names)
        self._require_fitting_records()
        known = latest_context(self._task, readings)
        self._unread = set(self._task.space.context) - known.keys()
        expected = readings[-1].setting if readings else start
        self._held = self._setpoints(expected or {})
        self._require_inside(self._setting)
        return self._setting

    def measure(self, action: dict[str, Any]) -> Outcome:
        # Nothing moves while a monitor is away.
        self._poller.connect(self._wiring.names)
        self._wait_until_ready()
        self._require_untouched()
        self._write(self._held | action)
        try:
            values = self._reading()
            readbacks = self._readbacks()
        except Halt as halt:
            return Outcome(dict(self._held), failure=halt)
        self._unread = {key for key in self._unread if values[key] is None}
        return Outcome(dict(self._held), values, readbacks, self._failure(values))

    def close(self) -> None:
        self._link.close()

    @property
    def _setting(self) -> Setting:
        return {key: self._held[key] for key in self._task.space.variables}

    def _failure(self, values: dict[str, Any]) -> Invalid | None:
        """Return why some values are no reading, or `None` if they are one."""
        if not (self._unread or has_failed(self._task, values)):
            return None
        needed = [*self._task.needed, *self._unread]
        lacking = [self._wiring.read[key] for key in needed if values[key] is None]
        return Invalid(f"{checks.listed(lacking)} is INVALID, or no number")

    def _require_fitting_records(self) -> None:
        """Refuse records that may not be written, or that do not hold what the task needs."""
        locked = [name for name in self._wiring.set.values() if not self._link.is_writable(name)]
        if locked:
            raise checks.InputError(
                f"{checks.listed(locked)} may not be written from here. Ask for the right to."
            )
        for name in filter(self._must_be_number, self._wiring.names):
            checks.scalar(f"The value of {name!r}", self._poller.get(name).value)
        for key, name in self._wiring.set.items():
            self._require_room(key, name)

    def _must_be_number(self, name: str) -> bool:
        """Return false for a name that holds a category, or that is only logged."""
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
            # The one key that is no knob chooses the instrument.
            values = knob.stored["values"] if knob else self._task.instruments
            for value in values:
                checks.one_of(f"state of {name!r}:", value, states)

    def _setpoints(self, expected: dict[str, Any]) -> dict[str, Any]:
        return {key: self._setpoint(key, expected.get(key)) for key in self._wiring.set}

    def _setpoint(self, key: str, expected: Any) -> Any:
        """Read a setpoint. Undo any rounding of the value expected, a bound or a grid's value."""
        name = self._wiring.set[key]
        if key not in self._task.space.numeric:
            return self._poller.get(name, as_text=True).value
        value = checks.finite(f"The setpoint {name!r}", self._poller.get(name).value)
        nearest_allowed = self._task.space.variables[key].clipped(value)
        for meant in expected, nearest_allowed:
            if meant is not None and math.isclose(meant, value, rel_tol=ROUNDING):
                return meant
        return value

    def _require_untouched(self) -> None:
        if moved := _differences(self._held, self._setpoints(self._held)):
            raise Pause(f"Someone else changed a setpoint, or its IOC restarted: {moved}.")

    def _write(self, wanted: dict[str, Any]) -> None:
        if wanted == self._held:
            return
        if self._clamps >= MAX_CLAMPS:
            raise Halt(f"{MAX_CLAMPS} writes in a row were clamped. Narrow the bounds.")
        self._require_inside(self._setting)
        self._guard(self._setting, wanted)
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
        """Settle, and average the shots. Begin again whenever the machine stops being ready."""
        while True:
            shots = self._shots() if self._settle() else None
            self._require_untouched()
            if shots is not None:
                return averaged(self._task, shots)
            self._wait_until_ready()

    def _shots(self) -> list[dict[str, Any]] | None:
        """Return the shots of one reading, or `None` unless the machine is ready throughout.

        A value is fresh once its stamp differs from that after settling, so no clocks need agree.
        """
        read = self._wiring.read
        # Contexts and logged values may seldom change, so only the readings must be fresh.
        awaited = {read[key] for key in self._task.readings if key in read}
        samples = {name: self._poller.get(name) for name in awaited}
        shots = []
        for _ in range(self._description.shots):
            fresh = self._poller.updates(samples, self._is_ready)
            if fresh is None:
                return None
            shots.append(self._shot(fresh))
            samples = fresh
        return shots if self._is_ready() else None

    def _shot(self, fresh: dict[str, Sample]) -> dict[str, Any]:
        """Complete the fresh samples by the other names to be read. An invalid value is `None`."""
        shot = {}
        for key, name in self._wiring.read.items():
            sample = fresh[name] if name in fresh else self._poller.get(name)
            shot[key] = sample.value if sample.is_valid else None
        return shot

    def _readbacks(self) -> Setting:
        samples = {key: self._poller.get(each.name) for key, each in self._wiring.readback.items()}
        return {key: float(s.value) if s.is_valid else math.nan for key, s in samples.items()}

    def _settle(self) -> bool:
        """Wait for the readbacks, and then for `settle`. Return false if it stops being ready."""
        self._wait_for_readbacks()
        is_lost = self._poller.until(lambda: not self._is_ready(), self._description.settle)
        return not is_lost

    def _wait_for_readbacks(self) -> None:
        """Wait until all have arrived, or until the machine is not ready."""

        def is_over() -> bool:
            self._require_untouched()
            return not self._is_ready() or not self._lagging()

        timeout = self._description.timeout
        if self._poller.until(is_over, timeout):
            return
        if lagging := self._lagging():
            raise Halt(
                f"A knob is stuck: after {timeout:g} s {'; '.join(lagging)}. Check its supply, or "
                "raise its tolerance or machine.timeout."
            )

    def _lagging(self) -> list[str]:
        """Describe each readback that is invalid, or not within its tolerance of the setpoint."""
        result = []
        for key, value in self._readbacks().items():
            name, tolerance = self._wiring.readback[key]
            setpoint = self._held[key]
            if math.isnan(value) or abs(value - setpoint) > tolerance:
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
