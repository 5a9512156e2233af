"""The drop-in acquisition beside stock LogEI and UCB, on a `SingleTaskGP` refitted every round."""

from functools import partial

import torch
import typer
from botorch.test_functions import Branin, Hartmann
from report import final_regrets, played, print_regrets
from sizes import size

from kids_bo.acquisitions import KernelizedIDS
from kids_bo.experiments.catalogue.continuous import box_entry
from kids_bo.experiments.catalogue.players import on_box
from kids_bo.experiments.catalogue.suggestions import by_ei, by_ids, by_ucb
from kids_bo.problems.functions import FunctionProblem

FUNCTIONS = [
    Branin(noise_std=1.0),
    Hartmann(3, noise_std=0.0),
    Hartmann(3, noise_std=0.3),
    Hartmann(6, noise_std=0.05),
]
POLICIES = {
    "ids": on_box(by_ids, ids=KernelizedIDS),
    "ei": on_box(by_ei),
    "ucb, β = 2": on_box(by_ucb, beta=2.0),
    "ucb, β = 4": on_box(by_ucb, beta=4.0),
}


def main(suggestions: int = size(40, 1), runs: int = size(12, 2), seed: int = 0) -> None:
    """Count the regret after the initial design, which all policies share."""
    torch.set_num_threads(1)
    for index, function in enumerate(FUNCTIONS):
        design = 2 * function.dim + 1
        entry = box_entry("", partial(FunctionProblem, function=function))._replace(
            policies=POLICIES, rounds=design + suggestions, runs=runs, batch=runs
        )
        name = f"{type(function).__name__}, {function.dim}-D, noise {function.noise_std:g}"
        results = played(entry, seed)
        print_regrets(name, final_regrets(results, after=design), header=index == 0)


if __name__ == "__main__":
    typer.run(main)
