"""A design that must do well on average over an environment (Kirschner 2021, §8.2.6)."""

import math

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.problems.base import Named
from kids_bo.problems.plane import PlaneProblem

WAVES = 64
LENGTHSCALE = 0.3
NOISE_STD = 0.1


class Quadrature(PlaneProblem):
    """Reads `f(x1, x2, z)` on the unit cube, and earns its mean over `z`.

    Each run's `f` is a sum of random waves, which is close to a sample of a GP with an RBF kernel.
    """

    def __init__(self, runs: int, seed: int, noise_std: float = NOISE_STD) -> None:
        super().__init__(runs, seed)
        self._noise_std = checks.number("noise_std", noise_std)
        self.bounds = torch.tensor([[0, 0, 0], [1, 1, 1]], dtype=torch.float64)
        self._frequencies = self.normal(3, WAVES) / LENGTHSCALE
        self._phases = 2 * math.pi * self.uniform(1, WAVES)
        self._amplitudes = math.sqrt(2 / WAVES) * self.normal(WAVES, 1)

    def rewards(self, designs: Tensor) -> Tensor:
        in_design, in_z = self._frequencies.split([2, 1], dim=-2)
        # A wave's mean over z is its value at z = 1/2, times a sinc of its frequency in z.
        midway = (designs @ in_design + in_z / 2 + self._phases).cos()
        waves = midway * (in_z / (2 * math.pi)).sinc()
        return (waves @ self._amplitudes).squeeze(-1)

    def observe(self, actions: Tensor) -> Tensor:
        waves = (actions.unsqueeze(-2) @ self._frequencies + self._phases).cos()
        return (waves @ self._amplitudes).squeeze(-1) + self._noise_std * self.normal(1)


NAMED = {
    "quadrature": Named(
        "The mean of a random function over one of its three columns, on a fitted GP", Quadrature
    )
}
