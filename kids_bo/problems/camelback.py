"""The clipped six-hump camel on a 30 x 30 grid (Kirschner 2021, §8.2.4)."""

from collections.abc import Callable

import torch
from botorch.test_functions import SixHumpCamel
from gpytorch.kernels import RBFKernel

from kids_bo.games import LinearGame, kernel_features
from kids_bo.problems.biases import Bias
from kids_bo.problems.finite import GameProblem


@torch.no_grad()
def camelback(runs: int, seed: int, bias: Callable[[], Bias] | None = None) -> GameProblem:
    ticks = torch.linspace(0, 1, 30, dtype=torch.float64)
    unit = torch.cartesian_prod(ticks, ticks)
    rewards = -SixHumpCamel().evaluate_true((2 * unit - 1) * unit.new_tensor([2, 1])).clamp_max(2.5)
    kernel = RBFKernel().double()
    kernel.lengthscale = unit.new_tensor(0.15)
    game = LinearGame(kernel_features(kernel(unit).to_dense()), noise_var=0.1, norm_bound=1.5)
    return GameProblem(runs, seed, game, rewards, bias=None if bias is None else bias())
