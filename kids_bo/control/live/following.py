"""Keeps a read-only tuner in step with a journal."""

from pathlib import Path

from kids_bo.tuning import Simulator, Tuner
from kids_bo.tuning.records.journal import Record, read_journal


class Reader:
    """It replays only the new lines, unless an old one has changed."""

    def __init__(self, journal: Path, simulator: Simulator | None = None) -> None:
        self._journal, self._simulator = journal, simulator
        self._tuner: Tuner | None = None
        self._known: dict[int, Record] = {}

    def tuner(self) -> Tuner:
        contents = read_journal(self._journal)
        tuner, self._tuner = self._tuner, None
        if tuner is None or any(contents.records.get(n) != r for n, r in self._known.items()):
            tuner, self._known = Tuner._begun(self._journal, contents.header), {}
        new = {line: each for line, each in contents.entries.items() if line not in self._known}
        tuner._replay(self._journal, new)
        if self._simulator is not None and tuner._task.simulation is None:
            tuner._change({"simulator": self._simulator}, None)
        self._tuner, self._known = tuner, contents.records
        return tuner
