"""What a decision needs to know of a model: the means and covariances of functionals."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from kids_bo.models.functionals.base import Functional


class Moments(NamedTuple):
    mean: Tensor  # ... x m
    covariance: Tensor  # ... x m x m
    cross: Tensor  # ... x m x j, the covariance with the anchors


class Predictor(Protocol):
    """A belief, now or once some pending readings have come.

    Attributes:
        nuisance: What would still be uncertain in a reading if the function were known, such as a
            drift. `None` if that is only the noise.
    """

    @property
    def nuisance(self) -> "Predictor | None": ...

    def estimate(self, functional: Functional) -> Any:
        """Return a stand-in for a functional that is asked about often, or else the functional."""

    def against(self, anchors: Any) -> Callable[[Any], Moments]:
        """Return a function to a functional's moments, with its covariance with `j` anchors.

        The anchors are the components of a functional without a batch, or `None`.
        """


class Belief(Predictor, Protocol):
    """A model's posterior. `ExactBelief` documents each part."""

    baseline: float

    def mean(self, functional: Functional) -> Tensor: ...

    def noise_var(self, functional: Functional) -> Tensor: ...


class Comparison(NamedTuple):
    """Of a batch of rewards with one anchor. Under drift, only such differences are known well."""

    mean: Tensor  # ..., of each reward
    anchor_mean: Tensor
    variance: Tensor  # ..., of each reward less the anchor

    @classmethod
    def joined(cls, parts: Sequence["Comparison"]) -> "Comparison":
        means, anchor_means, variances = zip(*parts, strict=True)
        return cls(torch.cat(means), anchor_means[0], torch.cat(variances))

    @property
    def lead(self) -> Tensor:
        return self.mean - self.anchor_mean


def compared_with(predictor: Predictor, anchor: Any) -> Callable[[Any], Comparison]:
    """Return a function that compares rewards with an anchor. Each has one component."""
    anchor = predictor.estimate(anchor)
    moments = predictor.against(anchor)
    anchor_mean, anchor_variance, _ = predictor.against(None)(anchor)

    def compare(rewards: Any) -> Comparison:
        mean, variance, cross = moments(rewards)
        difference_variance = (variance + anchor_variance - 2 * cross)[..., 0, 0].relu()
        return Comparison(mean[..., 0], anchor_mean[0], difference_variance)

    return compare


def spread(belief: Belief, functional: Functional) -> Tensor:
    """Return the `(m,)` variances of a functional, over the belief and over its batch."""
    mean, covariance, _ = belief.against(None)(functional)
    variance = covariance.diagonal(dim1=-2, dim2=-1).abs().mean(dim=0)
    return (variance + mean.var(dim=0, correction=0)).clamp_min(1e-100)
