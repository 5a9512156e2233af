"""The clipped six-hump camel, on a 30 x 30 grid or anywhere (Kirschner 2021, §8.2.4)."""

from collections.abc import Callable

import torch
from botorch.test_functions import SixHumpCamel
from gpytorch.kernels import RBFKernel
from torch import Tensor

from kids_bo.games import LinearGame, kernel_features
from kids_bo.problems.base import Problem
from kids_bo.problems.biases import Bias, Drift
from kids_bo.problems.finite import GameProblem

NOISE_VAR = 0.1


def camel(unit: Tensor) -> Tensor:
    """Return the rewards at `... x 2` points of the unit square."""
    return -SixHumpCamel().evaluate_true((2 * unit - 1) * unit.new_tensor([2, 1])).clamp_max(2.5)


class DriftingCamelback(Problem):
    """Any point of the unit square may be read."""

    def __init__(self, runs: int, seed: int) -> None:
        super().__init__(runs, seed)
        self.bounds, self._drift = torch.tensor([[0, 0], [1, 1]], dtype=torch.float64), Drift()

    def observe(self, actions: Tensor) -> Tensor:
        return self._drift(camel(actions).unsqueeze(-1) + NOISE_VAR**0.5 * self._normal(1))

    def regret(self, actions: Tensor) -> Tensor:
        return (-SixHumpCamel().optimal_value - camel(actions)).clamp_min(0)


@torch.no_grad()
def camelback(runs: int, seed: int, bias: Callable[[], Bias] | None = None) -> GameProblem:
    ticks = torch.linspace(0, 1, 30, dtype=torch.float64)
    unit = torch.cartesian_prod(ticks, ticks)
    kernel = RBFKernel().double()
    kernel.lengthscale = unit.new_tensor(0.15)
    game = LinearGame(kernel_features(kernel(unit).to_dense()), noise_var=NOISE_VAR, norm_bound=1.5)
    return GameProblem(runs, seed, game, camel(unit), bias=None if bias is None else bias())
