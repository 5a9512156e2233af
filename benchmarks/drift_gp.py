"""A plain BoTorch loop on drifting Camelback, with our model of drift and with the stock one."""

import torch
import typer
from report import final_regrets, mean_and_error, print_row, ratio
from sizes import size

from kids_bo.experiments import compare


def main(rounds: int = size(100, 7), runs: int = size(8, 2), seed: int = 0) -> None:
    torch.set_num_threads(1)
    regrets = final_regrets(compare("camelback-drift-fitted", rounds=rounds, runs=runs, seed=seed))
    print_row("Policy", "Regret", "`ids` / it", header=True)
    for name, regret in regrets.items():
        print_row(f"`{name}`", mean_and_error(regret), ratio(regrets["ids"], regret))


if __name__ == "__main__":
    typer.run(main)
