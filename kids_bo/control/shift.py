"""`kids-bo run`: look, ask, tune, and leave the machine where the operator wants it."""

import signal
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from kids_bo import checks
from kids_bo.control import console
from kids_bo.control.description import Description
from kids_bo.control.interrupts import Terminated, terminating
from kids_bo.control.live import process
from kids_bo.control.logbook import Logbook
from kids_bo.control.machines.base import Machine, Pause
from kids_bo.control.machines.connecting import machine_of
from kids_bo.tuning import Tuner
from kids_bo.tuning.driver import FINISHES, Driver, Halt, Outcome
from kids_bo.tuning.session import MAX_READINGS
from kids_bo.tuning.task.instruments import cheapest
from kids_bo.tuning.task.space import Setting

# Exit statuses. As in a shell, that after a signal is `SIGNALLED` plus the signal's number.
DONE = 0
UNFINISHED = 1
SIGNALLED = 128
# So many failed readings in a row stop the run.
MAX_ERRORS = 5
STOPPED = "Nothing more was moved, and all readings are in the journal. The same command goes on."
ANYWAY = "To go back to the start whatever the readings say, run with --budget 0 --finish start."


def work(path: Path, journal: Path, budget: int, finish: str, yes: bool, port: int | None) -> int:
    """Do what the command was asked, with a live page if there is a port. Return its status."""
    checks.integer("--budget", budget, 0, MAX_READINGS)
    checks.one_of("--finish", finish, FINISHES)
    description = Description(path)
    logbook = Logbook(description, journal)
    try:
        with terminating(), ExitStack() as stack:
            listener = None if port is None else stack.enter_context(process.listening(port))
            machine = machine_of(description, logbook.task, console.say)
            stack.callback(machine.close)
            here = _first_position(machine, logbook)
            console.show(console.plan(logbook, here, machine.is_seen, budget, finish))
            if not (yes or console.agrees()):
                console.say("Nothing was moved. To begin without this question, pass --yes.")
                return UNFINISHED
            tuner = stack.enter_context(logbook.open_tuner(here))
            if listener is not None:
                stack.enter_context(process.beside(journal, path, listener))
            return Shift(tuner, machine, budget, finish).work(here)
    except (Halt, OSError) as reason:
        notes = getattr(reason, "__notes__", ())
        console.say("\n".join([f"Stopped: {reason}", *notes, STOPPED]))
        return UNFINISHED
    except KeyboardInterrupt as interrupt:
        cause = interrupt.args[0] if isinstance(interrupt, Terminated) else signal.SIGINT
        console.say(f"Stopped by {cause.name}. {STOPPED}")
        return SIGNALLED + cause


def _first_position(machine: Machine, logbook: Logbook) -> Setting | None:
    """Return where the machine is, or refuse to begin from there."""
    if not machine.is_seen:
        logbook.require_same_start()
    try:
        here = machine.locate(logbook.readings, logbook.start)
    except Halt as reason:
        raise checks.InputError(f"{reason} Nothing was written.") from None
    if logbook.is_new and here and (broken := logbook.task.exact.broken_by(here)):
        raise checks.InputError(
            f"The machine is at {here}, past the limit on {checks.listed(broken)}, so it was left "
            "untouched. Move it back by hand, or change that limit."
        )
    return here


class Shift:
    """Drives the loop of `Tuner.run`, with an operator at hand."""

    def __init__(self, tuner: Tuner, machine: Machine, budget: int, finish: str) -> None:
        self._tuner, self._machine, self._finish = tuner, machine, finish
        self._session = tuner._session
        readings = self._session.readings
        self._goal = len(readings) + budget  # The count of readings at which tuning ends.
        # Whether the operator has just asked for the finish, which then needs no signal.
        self._is_chosen = budget == 0 and finish == "start"
        self._failure: Exception | None = None  # That of the latest reading.
        # A journal whose readings have no times goes on without them.
        clock = None if readings and readings[0].time is None else time.time
        self._driver = Driver(
            self._session, self._tell, tuner._check_journal, self._measure, clock, MAX_ERRORS
        )
        self._driver.check(budget)

    def work(self, here: Setting | None) -> int:
        """Go on from where the machine was found, and return the exit status."""
        status = self._tune_and_finish(here)
        self._sum_up()
        if status == DONE and self._finish == "here" and self._has_only_failures():
            return UNFINISHED
        return status

    def _tune_and_finish(self, here: Setting | None) -> int:
        """Go on until all is done, and ask the operator whenever something comes between."""
        status = DONE
        was_paused = False
        while True:
            try:
                if self._left or self._finish != "here":
                    self._go_on(self._located() if was_paused else here)
                return status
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
                    return UNFINISHED
                status = self._ask(trouble, UNFINISHED)
            except Halt:
                raise
            except Exception as error:
                # After too many failures, the driver raises the last of them.
                if error is self._failure:
                    raise Halt(f"{MAX_ERRORS} readings in a row failed: {error}") from None
                raise
            was_paused = True

    @property
    def _left(self) -> int:
        return max(self._goal - len(self._session.readings), 0)

    def _located(self) -> Setting | None:
        return self._machine.locate(self._session.readings, self._session.task.start)

    def _go_on(self, here: Setting | None) -> None:
        if here and self._needs_reading_at(here):
            task = self._session.task
            instrument = cheapest(task.instruments, unbiased=True) if task.instruments else None
            self._driver.read(task.with_instrument(here, instrument))
        while self._left:
            self._driver.step()
        if self._finish != "here":
            console.show(f"Going to the {self._finish}.")
            self._driver.finish(self._finish, self._is_chosen)

    def _needs_reading_at(self, here: Setting) -> bool:
        """Return whether to read where the machine is, so that the next step counts from there."""
        session = self._session
        if not session.readings and here == session.last:
            # A new tuner suggests its start by itself.
            return False
        return self._machine.is_seen or bool(session.task.arguments()["max_step"])

    def _ask(self, reason: str, status_if_staying: int) -> int:
        """Let the operator choose what follows, and return the exit status that this earns."""
        console.say(reason)
        choice = console.choice()
        if choice != console.GO_ON:
            self._goal = 0
            self._finish = choice
            self._is_chosen = True
        if choice == "here":
            console.say(STOPPED)
            return status_if_staying
        return DONE

    def _measure(self, action: dict[str, Any]) -> Outcome:
        outcome = self._machine.measure(action)
        self._failure = outcome.failure
        return outcome

    def _tell(self, *arguments: Any, **options: Any) -> None:
        """Record a reading, and print its line only once it is on the disk."""
        self._tuner.tell(*arguments, **options)
        number = len(self._session.readings)
        console.show(f"{time.strftime('%H:%M:%S')}  reading {number}: {self._driver.summary()}")

    def _sum_up(self) -> None:
        advice = self._session.advice()
        if advice is None and self._has_only_failures():
            console.say("Every reading failed or was no number. Check what the machine returns.")
        console.show(str(advice or "The readings allow no recommendation."))
        # If the operator chose to stay after a pause, the machine may be anywhere.
        is_position_known = not (self._is_chosen and self._finish == "here")
        if advice and is_position_known and advice.setting == self._session.last:
            console.show("The machine is at the recommended setting.")

    def _has_only_failures(self) -> bool:
        return bool(self._session.readings) and not self._session.outlook().usable
