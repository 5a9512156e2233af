"""The latest text of each section of the page. Slow sections do not hold up the quick ones."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from kids_bo import checks
from kids_bo.control.live.following import Reader
from kids_bo.tuning import Simulator
from kids_bo.tuning.reports import page

# Each group has a thread and a tuner of its own. Only the last needs the model.
GROUPS = (("status", "readings"), ("traces",), ("verdict", "analysis"))
# In seconds, between two looks at the journal.
PAUSE = 0.1
# So many of the latest readings are listed.
ROWS = 20


class Board:
    """Follows a journal until it is closed.

    Attributes:
        sections: By name, each section's version and its text. The version changes with the text.
    """

    def __init__(self, journal: Path, simulator: Simulator | None) -> None:
        self._journal, self._simulator = journal, simulator
        self.sections = {name: (0, page.notice("Working on it.")) for name in page.SECTIONS}
        self._is_closed = threading.Event()
        self._threads = [
            threading.Thread(target=self._follow, args=[group], daemon=True) for group in GROUPS
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._is_closed.set()
        for thread in self._threads:
            thread.join()

    def _follow(self, names: tuple[str, ...]) -> None:
        reader = Reader(self._journal, self._simulator)
        shown = None  # The journal's stamp when the sections were last drawn.
        while not self._is_closed.is_set():
            began = time.monotonic()
            if (stamp := self._stamp()) != shown:
                shown = stamp
                self._draw(reader, names)
            # Resting as long as it worked leaves the processor to the run.
            self._is_closed.wait(max(time.monotonic() - began, PAUSE))

    def _draw(self, reader: Reader, names: tuple[str, ...]) -> None:
        waiting = list(names)
        try:
            tuner = reader.tuner()
            for name in names:
                self._post(name, page.section(name, tuner._session, tuner._clock, ROWS))
                waiting.remove(name)
        # Whatever went wrong, the page must not go on showing old advice as if it were current.
        except Exception as error:
            reason = str(error) if isinstance(error, checks.InputError) else repr(error)
            self._post(waiting[0], page.notice(reason, is_warning=True))
            for name in waiting[1:]:
                self._post(name, "")

    def _post(self, name: str, text: str) -> None:
        # In microseconds, the time is small enough to be exact in JavaScript.
        version = time.time_ns() // 1000
        self.sections[name] = version, text

    def _stamp(self) -> tuple[int, ...]:
        """Return numbers that change whenever the journal does."""
        with suppress(OSError):
            status = self._journal.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        return ()
