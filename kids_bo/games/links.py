"""How a reward's mean and noise follow from `z = arm @ θ`."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn.functional import softplus

# Beyond `exp(100)` all counts are out of reach, and their squares would soon overflow.
LARGEST_EXPONENT = 100.0


class Link(ABC):
    """An exponential family: a reward `r` has the log-likelihood `r z - cumulant(z)`.

    The provable radii also need `|slope'| <= slope`.
    """

    reward_range = -math.inf, math.inf

    @abstractmethod
    def cumulant(self, z: Tensor) -> Tensor: ...

    @abstractmethod
    def mean(self, z: Tensor) -> Tensor:
        """The cumulant's derivative."""

    @abstractmethod
    def slope(self, z: Tensor) -> Tensor:
        """The mean's derivative, which is the reward's variance."""

    @abstractmethod
    def smoothed(self, z: Tensor, variance: Tensor) -> Tensor:
        """An upper bound on the cumulant's mean over `N(z, variance)`."""

    def slope_range(self, bound: float) -> tuple[float, float]:
        """Return the least and the largest slope for `|z| <= bound`."""
        slopes = self.slope(torch.linspace(-bound, bound, 201, dtype=torch.float64))
        return max(float(slopes.min()), math.exp(-LARGEST_EXPONENT)), float(slopes.max())

    def gradient_bound(self, lengths: Tensor, counts: Tensor, sums: Tensor, bound: float) -> Tensor:
        """Bound the `n` rows' shares of the loss's gradient, for `‖θ‖ <= bound`."""
        most = self.mean(bound * lengths).abs().maximum(self.mean(-bound * lengths).abs())
        return lengths * (counts * most + sums.abs())


class Logistic(Link):
    reward_range = 0, 1

    def cumulant(self, z: Tensor) -> Tensor:
        return softplus(z, threshold=40)

    def mean(self, z: Tensor) -> Tensor:
        return z.sigmoid()

    def slope(self, z: Tensor) -> Tensor:
        smaller = z.abs().neg_().sigmoid_()
        return smaller.addcmul(smaller, smaller, value=-1)

    def smoothed(self, z: Tensor, variance: Tensor) -> Tensor:
        return z.relu() + self.cumulant(variance / 2 - z.abs())

    def gradient_bound(self, lengths: Tensor, counts: Tensor, sums: Tensor, bound: float) -> Tensor:
        """As Lee, Yun and Jun (2024) take it."""
        return (1 + bound / 2) * counts * lengths.clamp_min(1)


class Poisson(Link):
    reward_range = 0, math.inf

    def cumulant(self, z: Tensor) -> Tensor:
        return z.clamp_max(LARGEST_EXPONENT).exp_()

    mean = slope = cumulant

    def smoothed(self, z: Tensor, variance: Tensor) -> Tensor:
        return self.cumulant(z + variance / 2)


class Identity(Link):
    """Gaussian noise of variance 1."""

    def cumulant(self, z: Tensor) -> Tensor:
        return z.square() / 2

    def mean(self, z: Tensor) -> Tensor:
        return z

    def slope(self, z: Tensor) -> Tensor:
        return torch.ones_like(z)

    def smoothed(self, z: Tensor, variance: Tensor) -> Tensor:
        return (z.square() + variance) / 2


LINKS = {"logistic": Logistic(), "poisson": Poisson(), "identity": Identity()}
