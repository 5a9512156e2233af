"""The loop that drives a machine, and loses no reading to an exception or to Ctrl-C."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from tqdm import tqdm

from kids_bo import checks
from kids_bo.tuning.deciding.advice import Recommendation
from kids_bo.tuning.records import history
from kids_bo.tuning.session import Session
from kids_bo.tuning.task.instruments import cheapest
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.stance import from_below

FINISHES = ("best", "start", "here")
# Each reading may change the recommendation. The machine follows it at most so often.
FOLLOWS = 6
# On the way back, so many stops may be missed.
REPLANS = 20
LOST = "The signal is lost, so nothing more was moved."


class Halt(Exception):
    """A failure after which nothing more may be moved."""


class Outcome(NamedTuple):
    """What came of asking a machine for a setting."""

    setting: dict[str, Any]  # Where it was read, which may not be where it was asked to be.
    reading: Any = None
    readback: Setting | None = None
    failure: Exception | None = None
    is_there: bool = True  # False if it may not have moved.


Measure = Callable[[dict[str, Any]], Outcome]


def calling(function: Callable[[dict[str, Any]], Any]) -> Measure:
    """Measure by a function that applies a setting, and returns its reading or raises."""

    def measure(setting: dict[str, Any]) -> Outcome:
        try:
            return Outcome(setting, function(dict(setting)))
        except Exception as error:
            return Outcome(setting, failure=error)

    return measure


class Driver:
    """Does the work of `Tuner.run` and of `kids-bo run`."""

    def __init__(
        self,
        session: Session,
        tell: Callable[..., None],
        check_journal: Callable[[], None],
        measure: Measure,
        clock: Callable[[], float] | None,
        max_errors: int,
    ) -> None:
        self._session, self._tell, self._measure, self._clock = session, tell, measure, clock
        self._check_journal = check_journal
        self._max_errors = checks.integer("max_errors", max_errors, 1)
        self._errors = 0  # In a row.

    def run(self, budget: int, finish: str | None, progress: bool) -> Recommendation | None:
        budget = checks.integer("budget", budget, 0)
        finish = checks.one_of("finish", "here" if finish is None else finish, FINISHES)
        self.check(budget)
        with (
            tqdm(total=budget, unit="reading", disable=not progress) as bar,
            suppress(KeyboardInterrupt),
        ):
            for _ in range(budget):
                self.step()
                bar.set_postfix_str(self.summary(), refresh=False)
                bar.update()
            try:
                self.finish(finish)
            except checks.Unsupported as reason:
                left = f"finish={finish!r} left the machine at {self._session.last}"
                bar.write(f"Warning: {left}. {reason}", sys.stderr)
        with self._session.lock:
            advice = self._session.advice()
        for warning in () if advice is None else advice.warnings:
            print(f"Warning: {warning}", file=sys.stderr)
        return advice

    def step(self) -> None:
        """Read the next suggestion."""
        with self._session.lock:
            (setting,) = self._session.suggestions()
        self.read(setting)

    def finish(self, where: str, is_chosen: bool = False) -> None:
        """Leave the machine at one of `FINISHES`, or raise and leave it where it has got to.

        Args:
            is_chosen: Whether an operator has just asked for this, and so also without a signal.
        """
        session = self._session
        if where == "here":
            return
        self._errors = 0
        if not (is_chosen and session.task.start):
            session.situation("Finishing")
        if not (is_chosen or session.has_signal()):
            raise checks.Unsupported(LOST)
        if where == "best":
            self._go(session.recommendation().setting, is_chosen)
            self._confirm()
        elif is_chosen:
            self._retreat(session.outlook().reference)
        else:
            self._go(session.outlook().reference)

    def _confirm(self) -> None:
        """From the recommendation, read the reference and come back. Follow what that changes."""
        session = self._session
        best, reference = session.last or {}, session.outlook().reference
        if (space := session.outlook().task.space).backlash:
            reference = space.clipped(from_below(space, reference, 1))
        # A reference that failed or broke a limit is not visited again for a comparison.
        if session.can_reach(reference):
            self._go(reference)
            self._go(best)
        for _ in range(FOLLOWS):
            if (best := session.recommendation().setting) == session.last:
                return
            self._go(best)
            self._go(best)
        raise checks.Unsupported("The recommendation keeps changing. Take more readings.")

    def _go(self, goal: Setting, is_chosen: bool = False) -> None:
        """Walk to a setting, and plan the way anew after each reading."""
        session = self._session
        for _ in range(2 * len(session.outlook().route(goal)) + 2):
            if not (is_chosen or session.has_signal(is_walking=True)):
                raise checks.Unsupported(LOST)
            stop, *rest = session.outlook().route(goal)
            if self._arrives(stop, is_last=not rest) and not rest:
                return
        raise checks.Unsupported(f"The way to {goal} is blocked.")

    def _retreat(self, goal: Setting) -> None:
        """Walk back whatever the readings say. Plan anew only when a stop is missed."""
        for _ in range(REPLANS):
            *stops, last = self._session.outlook().route(goal, insists=True)
            if all(map(self._passes, stops)) and self._passes(last, is_last=True):
                return
        raise checks.Unsupported(f"The way to {goal} is blocked.")

    def _passes(self, stop: Setting, is_last: bool = False) -> bool:
        self._errors = 0
        return self._arrives(stop, is_last)

    def _arrives(self, stop: Setting, is_last: bool) -> bool:
        """Read a stop of a way, and return whether the machine is there."""
        task = self._session.task
        # Only an instrument without a bias can confirm anything.
        instrument = cheapest(task.instruments, is_last) if task.instruments else None
        return self.read(task.with_instrument(stop, instrument)) and self._session.last == stop

    def read(self, setting: dict[str, Any]) -> bool:
        """Measure one setting, and tell what came of it. Return whether the machine is as told."""
        self.check(1)
        count = len(self._session.readings)
        setting, reading, readback, failure, is_there = self._measure(setting)
        text = None if failure is None else f"{type(failure).__name__}: {failure}"
        time = self._clock and self._clock()
        tell = partial(self._tell, setting, reading, time, error=text, readback=readback)
        try:
            tell()
        except KeyboardInterrupt:
            if len(self._session.readings) == count:
                tell()
            raise
        except Exception as error:
            error.add_note(f"The function returned {reading!r} at {setting}.")
            raise
        if isinstance(failure, Halt):
            raise failure
        self._errors = 0 if failure is None else self._errors + 1
        if failure is not None and self._errors == self._max_errors:
            failure.add_note(
                f"run() stopped after {self._errors} errors in a row. All are recorded."
            )
            raise failure
        return is_there

    def check(self, count: int) -> None:
        """Refuse now what `tell` would refuse only once the machine has been read."""
        self._check_journal()
        self._session.check_room(count, timed=self._clock is not None, argument="clock")

    def summary(self) -> str:
        reading, task = self._session.readings[-1], self._session.task
        value = history.objective(task, [reading])[0]
        state = "failed" if reading.failed(task) else f"{task.objective}={value:.4g}"
        return reading.error or state
