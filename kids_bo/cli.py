"""The `kids-bo` command. Its imports are late, so that `--help` does not wait for torch."""

import json
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer, echo

Log = Annotated[Path, Argument(help="A CSV or .xlsx log, a dump of Xopt or Badger, or a journal.")]
Setup = Annotated[
    Path | None, Argument(help="For a log, a TOML file of the variables and the objective.")
]
Workers = Annotated[int | None, Option(help="Start this many local Dask processes.")]
Scheduler = Annotated[str | None, Option(help="Or use your Dask cluster, at this address.")]
Device = Annotated[str, Option(help="Where the batched policies compute, such as cuda.")]
Compile = Annotated[bool, Option(help="Compile linear IDS, which needs a C++ compiler.")]
Port = Annotated[int, Option(help="Of the live page. 0 takes any that is free.")]
Simulated = Annotated[
    Path | None, Option(help="The TOML file of 'kids-bo run', if it names a simulator.")
]
PORT = 8765
# The exit statuses for input that is refused, and for Ctrl-C as in a shell.
REFUSED = 2
INTERRUPTED = 130

app = Typer(
    help="Tune a machine by information-directed sampling, or compare that with EI and UCB.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        echo(f"kids-bo {version('kids-bo')}")
        raise Exit


@app.callback()
def main(
    _: Annotated[
        bool, Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    # A unit or a name that the terminal cannot show must not end a run.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@app.command("list")
def list_() -> None:
    """List the problems, and the policies that can play each."""
    from kids_bo.experiments.catalogue.index import PROBLEMS

    for name, entry in PROBLEMS.items():
        echo(f"{name}\n  {entry.summary}")
        echo(f"  policies: {', '.join(entry.policies)}")
        echo(f"  defaults: --rounds {entry.rounds} --runs {entry.runs}")


@app.command()
def compare(
    problem: Annotated[str, Argument(help="A name from 'kids-bo list'.")],
    policies: Annotated[str | None, Option(help="Names joined by commas. Default: all.")] = None,
    rounds: Annotated[int | None, Option(help="Evaluations in a run. Default: as listed.")] = None,
    runs: Annotated[int | None, Option(help="Independent runs. Default: as listed.")] = None,
    seed: Annotated[int, Option(help="Fixes the instances, the noise and the policies.")] = 0,
    out: Annotated[Path, Option(help="Folder for results.csv and regret.png.")] = Path("results"),
    log_time: Annotated[bool, Option(help="Plot against log time, with the lower bound.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
    compile: Compile = False,
) -> None:
    """Play policies on the same instances and noise, and report their regret."""
    from kids_bo import experiments

    with _refusals(), _resumable():
        results = experiments.compare(
            problem,
            policies,
            rounds=rounds,
            runs=runs,
            seed=seed,
            out=out,
            log_time=log_time,
            workers=workers,
            scheduler=scheduler,
            device=device,
            compile=compile,
        )
    echo(f"{results}\nWrote results.csv and regret.png to {out}")


@app.command()
def reproduce(
    figure: Annotated[
        str, Argument(help="3.1, 3.2, 5.2-5.8, 6.2, 8.1-8.4, glb-sets or glb-kappa.")
    ],
    full: Annotated[bool, Option(help="Use the thesis's size, which can take hours.")] = False,
    rounds: Annotated[int | None, Option(help="Replaces the size's rounds.")] = None,
    runs: Annotated[int | None, Option(help="Replaces the size's runs.")] = None,
    seed: Annotated[int, Option(help="Fixes the instances, the noise and the policies.")] = 0,
    out: Annotated[Path, Option(help="Folder for the picture and its table.")] = Path("results"),
    workers: Workers = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
    compile: Compile = False,
) -> None:
    """Redraw a figure of Kirschner's thesis on IDS, or of Faury's slides on logistic bandits."""
    from kids_bo import experiments

    with _refusals(), _resumable():
        experiments.reproduce(
            figure,
            full=full,
            rounds=rounds,
            runs=runs,
            seed=seed,
            out=out,
            workers=workers,
            scheduler=scheduler,
            device=device,
            compile=compile,
        )
    echo(f"Wrote figure-{figure}.png and figure-{figure}.csv to {out}")


@app.command()
def classify(
    game: Annotated[str, Argument(help="A game from 'kids-bo list', or a CSV file of rewards.")],
    signals: Annotated[Path | None, Argument(help="After rewards, a CSV file of signals.")] = None,
    plot: Annotated[Path | None, Option(help="A picture of the cells, for 3 outcomes.")] = None,
) -> None:
    """Say whether a game is trivial, easy, hard or hopeless, and why."""
    from kids_bo import checks, games, style
    from kids_bo.experiments.catalogue.index import game_of
    from kids_bo.games.cells import MAX_ACTIONS, MAX_DIMENSION
    from kids_bo.games.matrices import read_game_within

    with _refusals():
        if signals is None and Path(game).suffix:
            raise checks.InputError(f"'{game}' needs its signals. Give their file after it.")
        if signals is None:
            chosen = game_of(game)
        else:
            chosen = read_game_within(game, signals, MAX_ACTIONS, MAX_DIMENSION)
        echo(games.explain(chosen))
        if plot is not None:
            style.save(games.plot_cells(chosen), plot)
            echo(f"Wrote {plot}")


@app.command()
def suggest(
    log: Log,
    setup: Setup = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Print the setting to read next, and on standard error the recommendation so far."""
    from kids_bo.checks import Unsupported
    from kids_bo.tuning import read_log

    with _refusals():
        tuner = read_log(log, setup)
        setting = tuner.ask()
    echo(repr(tuner), err=True)
    try:
        echo(str(tuner.recommend()), err=True)
    except Unsupported as reason:
        echo(f"No recommendation: {reason}", err=True)
    lines = (f"{name} = {value!r}" for name, value in setting.items())
    echo(json.dumps(setting) if as_json else "\n".join(lines))


@app.command()
def report(
    log: Log,
    setup: Setup = None,
    out: Annotated[Path, Option(help="The page to write.")] = Path("report.html"),
    machine: Simulated = None,
) -> None:
    """Write a page with the verdict, the recommendation, traces, the drift and slices."""
    from kids_bo.checks import InputError
    from kids_bo.control.description import simulator_in
    from kids_bo.tuning import read_log

    with _refusals():
        tuner = read_log(log, setup, simulator=simulator_in(machine))
        inputs = filter(None, (log, setup, machine))
        if out.exists() and any(out.samefile(path.expanduser()) for path in inputs):
            raise InputError(f"--out would overwrite the input '{out}'. Choose another name.")
        tuner.report(out)
    echo(f"Wrote {out}")


@app.command()
def run(
    machine: Annotated[Path, Argument(help="A TOML file of the task, with a table 'machine'.")],
    budget: Annotated[int, Option(help="Further readings, beside those of the finish.")] = 100,
    journal: Annotated[
        Path | None, Option(help="Begun or resumed. Default: the TOML file's name, with .jsonl.")
    ] = None,
    finish: Annotated[str, Option(help="Where to leave it: best, start or here.")] = "best",
    yes: Annotated[bool, Option("--yes", help="Begin without asking.")] = False,
    watch: Annotated[bool, Option("--watch", help="Also serve the live page.")] = False,
    port: Port = PORT,
) -> None:
    """Tune a machine over EPICS, a Python function or a command."""
    from kids_bo.control.shift import work

    with _refusals():
        journal = (journal or machine.with_suffix(".jsonl")).expanduser()
        status = work(machine, journal, budget, finish, yes, port if watch else None)
    raise Exit(status)


@app.command()
def watch(
    journal: Annotated[Path, Argument(help="The journal of a run, which may be going on.")],
    port: Port = PORT,
    machine: Simulated = None,
) -> None:
    """Serve a read-only page on 127.0.0.1 that follows a journal, until Ctrl-C."""
    from kids_bo.control.live.process import watch

    with _refusals():
        watch(journal.expanduser(), machine, port)


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def badger(context: Context) -> None:
    """Start Badger, with the generator 'ids' in its list. Further arguments are Badger's."""
    with _refusals():
        from kids_bo.integrations.badger import launch

    launch(context.args)


@contextmanager
def _resumable() -> Iterator[None]:
    """Turn Ctrl-C into one line that says how to go on."""
    try:
        yield
    except KeyboardInterrupt:
        echo("Stopped. The same command goes on from the pieces that are finished.", err=True)
        raise Exit(INTERRUPTED) from None


@contextmanager
def _refusals() -> Iterator[None]:
    """Turn refused input into one line and the exit status 2, and a warning into one line."""
    from kids_bo.checks import InputError

    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
    except InputError as error:
        notes = getattr(error, "__notes__", ())
        echo(" ".join([f"Error: {error}", *notes]), err=True)
        raise Exit(REFUSED) from None


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    echo(f"Warning: {message}", err=True)
