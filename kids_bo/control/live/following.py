"""Keeps a read-only tuner in step with a journal."""

from pathlib import Path

from kids_bo.tuning import Simulator, Tuner
from kids_bo.tuning.records.journal import Record, read_journal


class Reader:
    """Reads a journal again and again. It replays only the new lines, if no old one has changed."""

    def __init__(self, journal: Path, simulator: Simulator | None = None) -> None:
        self._journal, self._simulator = journal, simulator
        self._tuner: Tuner | None = None
        self._known: dict[int, Record] = {}

    def tuner(self) -> Tuner:
        contents = read_journal(self._journal)
        # If the replay fails halfway, the tuner must not be used again.
        tuner, self._tuner = self._tuner, None
        is_rewritten = any(contents.records.get(line) != old for line, old in self._known.items())
        if tuner is None or is_rewritten:
            tuner = Tuner._begun(self._journal, contents.header)
            self._known = {}
        new = {line: each for line, each in contents.entries.items() if line not in self._known}
        tuner._replay(self._journal, new)
        if self._simulator is not None and tuner._task.simulation is None:
            tuner._change({"simulator": self._simulator}, None)
        self._tuner, self._known = tuner, contents.records
        return tuner
