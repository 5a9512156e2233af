"""Drives a user's function, and loses no reading to an exception or to Ctrl-C."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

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


class Driver:
    """Does the work of `Tuner.run`, whose arguments it takes."""

    def __init__(
        self,
        session: Session,
        tell: Callable[..., None],
        check_journal: Callable[[], None],
        function: Callable[[dict[str, Any]], Any],
        clock: Callable[[], float] | None,
        max_errors: int,
    ) -> None:
        if not callable(function) or not (clock is None or callable(clock)):
            raise checks.InputError(
                f"function and clock must be callable, but got {function!r} and {clock!r}. Pass a "
                "function from a setting to its reading, and for example clock=time.time."
            )
        self._session, self._tell, self._function, self._clock = session, tell, function, clock
        self._check_journal = check_journal
        self._max_errors = checks.integer("max_errors", max_errors, 1)
        self._errors = 0  # In a row.

    def run(self, budget: int, finish: str | None, progress: bool) -> Recommendation | None:
        budget = checks.integer("budget", budget, 0)
        finish = checks.one_of("finish", "here" if finish is None else finish, FINISHES)
        self._check(budget)
        with (
            tqdm(total=budget, unit="reading", disable=not progress) as bar,
            suppress(KeyboardInterrupt),
        ):
            for _ in range(budget):
                with self._session.lock:
                    (setting,) = self._session.suggestions()
                self._read(setting)
                bar.set_postfix_str(self._summary(), refresh=False)
                bar.update()
            if finish != "here":
                self._finish(finish, bar)
        with self._session.lock:
            advice = self._session.advice()
        for warning in () if advice is None else advice.warnings:
            print(f"Warning: {warning}", file=sys.stderr)
        return advice

    def _finish(self, finish: str, bar: tqdm) -> None:
        """Leave the machine as asked. If that is refused, say why, and leave it where it is."""
        session = self._session
        try:
            session.situation("Finishing")
            reference = session.outlook().reference
            if finish == "start":
                self._go(reference)
                return
            best = session.recommendation().setting
            self._go(best)
            # A reference that failed or broke a limit is not visited again for a comparison.
            space = session.outlook().task.space
            reference = (
                space.clipped(from_below(space, reference, 1)) if space.backlash else reference
            )
            if session.can_reach(reference):
                self._go(reference)
                self._go(best)
            for _ in range(FOLLOWS):
                if (best := session.recommendation().setting) == session.last:
                    return
                self._go(best)
                self._go(best)
            raise checks.Unsupported("The recommendation keeps changing. Take more readings.")
        except checks.Unsupported as reason:
            bar.write(
                f"Warning: finish={finish!r} left the machine at {session.last}. {reason}",
                sys.stderr,
            )

    def _go(self, goal: Setting) -> None:
        """Walk to a setting, and plan the way anew after each reading."""
        session = self._session
        for _ in range(2 * len(session.outlook().route(goal)) + 2):
            if not session.has_signal():
                raise checks.Unsupported("The signal is lost, so nothing more was moved.")
            (stop, *rest), task = session.outlook().route(goal), session.task
            # Only an instrument without a bias can confirm anything.
            instrument = cheapest(task.instruments, not rest) if task.instruments else None
            self._read(task.with_instrument(stop, instrument))
            if not rest:
                return
        raise checks.Unsupported(f"The way to {goal} is blocked.")

    def _read(self, setting: dict[str, Any]) -> None:
        self._check(1)
        count, failure = len(self._session.readings), None
        try:
            reading = self._function(dict(setting))
        except Exception as error:
            reading, failure = None, error
        arguments = setting, reading, self._clock and self._clock()
        text = None if failure is None else f"{type(failure).__name__}: {failure}"
        try:
            self._tell(*arguments, error=text)
        except KeyboardInterrupt:
            if len(self._session.readings) == count:
                self._tell(*arguments, error=text)
            raise
        except Exception as error:
            error.add_note(f"The function returned {reading!r} at {setting}.")
            raise
        self._errors = 0 if failure is None else self._errors + 1
        if failure is not None and self._errors == self._max_errors:
            failure.add_note(
                f"run() stopped after {self._errors} errors in a row. All are recorded."
            )
            raise failure

    def _check(self, count: int) -> None:
        """Refuse now what `tell` would refuse only once the machine has been read."""
        self._check_journal()
        self._session.check_room(count, timed=self._clock is not None, argument="clock")

    def _summary(self) -> str:
        reading, task = self._session.readings[-1], self._session.task
        value = history.objective(task, [reading])[0]
        state = "failed" if reading.failed(task) else f"{task.objective}={value:.4g}"
        return reading.error or state
