"""Regret on Camelback without bias, under drift, and under a sensor that recalibrates itself."""

from functools import partial

import typer
from report import final_regrets, mean_and_error, played, print_row, ratio
from sizes import size

from kids_bo.experiments.catalogue.index import PROBLEMS

NAMES = ["camelback", "camelback-drift", "camelback-calibration"]
PEERS = ["ucb", "ei", "ucb-bias-model"]


def main(
    rounds: int = size(1000, 3), runs: int = size(20, 2), grid: int = size(30, 8), seed: int = 0
) -> None:
    """The actions are the points of a grid, which has `grid` of them along each side."""
    columns = []
    for name in NAMES:
        entry = PROBLEMS[name]
        entry = entry._replace(problem=partial(entry.problem, grid=grid), rounds=rounds, runs=runs)
        columns.append(final_regrets(played(entry, seed)))
    print_row("Policy", *(f"`{name}`" for name in NAMES), header=True)
    for policy in columns[0]:
        print_row(f"`{policy}`", *(mean_and_error(column[policy]) for column in columns))
    for peer in PEERS:
        print_row(f"`ids` / `{peer}`", *(ratio(column["ids"], column[peer]) for column in columns))


if __name__ == "__main__":
    typer.run(main)
