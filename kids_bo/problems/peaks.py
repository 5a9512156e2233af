"""Several peaks, of which only the gradient can be read (Kirschner 2021, §8.2.5)."""

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.problems.base import Named
from kids_bo.problems.plane import PlaneProblem

HEIGHTS = [1.0, 0.7, 0.55, 0.4]
WIDTH = 0.12
NOISE_STD = 0.3


class Peaks(PlaneProblem):
    """Each quarter of the unit square has one Gaussian peak, in random order and place.

    Attributes:
        centres: `runs x 4 x 2`, from the highest peak to the lowest.
    """

    def __init__(self, runs: int, seed: int, noise_std: float = NOISE_STD) -> None:
        super().__init__(runs, seed)
        self._noise_std = checks.number("noise_std", noise_std)
        self.bounds = torch.tensor([[0, 0], [1, 1]], dtype=torch.float64)
        order = self.uniform(4).argsort(dim=-1)
        corners = torch.cartesian_prod(*self.bounds.T)[order]
        # Each coordinate of a peak lies from 0.1 to 0.3, or from 0.7 to 0.9.
        self.centres = 0.1 + 0.6 * corners + 0.2 * self.uniform(4, 2)

    def rewards(self, designs: Tensor) -> Tensor:
        squares = (designs.unsqueeze(-2) - self.centres.unsqueeze(1)).square().sum(dim=-1)
        return (-squares / (2 * WIDTH**2)).exp() @ designs.new_tensor(HEIGHTS)

    @torch.enable_grad()
    def observe(self, actions: Tensor) -> Tensor:
        points = actions.detach().requires_grad_()
        (gradients,) = torch.autograd.grad(self._earned(points).sum(), points)
        return gradients + self._noise_std * self.normal(2)


NAMED = {
    "gradient-peaks": Named(
        "Four random peaks in 2-D, of which only the noisy gradient is read, on a fitted GP", Peaks
    )
}
