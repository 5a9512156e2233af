"""The tuner of a described machine: a new one, or the one in its journal."""

from pathlib import Path
from typing import Any

from kids_bo import checks
from kids_bo.control.description import Description
from kids_bo.tuning import Tuner
from kids_bo.tuning.records.corrections import CHANGEABLE
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.space import Setting


class Logbook:
    """A machine's TOML file and its journal, checked against each other.

    Nothing is written to the disk until `open_tuner` is called.

    Attributes:
        task: The task as the file describes it.
        readings: The readings in the journal.
        start: The journal's start, or the file's if the journal is new.
    """

    def __init__(self, description: Description, journal: Path) -> None:
        self.journal = journal
        self._arguments = dict(description.arguments)
        self._arguments["simulator"] = description.simulator()
        with checks.located(f"'{description.path}'"):
            self.task = Tuner(**self._arguments)._task
            self.task.require_functions()
        self.readings: list[Reading] = []
        self.start = self.task.start
        self._stored: dict[str, Any] | None = None  # The Tuner's arguments in the journal.
        if journal.exists() and journal.stat().st_size:
            earlier = Tuner.resume(journal, write=False)
            self.readings = earlier._session.readings
            self.start = earlier._task.start
            self._stored = earlier._task.arguments()
            self._refuse_changes(self._stored)

    @property
    def is_new(self) -> bool:
        return self._stored is None

    def start_from(self, here: Setting | None) -> Setting | None:
        """Return the run's start. For a new run, it is where the machine is, on the knobs' grid."""
        if not self.is_new:
            return self.start
        return self.task.space.clipped(here) if here else None

    def open_tuner(self, here: Setting | None) -> Tuner:
        """Begin at a setting, or go on under the limits and formulas that the file has now."""
        if self._stored is None:
            arguments: dict[str, Any] = self._arguments | {"start": self.start_from(here)}
            return Tuner(**arguments, journal=self.journal)
        now = self.task.arguments()
        # A formula that has left the file is removed by passing `None` for it.
        removed = dict.fromkeys(self._stored.get("formulas", ()))
        return Tuner.resume(
            self.journal,
            variables=now["variables"],
            max_step=now["max_step"],
            constraints=now["constraints"],
            formulas=removed | now.get("formulas", {}),
            simulator=self._arguments["simulator"] or False,
        )

    def require_same_start(self) -> None:
        """Refuse a start that differs from the journal's.

        If the link cannot see the machine, a new start may mean that it was moved by hand.
        """
        if self.task.start not in (None, self.start):
            raise self._differs(["start"])

    def _refuse_changes(self, before: dict[str, Any]) -> None:
        now = self.task.arguments()
        fixed = sorted((before.keys() | now.keys()) - {*CHANGEABLE, "start"})
        changed = [key for key in fixed if before.get(key) != now.get(key)]
        if before["variables"].keys() != now["variables"].keys():
            changed.append("the variables' names")
        if changed:
            raise self._differs(changed)

    def _differs(self, keys: list[str]) -> checks.InputError:
        return checks.InputError(
            f"The journal '{self.journal}' is of a run that differs in {', '.join(keys)}, which "
            "cannot change. Undo that in the TOML file, or name a new --journal."
        )
