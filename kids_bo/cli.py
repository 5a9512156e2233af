"""The `kids-bo` command. Its imports are late, so that `--help` does not wait for torch."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer, echo

app = Typer(
    help="Compare information-directed sampling with EI and UCB.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


@app.command("list")
def list_() -> None:
    """List the problems, and the policies that can play each."""
    from kids_bo.experiments.catalogue import PROBLEMS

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
) -> None:
    """Play policies on the same instances and noise, and report their regret."""
    from kids_bo import checks, experiments

    try:
        results = experiments.compare(
            problem, policies, rounds=rounds, runs=runs, seed=seed, out=out
        )
    except checks.InputError as error:
        echo(f"Error: {error}", err=True)
        raise Exit(2) from None
    echo(f"{results}\nWrote results.csv and regret.png to {out}")
