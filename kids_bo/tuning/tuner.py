"""The front door for tuning a machine."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, TypeVar, cast, overload

import pandas as pd

from kids_bo import checks
from kids_bo.tables.files import File, write_table, write_text
from kids_bo.tuning.deciding.advice import Recommendation
from kids_bo.tuning.driver import Driver, calling
from kids_bo.tuning.planner import pending_requests
from kids_bo.tuning.records import corrections, history, readings
from kids_bo.tuning.records.journal import Contents, Journal, Record, is_journal, read_journal
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.reports.clock import Clock
from kids_bo.tuning.reports.estimates import parameters, per_reading
from kids_bo.tuning.session import Context, Session
from kids_bo.tuning.task.formulas import updated
from kids_bo.tuning.task.simulator import Simulator
from kids_bo.tuning.task.task import Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Settings: TypeAlias = Sequence[Mapping[str, Any]] | pd.DataFrame | None
Method = TypeVar("Method", bound=Callable[..., Any])


def _exclusive(method: Method) -> Method:
    """Let one thread at a time into the methods of a tuner."""

    @wraps(method)
    def locked(self: "Tuner", *args: Any, **options: Any) -> Any:
        with self._session.lock:
            return method(self, *args, **options)

    return cast(Method, locked)


class Tuner:
    """Finds the best setting of a machine whose readings are noisy and drift.

    A suggestion depends only on the arguments and on the readings told. Only `tell` and `discard`
    change a run. Threads may share a tuner.

    Args:
        variables: Each name's `(lower, upper)` bounds, in physical units. Equal bounds hold it. Or
            a dict with `bounds` or `values`, and any of `step`, `log`, `unit` and `backlash`.
        minimize, maximize: The name of the objective. Give one of them.
        drift: `"model"` learns the drift along with the objective. `"moving"` also follows a best
            setting that changes with time. `"paired"` asks for settings in pairs and learns from
            their differences. `"none"` takes readings as they are.
        start: Where the machine is now. It is asked for first, and gains are measured against it.
        max_step: The largest move of a variable from the last setting told.
        constraints: The `(lower, upper)` limits of other readings. Either may be `None`.
        data: Earlier readings, as a table with the columns of `history`.
        policy: `"ids"`, or `"ucb"` or `"ei"` on the same model. While one fitted peak explains
            the readings better, each reads a draw of its top instead.
        beta: The squared confidence radius. The default is 7 for IDS and 2 for UCB.
        seed: Fixes the suggestions. `None` draws one from torch's global generator.
        journal: A new file, in which each reading is stored before `tell` returns.
        caution: By how many standard deviations a suggestion is expected to keep the constraints.
        formulas: Named quantities that may be the objective, or be constrained. Each is text, or a
            function from a dict of tensors to a tensor. Its names are variables, earlier formulas,
            or else readings. Limits on a formula of variables alone hold exactly.
        simulator: The prior for the readings that it predicts.
        instruments: For each way to take a reading, whether it is `biased`, its `cost` in the
            objective's units, and whether it `blocks` the machine.
        context: The names of what is read with each reading but never set, such as a temperature.
    """

    def __init__(
        self,
        variables: Mapping[str, Sequence[float] | Mapping[str, Any]],
        *,
        minimize: str | None = None,
        maximize: str | None = None,
        drift: str = "model",
        start: Mapping[str, Any] | None = None,
        max_step: Mapping[str, float] | None = None,
        constraints: Mapping[str, Sequence[float | None]] | None = None,
        data: pd.DataFrame | Sequence[Mapping[str, Any]] | None = None,
        policy: str = "ids",
        beta: float | None = None,
        seed: int | None = 0,
        journal: File | None = None,
        caution: float = 2.5,
        formulas: Mapping[str, Any] | None = None,
        simulator: Simulator | None = None,
        instruments: Mapping[str, Mapping[str, Any]] | None = None,
        context: Sequence[str] | None = None,
    ) -> None:
        task = Task(
            variables,
            minimize=minimize,
            maximize=maximize,
            drift=drift,
            start=start,
            max_step=max_step,
            constraints=constraints,
            policy=policy,
            beta=beta,
            seed=seed,
            caution=caution,
            formulas=formulas,
            simulator=simulator,
            instruments=instruments,
            context=context,
        )
        self._session = Session(task)
        self._journal: Journal | None = None
        # Version 1 journals and logs take a time without a zone as UTC. Their runs go on doing so.
        self._naive_is_utc = False
        self._clock = Clock()
        table = history.as_table(data)
        self._session.check_room(len(table), timed=False)
        earlier = [each.with_computed(task) for each in history.from_table(task, table)]
        self._session.readings += earlier
        if journal is not None:
            self._journal = Journal(journal)
            self._journal.create(task.arguments(), [each.record(task) for each in earlier])

    @classmethod
    def resume(
        cls,
        journal: File,
        *,
        write: bool = True,
        variables: Mapping[str, Sequence[float] | Mapping[str, Any]] | None = None,
        max_step: Mapping[str, float] | None = None,
        constraints: Mapping[str, Sequence[float | None]] | None = None,
        so_far: Mapping[str, Any] | None = None,
        formulas: Mapping[str, Any] | None = None,
        simulator: Simulator | Literal[False] | None = None,
    ) -> Self:
        """Go on from a journal, with the suggestions that the uninterrupted run would have made.

        Args:
            journal: It is taken over from a tuner in this process, and refused if another process
                is writing it.
            write: `False` only reads the journal, even a live one, and stores nothing new.
            variables, max_step, constraints: Each one that is given replaces the run's argument
                as a whole, from here on. The change is added to the journal.
            so_far: For each new variable, the value that it had in all readings so far.
            formulas: Each replaces the run's formula of that name, or is added. `None` removes one.
            simulator: Replaces the run's. `False` goes on without one.

        Python functions are not stored, so they must be passed again. With `write=False` the tuner
        can report without them, but not suggest.
        """
        contents = read_journal(journal)
        tuner = cls._begun(journal, contents.header)
        tuner._replay(journal, contents.entries)
        before = tuner._task
        given = {
            "formulas": None if formulas is None else updated(before.formulas.stored(), formulas),
            "simulator": simulator,
            "variables": variables,
            "max_step": max_step,
            "constraints": constraints,
        }
        changes = {name: each for name, each in given.items() if each is not None}
        change = tuner._change(changes, so_far)
        corrections.warn_of_dropped_limits(before, changes)
        corrections.warn_of_misspelt_formulas(before, tuner._task)
        if write:
            tuner._take_over(journal, contents, change)
        return tuner

    @overload
    def ask(
        self, count: None = None, *, pending: Settings = (), context: Context = None
    ) -> dict[str, Any]: ...

    @overload
    def ask(
        self, count: int, *, pending: Settings = (), context: Context = None
    ) -> list[dict[str, Any]]: ...

    @_exclusive
    def ask(
        self, count: int | None = None, *, pending: Settings = (), context: Context = None
    ) -> dict[str, Any] | list[dict[str, Any]]:
        """Return the setting to read next, and any `"instrument"`. Only `tell` changes that.

        Args:
            count: Asks for a list of so many settings, which are distinct if the grid allows.
            pending: Settings that were asked for but are not yet told. `max_step` holds from the
                last of them, and then along the list.
            context: The value of each context now. By default it is the last one told.
        """
        task = self._task
        size = 1 if count is None else checks.integer("count", count, 0)
        awaited = pending_requests(task, pending)
        batch = self._session.suggestions(size, awaited, task.context(context))
        return batch[0] if count is None else batch

    @_exclusive
    def tell(
        self,
        setting: Mapping[str, Any],
        reading: Any,
        time: Any = None,
        *,
        error: str | None = None,
        readback: Mapping[str, Any] | None = None,
    ) -> None:
        """Record a reading. If this raises, neither the tuner nor its journal has changed.

        Args:
            setting: The setpoints at which it was taken, whether or not that was asked for, and
                the `"instrument"` if the tuner has any.
            reading: A dict of the readings and contexts, or a number if only one is needed. NaN, an
                infinity or `None` is a failed reading. One that only formulas need may be left out.
                `"<name>_var"` gives a known noise variance, and any other entry is only logged.
            time: In seconds, or a `datetime`. Give it for every reading or for none.
            error: Says why the reading failed. With it, any number is logged but not believed.
            readback: What some or all knobs truly reached, in the same units. A steady offset from
                the setpoint is harmless. Bounds, steps and advice stay in setpoints.
        """
        when = readings.seconds(time, self._naive_is_utc)
        new = readings.checked_reading(self._task, setting, reading, when, readback)
        readings.check_spelling(self._task, reading, self._session.readings)
        self._tell(new._replace(error=None if error is None else str(error)))

    @_exclusive
    def discard(self, rows: int | Iterable[int], reason: str) -> None:
        """Stop believing some readings. They stay in `history`, and say where the machine was.

        Args:
            rows: Their numbers in `history`.
            reason: Why, for the record.
        """
        session = self._session
        rows = corrections.checked_rows(rows, len(session.readings))
        corrected = corrections.with_discards(session.readings, rows, reason)
        if rows:
            marks = corrections.marks(self._task, session.readings, rows)
            self._store(
                {"discard": rows, "marks": marks, "reason": reason, "logged": readings.now()}
            )
            session.restart(self._task, corrected)

    @_exclusive
    def recommend(self, *, context: Context = None) -> Recommendation:
        """Return the best setting that readings vouch for, with its gain and any warnings.

        It is about now: in the `context` given, or else in the last one told.
        """
        return self._session.recommendation(self._task.context(context))

    @_exclusive
    def parameters(self) -> pd.DataFrame:
        """Return the `mean` and `std` of each of the simulator's parameters, by name."""
        return parameters(self._session)

    @_exclusive
    def route(self, setting: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Return the settings that lead to one within `max_step`, itself included.

        They go around failed readings and expected violations. If none do, this raises. If the
        setting names an instrument, they all name it. Knobs with backlash arrive from below.
        """
        outlook = self._session.outlook()
        task = outlook.task
        goal, instrument = task.action("the setting", setting)
        stops = outlook.route(task.inside("the setting", goal))
        return [task.with_instrument(stop, instrument) for stop in stops]

    def run(
        self,
        function: Callable[[dict[str, Any]], Any],
        budget: int,
        *,
        clock: Callable[[], float] | None = None,
        max_errors: int = 5,
        progress: bool = True,
        finish: str | None = None,
    ) -> Recommendation | None:
        """Ask, call `function` and tell, `budget` times or until Ctrl-C.

        Args:
            function: Applies a setting, and returns its reading. An exception is a failed reading.
            budget: The number of further readings.
            clock: Gives each reading's time, such as `time.time`.
            max_errors: After this many exceptions in a row, the last one is raised.
            progress: Whether to show a progress bar on standard error, if that is a terminal.
            finish: Where to leave the machine, by readings beyond the budget. `"best"` reads the
                recommendation and the reference in turn, and ends at what it then recommends.
                `"start"` returns to the reference. By default the machine stays where it is, as it
                does after Ctrl-C, too many errors or a lost signal.

        Returns:
            The recommendation, or `None` if the readings allow none. Its warnings are printed too.
        """
        if not callable(function) or not (clock is None or callable(clock)):
            raise checks.InputError(
                f"function and clock must be callable, but got {function!r} and {clock!r}. Pass a "
                "function from a setting to its reading, and for example clock=time.time."
            )
        measure = calling(function)
        driver = Driver(self._session, self.tell, self._check_journal, measure, clock, max_errors)
        return driver.run(budget, finish, progress)

    @property
    @_exclusive
    def history(self) -> pd.DataFrame:
        """A new table with a row for each reading, in the order told."""
        return history.table(self._task, self._session.readings)

    @_exclusive
    def estimates(self) -> pd.DataFrame:
        """Return each reading's `drift`, `drift_std`, `corrected` value, `outlier` and `silent`."""
        return per_reading(self._session)

    @_exclusive
    def plots(self) -> dict[str, "Figure"]:
        """Return the report's Matplotlib figures: `"drift"`, `"progress"` and `"slices"`."""
        from kids_bo.tuning.reports.plots import figures

        return figures(self._session, self._clock)

    @_exclusive
    def report(self, path: File) -> None:
        """Write the verdict, the plots and the readings to one self-contained HTML page."""
        from kids_bo.tuning.reports.page import page

        write_text(_not_a_journal(path), page(self._session, self._clock))

    @_exclusive
    def to_csv(self, path: File) -> None:
        """Write `history` so that a spreadsheet keeps text as text, and `read_log` reads it."""
        write_table(self.history, _not_a_journal(path))

    @_exclusive
    def close(self) -> None:
        """Release the journal for another process. The end of this one does the same."""
        if self._journal is not None:
            self._journal.close()

    @_exclusive
    def __repr__(self) -> str:
        told = self._session.readings
        last = self._session.last
        failed = sum(reading.failed(self._task) for reading in told)
        order = "with" if told and told[0].time is not None else "without"
        place = f"; the machine is at {last}" if last else ""
        return f"<Tuner: {len(told)} readings {order} times, {failed} failed{place}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _task(self) -> Task:
        return self._session.task

    @classmethod
    def _begun(cls, journal: File, header: Record) -> Self:
        """Return the tuner that a journal's header describes, without readings."""
        with _at_line(journal, 1):
            tuner = cls(**header["setup"])
        tuner._naive_is_utc = header["version"] == 1
        return tuner

    def _take_over(self, journal: File, contents: Contents, change: Record | None) -> None:
        """Become the writer of the journal that was replayed, and add any change to it."""
        self._task.require_functions()
        self._journal = Journal(journal)
        self._journal.take_over(contents)
        try:
            self._store(change)
        except BaseException:
            self.close()
            raise

    def _tell(self, reading: Reading) -> None:
        """Keep a new reading, with what follows from it and must be stored beside it."""
        task = self._task
        if task.drift == "paired":
            # Far outside the bounds there is no plan, but the reading must still be kept.
            with suppress(checks.InputError):
                pair = self._session.pair().after(task.space, reading.setting, reading.failed(task))
                reading = reading._replace(pair=pair)
        self._keep(reading.with_computed(task))

    def _keep(self, reading: Reading) -> None:
        """Add a whole reading to the journal, and only then to the session."""
        self._session.check_room(1, timed=reading.time is not None)
        readings.check_context(self._task, reading, self._session.readings)
        self._store(reading.record(self._task))
        self._session.readings.append(reading)

    def _change(self, changes: dict[str, Any], so_far: Any, computed: Any = None) -> Record | None:
        """Go on with other arguments, and return the record of that if anything differs.

        Args:
            changes, so_far: As `resume` takes them.
            computed: The values of the Python functions, if a journal stored them with the change.
        """
        old = self._task
        told = self._session.readings
        so_far = corrections.still_to_add(so_far, told)
        new, so_far = corrections.changed_task(old, changes, so_far)
        arguments = new.arguments()
        differs = arguments != old.arguments()
        if differs:
            told = corrections.carried_over(told, old, new, so_far)
        told, computed = corrections.recomputed(new, told, computed)
        self._session.restart(new, told)
        if not differs and computed is None:
            return None
        record = {
            "change": {name: arguments.get(name) for name in changes},
            "so_far": so_far,
            "logged": readings.now(),
        }
        return record | {"computed": computed} if computed else record

    def _replay(self, journal: File, entries: Mapping[int, Record]) -> None:
        """Do again what the lines of a journal record."""
        for line, record in entries.items():
            with _at_line(journal, line):
                self._repeat(record)

    def _repeat(self, record: Record) -> None:
        if "discard" in record:
            told = self._session.readings
            rows = corrections.found_again(self._task, told, record["discard"], record.get("marks"))
            self.discard(rows, record.get("reason", ""))
        elif "change" in record:
            self._change(record["change"], record.get("so_far"), record.get("computed"))
        else:
            self._keep(readings.from_record(self._task, record))

    def _store(self, record: Record | None) -> None:
        if self._journal is not None and record is not None:
            self._journal.append(record)

    @_exclusive
    def _check_journal(self) -> None:
        if self._journal is not None:
            self._journal.check()


def _not_a_journal(path: File) -> File:
    if is_journal(path):
        raise checks.InputError(
            f"Writing to '{path}' could destroy a journal. Choose another name."
        )
    return path


@contextmanager
def _at_line(journal: File, line: int) -> Iterator[None]:
    """Name a line of a journal in any error that its contents cause."""
    with checks.located(f"Line {line} of the journal '{journal}'"):
        try:
            yield
        except (TypeError, AttributeError) as error:
            raise checks.InputError(f"it is damaged ({error}). Repair or remove it.") from error
