"""`kids-bo run`: look, ask, tune, and leave the machine where the operator wants it."""

import signal
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from kids_bo import checks
from kids_bo.control import console
from kids_bo.control.books import Books
from kids_bo.control.description import Description
from kids_bo.control.interrupts import Terminated, terminating
from kids_bo.control.live import process
from kids_bo.control.machines.base import Machine, Pause
from kids_bo.control.machines.connecting import machine_of
from kids_bo.tuning import Tuner
from kids_bo.tuning.driver import FINISHES, Driver, Halt, Outcome
from kids_bo.tuning.session import MAX_READINGS
from kids_bo.tuning.task.instruments import cheapest
from kids_bo.tuning.task.space import Setting

# Exit statuses. As in a shell, a signal adds its number to the last.
DONE, UNFINISHED, SIGNALLED = 0, 1, 128
MAX_ERRORS = 5
STOPPED = "Nothing more was moved, and all readings are in the journal. The same command goes on."
ANYWAY = "To go back to the start whatever the readings say, run with --budget 0 --finish start."


def work(path: Path, journal: Path, budget: int, finish: str, yes: bool, port: int | None) -> int:
    """Do what the command was asked, with a live page if there is a port. Return its status."""
    checks.integer("--budget", budget, 0, MAX_READINGS)
    checks.one_of("--finish", finish, FINISHES)
    description = Description(path)
    books = Books(description, journal)
    try:
        with terminating(), ExitStack() as stack:
            listener = None if port is None else stack.enter_context(process.listening(port))
            machine = stack.enter_context(closing(machine_of(description, books.task, console.say)))
            here = _found(machine, books)
            console.show(console.plan(books, here, machine.is_seen, budget, finish))
            if not (yes or console.agrees()):
                console.say("Nothing was moved. To begin without this question, pass --yes.")
                return UNFINISHED
            tuner = stack.enter_context(books.opened(here))
            if listener is not None:
                stack.enter_context(process.beside(journal, path, listener))
            return Shift(tuner, machine, budget, finish).work(here)
    except (Halt, OSError) as reason:
        console.say("\n".join([f"Stopped: {reason}", *getattr(reason, "__notes__", ()), STOPPED]))
        return UNFINISHED
    except KeyboardInterrupt as interrupt:
        cause = interrupt.args[0] if isinstance(interrupt, Terminated) else signal.SIGINT
        console.say(f"Stopped by {cause.name}. {STOPPED}")
        return SIGNALLED + cause


def _found(machine: Machine, books: Books) -> Setting | None:
    if not machine.is_seen:
        books.require_same_start()
    try:
        here = machine.locate(books.readings, books.start)
    except Halt as reason:
        raise checks.InputError(f"{reason} Nothing was written.") from None
    if books.is_new and here and (broken := books.task.exact.broken_by(here)):
        raise checks.InputError(
            f"The machine is at {here}, past the limit on {checks.listed(broken)}, so it was left "
            "untouched. Move it back by hand, or change that limit."
        )
    return here


class Shift:
    """Drives the loop of `Tuner.run`, with an operator at hand."""

    def __init__(self, tuner: Tuner, machine: Machine, budget: int, finish: str) -> None:
        self._tuner, self._session, self._machine = tuner, tuner._session, machine
        readings = self._session.readings
        self._goal, self._finish = len(readings) + budget, finish
        self._is_chosen = budget == 0 and finish == "start"
        self._failure: Exception | None = None
        clock = None if readings and readings[0].time is None else time.time
        self._driver = Driver(
            self._session, self._tell, tuner._check_journal, self._measure, clock, MAX_ERRORS
        )
        self._driver.check(budget)

    def work(self, here: Setting | None) -> int:
        """Go on from where the machine was found, and return the exit status."""
        status, is_found = DONE, True
        while True:
            try:
                if self._left or self._finish != "here":
                    self._go_on(here if is_found else self._located())
                break
            except Terminated:
                raise
            except KeyboardInterrupt:
                status = self._ask("\nPaused by Ctrl-C.", SIGNALLED + signal.SIGINT)
            except Pause as reason:
                status = self._ask(f"Paused. {reason}", UNFINISHED)
            except checks.Unsupported as reason:
                trouble = f"Warning: the machine is not at the {self._finish}. {reason}"
                if not self._is_chosen:
                    console.say(f"{trouble}\n{ANYWAY}")
                    status = UNFINISHED
                    break
                status = self._ask(trouble, UNFINISHED)
            except Exception as error:
                if error is not self._failure or isinstance(error, Halt):
                    raise
                raise Halt(f"{MAX_ERRORS} readings in a row failed: {error}") from None
            is_found = False
        self._sum_up()
        is_in_vain = self._finish == "here" and not self._session.outlook().usable
        return status or (UNFINISHED if is_in_vain and self._session.readings else DONE)

    @property
    def _left(self) -> int:
        return max(self._goal - len(self._session.readings), 0)

    def _located(self) -> Setting | None:
        return self._machine.locate(self._session.readings, self._session.task.start)

    def _go_on(self, here: Setting | None) -> None:
        """The first reading is where the machine is, so that the next step counts from there."""
        session, task = self._session, self._session.task
        is_known = here == session.last and not session.readings
        if here and not is_known and (self._machine.is_seen or task.arguments()["max_step"]):
            instrument = cheapest(task.instruments, unbiased=True) if task.instruments else None
            self._driver.read(task.with_instrument(here, instrument))
        while self._left:
            self._driver.step()
        if self._finish != "here":
            console.show(f"Going to the {self._finish}.")
            self._driver.finish(self._finish, self._is_chosen)

    def _ask(self, reason: str, status_if_staying: int) -> int:
        console.say(reason)
        if (choice := console.choice()) != console.GO_ON:
            self._goal, self._finish, self._is_chosen = 0, choice, True
        if choice == "here":
            console.say(STOPPED)
        return status_if_staying if choice == "here" else DONE

    def _measure(self, action: dict[str, Any]) -> Outcome:
        outcome = self._machine.measure(action)
        self._failure = outcome.failure
        return outcome

    def _tell(self, *arguments: Any, **options: Any) -> None:
        """A line is printed once its reading is on the disk."""
        self._tuner.tell(*arguments, **options)
        number = len(self._session.readings)
        console.show(f"{time.strftime('%H:%M:%S')}  reading {number}: {self._driver.summary()}")

    def _sum_up(self) -> None:
        advice = self._session.advice()
        if advice is None and self._session.readings and not self._session.outlook().usable:
            console.say("Every reading failed or was no number. Check what the machine returns.")
        console.show(str(advice or "The readings allow no recommendation."))
        if advice and advice.setting == self._session.last and not self._is_stay:
            console.show("The machine is at the recommended setting.")

    @property
    def _is_stay(self) -> bool:
        """After a pause, the machine may be anywhere."""
        return self._is_chosen and self._finish == "here"
