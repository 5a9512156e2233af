"""The time and memory of the README's command, and the time of a round as runs grow longer."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import typer
from report import print_row
from sizes import size

from kids_bo.experiments import compare

POLICIES = "ids,ids-two-point,ucb,ei"


def main(rounds: int = size(1000, 5), runs: int = size(20, 2)) -> None:
    command = [Path(sys.executable).with_name("kids-bo"), "compare", "camelback-drift"]
    command += ["--policies", POLICIES, "--rounds", str(rounds), "--runs", str(runs)]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([*command, "--out", folder], check=True, capture_output=True)
        seconds = time.perf_counter() - start
    # Linux counts this in kB.
    memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(f"The command took {seconds:.0f} s and {memory:.2f} GB.")
    short, long = (
        1000
        * compare("camelback-drift", POLICIES, rounds=n, runs=runs, progress=False).summary[
            "seconds_per_round"
        ]
        for n in (rounds, 10 * rounds)
    )
    titles = (f"ms per round, {n:,} rounds" for n in (rounds, 10 * rounds))
    print_row("Policy", *titles, "Ratio", header=True)
    for policy in short.index:
        figures = short[policy], long[policy], long[policy] / short[policy]
        print_row(f"`{policy}`", *(f"{figure:.2f}" for figure in figures))


if __name__ == "__main__":
    typer.run(main)
