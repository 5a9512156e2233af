"""The limits that hold whatever the Tuner asks for, tried on a control system in memory."""

from pathlib import Path

import pytest

from kids_bo import Tuner
from kids_bo.checks import InputError
from kids_bo.control.description import Description
from kids_bo.control.links.base import Channels, Sample
from kids_bo.control.machines.base import Pause
from kids_bo.control.machines.seen import SeenMachine
from kids_bo.tuning.driver import Halt

TOML = """
maximize = "y"
variables.a = [0, 10]
max_step.a = 1
[machine]
link = "epics"
timeout = 0.05
ready = "READY"
set.a = "SET"
readback.a = { name = "NOW", tolerance = 0.1 }
read.y = "Y"
"""


class Memory(Channels):
    """A knob whose readback misses its setpoint by `lag`. Each value is fresh."""

    def __init__(self, position):
        self.values = {"SET": position, "READY": 1, "Y": 0.0}
        self.lag, self.invalid, self.writes = 0, set(), []

    def get(self, name, as_text=False):
        value = self.values["SET"] + self.lag if name == "NOW" else self.values[name]
        return Sample(value, object(), name not in self.invalid)

    def put(self, name, value):
        self.writes.append(value)
        self.values[name] = value


class Waits(Exception):
    pass


def say(text):
    """Without this, a machine that is not ready would be waited for without end."""
    raise Waits(text)


def located(position):
    Path("m.toml").write_text(TOML)
    description, link = Description(Path("m.toml")), Memory(position)
    machine = SeenMachine(description, Tuner(**description.arguments)._task, say, link)
    assert machine.locate([], {"a": 2.0}) == {"a": position}
    return machine, link


@pytest.mark.parametrize("position", [-0.01, 10.01])
def test_a_machine_beyond_either_bound_is_refused(position):
    with pytest.raises(InputError, match="outside its bounds"):
        located(position)


@pytest.mark.parametrize(
    ("position", "allowed", "refused"),
    [(5.0, 6.0, 6.01), (5.0, 4.0, 3.99), (9.5, 10.0, 10.01), (0.5, 0.0, -0.01)],
)
def test_no_write_passes_a_bound_or_a_step_from_the_live_setpoint(position, allowed, refused):
    machine, link = located(position)
    with pytest.raises(Halt, match="would pass a bound or a step limit"):
        machine.measure({"a": refused})
    assert machine.measure({"a": allowed}).failure is None
    assert link.writes == [allowed]


@pytest.mark.parametrize(
    ("lag", "is_stuck"), [(0.09, False), (-0.09, False), (0.11, True), (-0.11, True)]
)
def test_a_readback_must_come_within_its_tolerance(lag, is_stuck):
    machine, link = located(5.0)
    link.lag = lag
    assert ("stuck" in str(machine.measure({"a": 5.5}).failure)) == is_stuck


def test_an_invalid_readback_has_not_arrived():
    machine, link = located(5.0)
    link.invalid = {"NOW"}
    assert "is INVALID and not within 0.1" in str(machine.measure({"a": 5.5}).failure)


def test_a_change_between_two_readings_is_not_overwritten():
    machine, link = located(5.0)
    link.values["SET"] = 5.2
    with pytest.raises(Pause, match=r"a is 5\.2 and not 5\.0"):
        machine.measure({"a": 5.5})
    assert not link.writes


@pytest.mark.parametrize(("ready", "invalid"), [(0, set()), (1, {"READY"})])
def test_nothing_is_written_unless_the_machine_is_known_to_be_ready(ready, invalid):
    machine, link = located(5.0)
    link.values["READY"], link.invalid = ready, invalid
    with pytest.raises(Waits, match="not ready"):
        machine.measure({"a": 5.5})
    assert not link.writes
