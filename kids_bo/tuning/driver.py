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
# The readings that confirm a recommendation may change it. The machine follows at most so often.
MAX_FOLLOWS = 6
# The way back is given up after so many missed stops.
MAX_MISSES = 20
LOST = "The signal is lost, so nothing more was moved."


class Halt(Exception):
    """A failure after which nothing more may be moved."""


class Outcome(NamedTuple):
    """What came of asking a machine for a setting."""

    setting: dict[str, Any]  # Where it was read, which may not be where it was asked to be.
    reading: Any = None
    readback: Setting | None = None
    failure: Exception | None = None
    is_there: bool = True  # Whether the machine is known to have reached the setting.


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
    """Does the work of `Tuner.run` and of `kids-bo run`.

    Args:
        tell: Records a reading, with the arguments of `Tuner.tell`.
        check_journal: Raises if the journal could not take a reading.
        measure: Moves the machine to a setting, and reads it.
        clock: Gives each reading's time.
        max_errors: After so many failures in a row, the last one is raised.
    """

    def __init__(
        self,
        session: Session,
        tell: Callable[..., None],
        check_journal: Callable[[], None],
        measure: Measure,
        clock: Callable[[], float] | None,
        max_errors: int,
    ) -> None:
        self._session = session
        self._tell = tell
        self._check_journal = check_journal
        self._measure = measure
        self._clock = clock
        self._max_errors = checks.integer("max_errors", max_errors, 1)
        self._errors_in_a_row = 0

    def run(self, budget: int, finish: str | None, progress: bool) -> Recommendation | None:
        """Take `budget` readings and finish, as `Tuner.run` describes."""
        budget = checks.integer("budget", budget, 0)
        finish = checks.one_of("finish", "here" if finish is None else finish, FINISHES)
        self.check(budget)
        # With `disable=None`, tqdm shows the bar only on a terminal.
        bar = tqdm(total=budget, unit="reading", disable=None if progress else True)
        with bar, suppress(KeyboardInterrupt):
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
        if advice is not None:
            for warning in advice.warnings:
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
            is_chosen: Whether an operator has just asked for this. Then the machine moves even if
                the signal is lost.
        """
        session = self._session
        if where == "here":
            return
        self._errors_in_a_row = 0
        # This raises if the readings allow no model. A start that was given is known without one.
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
        best = session.last or {}
        reference = session.outlook().reference
        space = session.outlook().task.space
        if space.backlash:
            reference = space.clipped(from_below(space, reference, 1))
        # A reference that failed or broke a limit is not visited again for a comparison.
        if session.can_reach(reference):
            self._go(reference)
            self._go(best)
        for _ in range(MAX_FOLLOWS):
            best = session.recommendation().setting
            if best == session.last:
                return
            # The first call walks there, and the second reads it once more.
            self._go(best)
            self._go(best)
        raise checks.Unsupported("The recommendation keeps changing. Take more readings.")

    def _go(self, goal: Setting, is_chosen: bool = False) -> None:
        """Walk to a setting, and plan the way anew after each reading."""
        session = self._session
        # Detours and missed stops may make the way about twice as long as was planned.
        most_readings = 2 * len(session.outlook().route(goal)) + 2
        for _ in range(most_readings):
            if not (is_chosen or session.has_signal(is_walking=True)):
                raise checks.Unsupported(LOST)
            stop, *rest = session.outlook().route(goal)
            is_last = not rest
            has_arrived = self._arrives(stop, is_last)
            if has_arrived and is_last:
                return
        raise checks.Unsupported(f"The way to {goal} is blocked.")

    def _retreat(self, goal: Setting) -> None:
        """Walk back whatever the readings say. Plan anew only when a stop is missed."""
        for _ in range(MAX_MISSES):
            *stops, last = self._session.outlook().route(goal, insists=True)
            if all(map(self._passes, stops)) and self._passes(last, is_last=True):
                return
        raise checks.Unsupported(f"The way to {goal} is blocked.")

    def _passes(self, stop: Setting, is_last: bool = False) -> bool:
        """Do as `_arrives` does, but let no failure before this stop count against it."""
        self._errors_in_a_row = 0
        return self._arrives(stop, is_last)

    def _arrives(self, stop: Setting, is_last: bool) -> bool:
        """Read a stop of a way, and return whether the machine is there."""
        task = self._session.task
        # Only an instrument without a bias can confirm anything.
        instrument = cheapest(task.instruments, unbiased=is_last) if task.instruments else None
        return self.read(task.with_instrument(stop, instrument)) and self._session.last == stop

    def read(self, setting: dict[str, Any]) -> bool:
        """Measure one setting, and tell what came of it. Return whether the machine is as told."""
        self.check(1)
        outcome = self._measure(setting)
        self._record(outcome)
        self._count_failure(outcome.failure)
        return outcome.is_there

    def _record(self, outcome: Outcome) -> None:
        """Tell an outcome once, even if Ctrl-C comes in the midst of that."""
        setting, reading, readback, failure, _ = outcome
        text = None if failure is None else f"{type(failure).__name__}: {failure}"
        time = self._clock() if self._clock else None
        tell = partial(self._tell, setting, reading, time, error=text, readback=readback)
        count = len(self._session.readings)
        try:
            tell()
        except KeyboardInterrupt:
            if len(self._session.readings) == count:
                tell()
            raise
        except Exception as error:
            error.add_note(f"The function returned {reading!r} at {setting}.")
            raise

    def _count_failure(self, failure: Exception | None) -> None:
        """Raise a failure that was recorded, if it is a `Halt` or one too many in a row."""
        if failure is None:
            self._errors_in_a_row = 0
            return
        if isinstance(failure, Halt):
            raise failure
        self._errors_in_a_row += 1
        if self._errors_in_a_row == self._max_errors:
            failure.add_note(
                f"run() stopped after {self._max_errors} errors in a row. All are recorded."
            )
            raise failure

    def check(self, count: int) -> None:
        """Refuse now what `tell` would refuse only once the machine has been read."""
        self._check_journal()
        self._session.check_room(count, timed=self._clock is not None, argument="clock")

    def summary(self) -> str:
        """Return the last reading in a few words."""
        task = self._session.task
        reading = self._session.readings[-1]
        if reading.failed(task):
            return reading.error or "failed"
        (value,) = history.objective(task, [reading])
        return f"{task.objective}={value:.4g}"
