"""The TOML file of a machine: the Tuner's arguments, and how to reach it."""

from pathlib import Path
from typing import Any

from kids_bo import checks
from kids_bo.control.importing import imported
from kids_bo.control.links import LINKS
from kids_bo.tuning import Simulator
from kids_bo.tuning.records.logs import ARGUMENTS, read_setup

# The entries of the table `machine` that every link takes.
COMMON_KEYS = ("link", "settle", "shots", "timeout")
MAX_SHOTS = 10_000
# In seconds. A longer wait than a day was probably given in another unit.
LONGEST_WAIT = 86_400
DEFAULT_TIMEOUT = 30.0


class Description:
    """The checked content of a machine's TOML file. Reading it runs no code that it names.

    Attributes:
        folder: The file's folder, from which the paths and modules in it count.
        arguments: The Tuner's arguments, except the simulator.
        table: The table `machine`, in which each link has entries of its own.
        link: A key of `LINKS`.
        settle: The seconds to wait after a move.
        shots: How many to average for a reading.
        timeout: The seconds to wait for a connection, a readback, a fresh value or a command.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder = path.expanduser().resolve().parent
        self.arguments = read_setup(path, [*ARGUMENTS, "time", "machine", "simulator"])
        # The same file may describe a log, whose column of times a run does not need.
        self.arguments.pop("time", None)
        self._simulator = self.arguments.pop("simulator", None)
        if "machine" not in self.arguments:
            raise checks.InputError(
                f"'{path}' has no table [machine], which says how to reach it. Add one, with a "
                f"link: {checks.listed(LINKS)}."
            )
        with checks.located(f"'{path}'"):
            table = checks.named("machine", self.arguments.pop("machine"), ["link"])
            self.link = checks.one_of("link", table["link"], LINKS)
            self.shots = checks.integer("machine.shots", table.get("shots", 1), 1, MAX_SHOTS)
            self.settle = _seconds("machine.settle", table.get("settle", 0), strict=False)
            timeout = table.get("timeout", DEFAULT_TIMEOUT)
            self.timeout = _seconds("machine.timeout", timeout, strict=True)
        self.table = table

    def required(self, key: str) -> Any:
        """Return an entry of the table `machine`, or refuse a file that lacks it."""
        return checks.named("machine", self.table, [key])[key]

    def simulator(self) -> Simulator | None:
        """Import the simulator, if there is one."""
        if self._simulator is None:
            return None
        with checks.located(f"'{self.path}'"):
            table = checks.named(
                "simulator", self._simulator, ["function"], ["function", "parameters"]
            )
            function = imported("simulator.function", table["function"], self.folder)
            return Simulator(function, table.get("parameters"))


def simulator_in(path: Path | None) -> Simulator | None:
    return None if path is None else Description(path).simulator()


def _seconds(key: str, value: Any, strict: bool) -> float:
    if (result := checks.number(key, value, strict=strict)) > LONGEST_WAIT:
        raise checks.InputError(f"{key} must be at most a day, but is {value!r}. Give seconds.")
    return result
