"""Regret on Camelback without bias, under drift, and under a sensor that recalibrates itself."""

import typer
from report import final_regrets, mean_and_error, print_row, ratio

from kids_bo.experiments import compare

PROBLEMS = ["camelback", "camelback-drift", "camelback-calibration"]
PEERS = ["ucb", "ei", "ucb-bias-model"]


def main(rounds: int = 1000, runs: int = 20, seed: int = 0) -> None:
    columns = [
        final_regrets(compare(problem, rounds=rounds, runs=runs, seed=seed, progress=False))
        for problem in PROBLEMS
    ]
    print_row("Policy", *(f"`{problem}`" for problem in PROBLEMS), header=True)
    for policy in columns[0]:
        print_row(f"`{policy}`", *(mean_and_error(column[policy]) for column in columns))
    for peer in PEERS:
        print_row(f"`ids` / `{peer}`", *(ratio(column["ids"], column[peer]) for column in columns))


if __name__ == "__main__":
    typer.run(main)
