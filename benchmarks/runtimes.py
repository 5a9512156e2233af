"""Table 5.1 of Kirschner (2021): what a round of each linear policy costs."""

from functools import partial

import numpy as np
import torch
import typer
from report import mean_and_error, print_row, ratio
from sizes import size

from kids_bo.experiments.running.loop import play
from kids_bo.policies import IDS, UCB, AsymptoticIDS, BayesianIDS, ThompsonSampling
from kids_bo.problems import get

SIZES = (2, 6), (5, 50)
BAYES = partial(BayesianIDS, samples=10_000)
# Beside each policy are the thesis's seconds for 100,000 rounds, at both sizes.
POLICIES = {
    "Bayesian IDS, exact": (partial(BAYES, method="exact"), 561.7, 2560.0),
    "Bayesian IDS, approximate": (BAYES, 544.4, 1771.9),
    "Asymptotic IDS, exact": (partial(AsymptoticIDS, method="exact"), 50.5, 798.5),
    "Asymptotic IDS, approximate": (AsymptoticIDS, 45.7, 106.8),
    "Log-det IDS, exact": (partial(IDS, gain="logdet", method="exact"), 52.7, 888.5),
    "Log-det IDS, approximate": (partial(IDS, gain="logdet"), 42.0, 76.1),
    "UCB": (UCB, 26.9, 23.9),
    "Thompson sampling": (ThompsonSampling, 21.6, 22.2),
}


def milliseconds(policy, d, k, rounds, seed):
    problem = get("random-arms", 1, seed, d=d, k=k)
    return 1e3 * play(problem, policy(problem.game, 1, seed), rounds).seconds_per_round


def main(rounds: int = size(300, 2), runs: int = size(12, 2)) -> None:
    """The runs are played one at a time, as in the thesis."""
    torch.set_num_threads(1)
    cells = {name: [] for name in POLICIES}
    for column, (d, k) in enumerate(SIZES):
        times = [
            [milliseconds(policy, d, k, rounds, seed) for policy, *_ in POLICIES.values()]
            for seed in range(runs)
        ]
        times = dict(zip(POLICIES, np.transpose(times), strict=True))
        for name, (_, *quoted) in POLICIES.items():
            thesis = f"{quoted[column] / POLICIES['UCB'][1 + column]:.1f}"
            cells[name] += mean_and_error(times[name], 2), ratio(times[name], times["UCB"]), thesis
    titles = (each for d, k in SIZES for each in (f"d = {d}, k = {k}: ms", "Over UCB", "Quoted"))
    print_row("Policy", *titles, header=True)
    for name, row in cells.items():
        print_row(name, *row)


if __name__ == "__main__":
    typer.run(main)
