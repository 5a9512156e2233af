"""The drop-in acquisition beside EI and UCB, on samples of a GP whose kernel and noise all know.

Each run draws 200 points in the unit cube, and a function on them from an RBF kernel.
"""

from functools import partial

import torch
import typer
from botorch.models import SingleTaskGP
from botorch.settings import validate_input_scaling
from gpytorch.kernels import RBFKernel
from gpytorch.means import ZeroMean
from report import final_regrets, played, print_regrets
from sizes import size

from kids_bo.acquisitions import KernelizedIDS, optimize_ids
from kids_bo.experiments.catalogue.entry import Entry, on_game
from kids_bo.games import LinearGame, kernel_features
from kids_bo.policies import EI, UCB
from kids_bo.problems.finite import GameProblem

POINTS = 200
# Noise deviations on the two halves of the points, and whether the first column sorts the halves.
NOISES = {
    "Noise 0.3": (0.3, 0.3, False),
    "Noise 1": (1.0, 1.0, False),
    "Noise 0.2 or 2, point by point": (0.2, 2.0, False),
    "Noise 0.2 or 2, by half of the cube": (0.2, 2.0, True),
}


class Samples(GameProblem):
    def __init__(self, runs, seed, lengthscale, low, high, sort):
        generator = torch.Generator().manual_seed(seed + 1)
        self.points = torch.rand(runs, POINTS, 3, generator=generator, dtype=torch.float64)
        if sort:
            self.points[..., 0] = self.points[..., 0].sort().values
        self.kernel = RBFKernel().double().requires_grad_(False)
        self.kernel.lengthscale = self.points.new_tensor(lengthscale)
        features = kernel_features(self.kernel(self.points).to_dense())
        theta = torch.randn(runs, features.shape[-1], 1, generator=generator, dtype=torch.float64)
        noise_var = self.points.new_tensor([low, high]).square().repeat_interleave(POINTS // 2)
        game = LinearGame(features, noise_var=noise_var)
        super().__init__(runs, seed, game, (features @ theta).squeeze(-1))


class DropIn:
    """`KernelizedIDS` on a stock model that holds the true kernel."""

    def __init__(self, problem, seed, **options):
        self.problem, self.generator = problem, torch.Generator().manual_seed(seed)
        self.options = options
        self.actions = torch.empty(problem.runs, 0, dtype=torch.long)
        self.readings = torch.empty(problem.runs, 0, dtype=torch.float64)

    def ask(self):
        return torch.stack([self.suggest(run) for run in range(self.problem.runs)])

    def tell(self, actions, observations):
        self.actions = torch.cat([self.actions, actions[:, None]], dim=1)
        self.readings = torch.cat([self.readings, observations], dim=1)

    def suggest(self, run):
        points, played = self.problem.points[run], self.actions[run]
        noise_var = self.problem.game.noise_var

        def index(X):
            return (X[..., :1] == points[:, 0]).byte().argmax(dim=-1)

        model = SingleTaskGP(
            points[played],
            self.readings[run, :, None],
            noise_var[played, None],
            covar_module=self.problem.kernel,
            mean_module=ZeroMean(),
            outcome_transform=None,
        )
        acqf = KernelizedIDS(
            model, choices=points, noise=lambda X: noise_var[index(X)], seed=run, **self.options
        )
        return index(optimize_ids(acqf, generator=self.generator)[0][0])


POLICIES = {
    "ids": DropIn,
    "ids, directed": partial(DropIn, gain="directed"),
    "ei": on_game(EI),
    **{f"ucb, β = {beta}": on_game(UCB, beta=beta) for beta in (1, 2, 4)},
}


def main(
    rounds: int = size(60, 4), runs: int = size(200, 2), seed: int = 0, lengthscale: float = 0.4
) -> None:
    torch.set_num_threads(1)
    for index, (name, noise) in enumerate(NOISES.items()):

        def problem(runs, seed, noise=noise):
            return Samples(runs, seed, lengthscale, *noise)

        with validate_input_scaling(False):
            results = played(Entry(name, problem, POLICIES, rounds, runs), seed)
        print_regrets(name, final_regrets(results), header=index == 0)


if __name__ == "__main__":
    typer.run(main)
