"""Asks a control system until it answers, and never for longer than the time-out."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from kids_bo import checks
from kids_bo.control.links.base import Channels, Sample
from kids_bo.control.machines.base import Say
from kids_bo.tuning.driver import Halt

# In seconds, between two questions. To spare the network, the pause grows by a share of the time
# waited so far.
SHORTEST_PAUSE = 0.002
LONGEST_PAUSE = 0.05
PAUSE_GROWTH = 0.1


class Poller:
    def __init__(self, link: Channels, timeout: float, say: Say) -> None:
        self._link, self._timeout, self._say = link, timeout, say

    def until(self, is_done: Callable[[], bool], seconds: float) -> bool:
        """Return whether something came true in time."""
        began = time.monotonic()
        while not is_done():
            if (waited := time.monotonic() - began) >= seconds:
                return False
            pause = min(SHORTEST_PAUSE + PAUSE_GROWTH * waited, LONGEST_PAUSE)
            time.sleep(min(pause, seconds - waited))
        return True

    def connect(self, names: Iterable[str]) -> None:
        for name in names:
            self.get(name)

    def get(self, name: str, as_text: bool = False) -> Sample:
        """Return a name's value. If it is disconnected, say so once and wait for it."""
        deadline = time.monotonic() + self._timeout
        has_said = False
        while True:
            try:
                return self._link.get(name, as_text)
            except ConnectionError:
                if time.monotonic() > deadline:
                    raise Halt(
                        f"{name!r} is disconnected: it gave no answer in {self._timeout:g} s. "
                        "Check the name, its IOC and the network."
                    ) from None
            except OSError as error:
                raise Halt(f"{name!r} cannot be read ({error}).") from error
            if not has_said:
                self._say(f"Waiting up to {self._timeout:g} s for {name!r}, which is disconnected.")
            has_said = True
            time.sleep(LONGEST_PAUSE)

    def put(self, name: str, value: Any) -> None:
        """Write a value or halt. A write is never tried again, since the machine may change."""
        try:
            self._link.put(name, value)
        except OSError as error:
            reason = str(error) or "it is disconnected"
            raise Halt(f"{name!r} could not be set to {value!r}: {reason}.") from error

    def updates(
        self, old: Mapping[str, Sample], is_wanted: Callable[[], bool]
    ) -> dict[str, Sample] | None:
        """Return the next sample of each name, or `None` as soon as they are no longer wanted."""
        new: dict[str, Sample] = {}
        is_dropped = False

        def have_come() -> bool:
            nonlocal is_dropped
            for name in old.keys() - new.keys():
                if (sample := self.get(name)).stamp != old[name].stamp:
                    new[name] = sample
            is_dropped = not is_wanted()
            return is_dropped or len(new) == len(old)

        if not self.until(have_come, self._timeout):
            raise Halt(
                f"{checks.listed(sorted(old.keys() - new.keys()))} is stale: its time stamp has "
                f"not changed in {self._timeout:g} s. Check the monitor, or raise machine.timeout."
            )
        return None if is_dropped else new
