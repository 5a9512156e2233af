"""Which name in the control system stands for which variable or reading."""

from collections.abc import Collection
from typing import Any, NamedTuple

from kids_bo import checks
from kids_bo.control.description import Description
from kids_bo.tuning.task.task import Task
from kids_bo.tuning.task.variables import Variable

# By default a readback may miss its setpoint by this share of the knob's range, and the backlash.
TOLERANCE = 0.01


class Readback(NamedTuple):
    name: str
    tolerance: float


class Wiring:
    """The names that the table `machine` gives.

    Attributes:
        set: The name to write for each knob, and for the instrument if there are several.
        readback: For some knobs, the name that says where the knob really is.
        read: The name to read for each reading, context and logged value.
        ready: The name that is 0 while the machine must be neither moved nor read, if any.
    """

    def __init__(self, description: Description, task: Task) -> None:
        table, space = description.table, task.space
        self.set = _names("machine.set", description.required("set"), task.keys, task.keys)
        required = [*task.needed, *space.context]
        self.read = _names("machine.read", description.required("read"), required, None)
        self.ready = _name("machine.ready", table["ready"]) if "ready" in table else None
        readbacks = checks.named("machine.readback", table.get("readback", {}), (), space.numeric)
        self.readback = {
            key: _readback(space.variables[key], entry) for key, entry in readbacks.items()
        }
        if len(set(self.set.values())) < len(self.set):
            raise checks.InputError(
                f"machine.set must give each variable a name of its own, but has "
                f"{checks.listed(self.set.values())}. Correct the one that is repeated."
            )

    @property
    def names(self) -> list[str]:
        readbacks = [each.name for each in self.readback.values()]
        names = [*self.set.values(), *readbacks, *self.read.values(), self.ready]
        return [name for name in dict.fromkeys(names) if name]


def _names(
    where: str, table: Any, required: Collection[str], allowed: Collection[str] | None
) -> dict[str, str]:
    entries = checks.named(where, table, required, allowed).items()
    return {key: _name(f"{where}.{key}", name) for key, name in entries}


def _name(where: str, name: Any) -> str:
    if not isinstance(name, str) or not name.strip():
        raise checks.InputError(
            f"{where} must be a name in the control system, but is {name!r:.80}. Put it in quotes."
        )
    return name.strip()


def _readback(knob: Variable, entry: Any) -> Readback:
    where = f"machine.readback.{knob.name}"
    entry = entry if isinstance(entry, dict) else {"name": entry}
    checks.named(where, entry, ["name"], ["name", "tolerance"])
    # A knob that is held at one value has no range, so that value gives the scale.
    scale = (knob.upper - knob.lower) or abs(knob.upper)
    usual = TOLERANCE * scale + knob.backlash
    tolerance = checks.number(f"{where}.tolerance", entry.get("tolerance", usual))
    return Readback(_name(f"{where}.name", entry["name"]), tolerance)
