"""The clipped six-hump camel, on a 30 x 30 grid or anywhere (Kirschner 2021, §8.2.4)."""

from functools import partial

import torch
from botorch.test_functions import SixHumpCamel
from gpytorch.kernels import RBFKernel
from torch import Tensor

from kids_bo import checks
from kids_bo.games import LinearGame, kernel_features
from kids_bo.problems.base import Named, Problem
from kids_bo.problems.biases import BIASES, Drift
from kids_bo.problems.finite import GameProblem

NOISE_VAR = 0.1
# On the grid, the learner's prior is an RBF kernel of this length and standard deviation.
LENGTHSCALE = 0.15
PRIOR_STD = 1.5
# The kernel's matrix has the fourth power of a grid's side as its size.
MAX_GRID = 64


def clipped_camel(X: Tensor) -> Tensor:
    a, b = X.unbind(-1)
    return (a**2 * (4 - 2.1 * a**2 + a**4 / 3) + a * b + b**2 * (4 * b**2 - 4)).clamp_max(2.5)


def camel(unit: Tensor) -> Tensor:
    """Return the rewards at `... x 2` points of the unit square."""
    return -clipped_camel((2 * unit - 1) * unit.new_tensor([2, 1]))


class DriftingCamelback(Problem):
    """The camel with drifting readings, which may be taken anywhere in the unit square."""

    drifts = True

    def __init__(self, runs: int, seed: int, noise_var: float = NOISE_VAR) -> None:
        super().__init__(runs, seed)
        self._noise_std = checks.number("noise_var", noise_var) ** 0.5
        self.bounds = torch.tensor([[0, 0], [1, 1]], dtype=torch.float64)
        self._drift = Drift()

    def observe(self, actions: Tensor) -> Tensor:
        return self._drift(camel(actions).unsqueeze(-1) + self._noise_std * self.normal(1))

    def regret(self, actions: Tensor) -> Tensor:
        return (-SixHumpCamel().optimal_value - camel(actions)).clamp_min(0)


@torch.no_grad()
def camelback(
    runs: int, seed: int, bias: str | None = None, noise_var: float = NOISE_VAR, grid: int = 30
) -> GameProblem:
    ticks = torch.linspace(0, 1, checks.integer("grid", grid, 2, MAX_GRID), dtype=torch.float64)
    unit = torch.cartesian_prod(ticks, ticks)
    kernel = RBFKernel().double()
    kernel.lengthscale = unit.new_tensor(LENGTHSCALE)
    features = kernel_features(kernel(unit).to_dense())
    game = LinearGame(features, noise_var=noise_var, norm_bound=PRIOR_STD)
    sensor = None if bias is None else BIASES[checks.one_of("bias", bias, BIASES)]()
    return GameProblem(runs, seed, game, camel(unit), bias=sensor)


_ON_GRID = "Camelback on a 30 × 30 grid"
NAMED = {
    "camelback": Named(_ON_GRID, camelback),
    "camelback-drift": Named(f"{_ON_GRID}, whose readings drift", partial(camelback, bias="drift")),
    "camelback-calibration": Named(
        f"{_ON_GRID}, whose sensor shifts its own zero", partial(camelback, bias="calibration")
    ),
    "camelback-drift-fitted": Named(
        "Camelback anywhere in its box, whose readings drift, on a fitted GP", DriftingCamelback
    ),
}
