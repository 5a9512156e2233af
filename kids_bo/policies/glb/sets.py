"""Confidence sets, from a loss and its `runs x d` minimizers.

Each convex set holds the parameters of the ball whose loss is below some level.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.policies.glb.loss import Loss, inverse, projections, solved, variances
from kids_bo.policies.glb.planner import Sublevel

# A level lies at least this far above the estimate's loss. So no set is empty, even if the norm
# bound or the link is wrong.
LEAST_SLACK = 0.5
# The mixture set tries Gaussians whose covariances are these shares of Laplace's.
NARROWINGS = 1, 0.1, 0.01, 0.001


class Evidence(NamedTuple):
    """All that a confidence set depends on."""

    loss: Loss
    estimate: Tensor
    bound: float
    weight: float  # The discounted number of readings.
    delta: float

    @property
    def log_rounds(self) -> float:
        """`d log(t / δ)`, the order of all practical squared radii."""
        return self.estimate.shape[-1] * math.log((1 + self.weight) / self.delta)

    def noise_bound(self, ridge: float) -> float:
        """Bound the noise's sum in the norm of the inverse Hessian (Faury et al. 2020)."""
        d = self.estimate.shape[-1]
        _, largest_slope = self.loss.link.slope_range(self.bound)
        growth = d / 2 * math.log1p(largest_slope * self.weight / (d * ridge))
        return ridge**0.5 / 2 + 2 / ridge**0.5 * (d * math.log(2) - math.log(self.delta) + growth)

    @property
    def gradient_radius(self) -> float:
        """A bound on the loss's gradient at the truth, in the norm of the inverse Hessian."""
        return self.bound * self.loss.ridge**0.5 + self.noise_bound(self.loss.ridge)

    def below(self, level: Tensor, penalized: bool = False) -> Sublevel:
        """Return the set on which the loss, with its ridge if `penalized`, is below a level."""
        loss = self.loss if penalized else self.loss._replace(ridge=0.0)
        return Sublevel(loss, level.fmax(loss(self.estimate) + LEAST_SLACK), self.bound)


def mixture(now: Evidence) -> Sublevel:
    """By Ville's inequality, the truth's loss stays below `log(1 / δ)` less the log evidence.

    The evidence is that of the prior `N(0, I / ridge)`, and any Gaussian bounds it variationally.
    Laplace's is usually the best. Where an arm has given only zeros, it reaches far into losses
    that grow with each further zero, so narrower ones are tried too.
    """
    loss, mean = now.loss, now.estimate
    hessian, z = loss.hessian(mean), projections(loss.arms, mean)
    shares = z.new_tensor(NARROWINGS).view(-1, 1, 1)
    # Each Gaussian's bound is its expected loss plus its divergence from the prior.
    smoothed = loss.link.smoothed(z, shares * variances(loss.arms, hessian))
    expected_loss = (loss.counts * smoothed - loss.sums * z).sum(dim=-1)
    second_moments = shares * inverse(hessian).diagonal(dim1=-2, dim2=-1) + mean.square()
    terms = (loss.ridge * second_moments - 1 - shares.log()).sum(dim=-1)
    divergence = (terms + _log_volume(hessian, loss.ridge)) / 2
    return now.below((expected_loss + divergence).amin(dim=0) - math.log(now.delta))


def laplace(now: Evidence) -> Sublevel:
    """The mixture set with Laplace's estimate of the evidence, which is no bound."""
    volume = _log_volume(now.loss.hessian(now.estimate), now.loss.ridge)
    return now.below(now.loss(now.estimate) + volume / 2 - math.log(now.delta))


def likelihood_ratio(now: Evidence) -> Sublevel:
    """The set of Lee, Yun and Jun (2024), whose level needs only a bound on the loss's slope."""
    loss, d = now.loss._replace(ridge=0.0), now.estimate.shape[-1]
    shares = loss.link.gradient_bound(loss.arms.norm(dim=-1), loss.counts, loss.sums, now.bound)
    covering = d * (1 + (2 * now.bound * shares.sum(dim=-1) / d).clamp_min(1).log())
    return now.below(loss(now.estimate) + covering - math.log(now.delta))


def convex(now: Evidence) -> Sublevel:
    """The convex relaxation of Abeille, Faury and Calauzènes (2021), at a practical radius."""
    return now.below(now.loss(now.estimate) + now.log_rounds, penalized=True)


def convex_provable(now: Evidence) -> Sublevel:
    """The same, wide enough to hold the variance-sensitive set."""
    radius = now.gradient_radius + now.gradient_radius**2 / now.loss.ridge**0.5
    return now.below(now.loss(now.estimate) + radius * radius, penalized=True)


def in_variance_sensitive(now: Evidence, theta: Tensor) -> Tensor:
    """Return whether the loss is flat enough at `runs x d` parameters (Faury et al. 2020)."""
    gradient, hessian = now.loss.derivatives(theta)
    return (gradient * solved(hessian, gradient)).sum(dim=-1) <= now.gradient_radius**2


def _log_volume(hessian: Tensor, ridge: float) -> Tensor:
    return torch.linalg.slogdet(hessian / ridge).logabsdet.relu()


CONVEX_SETS = {
    "mixture": mixture,
    "laplace": laplace,
    "likelihood-ratio": likelihood_ratio,
    "convex": convex,
    "convex-provable": convex_provable,
}
