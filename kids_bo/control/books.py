"""The tuner of a described machine: a new one, or the one in its journal."""

from pathlib import Path
from typing import Any

from kids_bo import checks
from kids_bo.control.description import Description
from kids_bo.tuning import Tuner
from kids_bo.tuning.records.corrections import CHANGEABLE
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.space import Setting


class Books:
    """Checks the TOML file against the journal. Nothing is stored before `opened`.

    Attributes:
        task: As the file describes it.
        readings: Those in the journal.
        start: The journal's, if there is one, and else the file's.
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
        self._before: dict[str, Any] | None = None
        if journal.exists() and journal.stat().st_size:
            earlier = Tuner.resume(journal, write=False)
            self.readings, self.start = earlier._session.readings, earlier._task.start
            self._before = earlier._task.arguments()
            self._refuse_changes(self._before)

    @property
    def is_new(self) -> bool:
        return self._before is None

    def opened(self, here: Setting | None) -> Tuner:
        """Begin at a setting, or go on under the limits and formulas that the file has now."""
        if self._before is None:
            self._arguments["start"] = here and self.task.space.clipped(here)
            return Tuner(**self._arguments, journal=self.journal)
        now = self.task.arguments()
        return Tuner.resume(
            self.journal,
            variables=now["variables"],
            max_step=now["max_step"],
            constraints=now["constraints"],
            formulas=dict.fromkeys(self._before.get("formulas", ())) | now.get("formulas", {}),
            simulator=self._arguments["simulator"] or False,
        )

    def require_same_start(self) -> None:
        """Where nothing else says where the machine is, another start may be meant to."""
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
