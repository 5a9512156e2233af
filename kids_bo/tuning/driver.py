"""Drives a user's function, and loses no reading to an exception or to Ctrl-C."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tqdm import tqdm

from kids_bo import checks
from kids_bo.tuning.session import Session


def drive(
    session: Session,
    tell: Callable[..., None],
    function: Callable[[dict[str, float]], Any],
    budget: int,
    clock: Callable[[], float] | None,
    max_errors: int,
    progress: bool,
) -> None:
    """Do the work of `Tuner.run`."""
    budget, errors = checks.integer("budget", budget, 0), 0
    checks.integer("max_errors", max_errors, 1)
    _check(session, function, clock, budget)
    with (
        tqdm(total=budget, unit="reading", disable=not progress) as bar,
        suppress(KeyboardInterrupt),
    ):
        for _ in range(budget):
            setting, count, failure = session.suggestion(), len(session.readings), None
            try:
                reading = function(dict(setting))
            except Exception as error:
                reading, failure = None, error
            arguments = setting, reading, clock and clock()
            text = None if failure is None else f"{type(failure).__name__}: {failure}"
            try:
                tell(*arguments, error=text)
            except KeyboardInterrupt:
                if len(session.readings) == count:
                    tell(*arguments, error=text)
                raise
            except Exception as error:
                error.add_note(f"The function returned {reading!r} at {setting}.")
                raise
            errors = 0 if failure is None else errors + 1
            if failure is not None and errors == max_errors:
                failure.add_note(f"run() stopped after {errors} errors in a row. All are recorded.")
                raise failure
            bar.set_postfix_str(text or _summary(session), refresh=False)
            bar.update()


def _check(session: Session, function: Any, clock: Any, budget: int) -> None:
    """Refuse now what `tell` would refuse only once the machine has been read."""
    if not callable(function) or not (clock is None or callable(clock)):
        raise checks.InputError(
            f"function and clock must be callable, but got {function!r} and {clock!r}. Pass a "
            "function from a setting to its reading, and for example clock=time.time."
        )
    session.check_room(budget, timed=clock is not None, argument="clock")


def _summary(session: Session) -> str:
    value = session.readings[-1].values[session.task.objective]
    return "failed" if value is None else f"{session.task.objective}={value:.4g}"
