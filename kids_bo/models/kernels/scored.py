"""Kernels that know their own derivatives, so that Newton's method needs no autograd."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import torch
from gpytorch.constraints import Interval, Positive
from gpytorch.kernels import Kernel
from gpytorch.priors import NormalPrior
from torch import Tensor
from torch.nn import Parameter

# No hyperparameter goes farther from its prior's median, in that prior's standard deviations.
FARTHEST = 6.0
# Without one, GPyTorch builds a constraint for each kernel, which takes longer than all the rest.
UNUSED = Positive()

# Splits a vector of hyperparameters: into tensors for autograd, or into floats, which are faster.
Apart = Callable[[Tensor], Sequence[Any]]


class Derivatives(NamedTuple):
    """What Newton's method needs of the `p` derivatives `D` of an `n x n` Gram matrix."""

    traces: Tensor  # p, the sums of `weights * D`
    products: Tensor  # n x p, `D @ vector`

    @classmethod
    def of(cls, matrices: list[Tensor], weights: Tensor, vector: Tensor) -> "Derivatives":
        stacked = torch.stack(torch.broadcast_tensors(weights, *matrices)[1:])
        return cls(stacked.flatten(1) @ weights.flatten(), (stacked @ vector).T)

    @classmethod
    def joined(cls, *parts: "Derivatives") -> "Derivatives":
        return cls._make(torch.cat(field, dim=-1) for field in zip(*parts, strict=True))

    def times(self, factors: Tensor | float) -> "Derivatives":
        return Derivatives(factors * self.traces, factors * self.products)


class ScoredKernel(Kernel):
    """Its one parameter, `scores`, holds each hyperparameter's distance from its prior's median.

    A raw value, most often a hyperparameter's log, is `mean + spread * score`. So the prior of the
    scores is a standard normal.

    Args:
        means, spreads: Of the `p` raw values' normal priors.
        scores: Fixed for good: `p`, or one for all. `None` starts at the medians, and lets GPyTorch
            fit them.
    """

    def __init__(self, means: Tensor, spreads: Tensor, scores: Tensor | None) -> None:
        super().__init__(lengthscale_constraint=UNUSED)
        self.register_buffer("means", means, persistent=False)
        self.register_buffer("spreads", spreads, persistent=False)
        self.scores = Parameter(0 * means + (0 if scores is None else scores), scores is None)
        self._fixed = None if scores is None else self._values(self.raw, Tensor.tolist)
        if scores is None:
            prior = NormalPrior(means.new_zeros(()), means.new_ones(()))
            self.register_prior("scores_prior", prior, _scores, _set_scores)
            self.register_constraint("scores", Interval(-FARTHEST, FARTHEST, transform=None))

    def at(self, scores: Tensor) -> Self:
        """Return a fixed kernel with other scores. A new module would take far longer."""
        result = object.__new__(type(self))
        result.__dict__ = self.__dict__ | {"_parameters": {"scores": Parameter(scores, False)}}
        result._fixed = result._values(result.raw, Tensor.tolist)
        return result

    @property
    def raw(self) -> Tensor:
        return self.means.addcmul(self.spreads, self.scores)

    @property
    def values(self) -> Any:
        """The hyperparameters by name."""
        return self._fixed or self._values(self.raw, Tensor.unbind)

    def derivatives(self, points: Tensor, weights: Tensor, vector: Tensor) -> Derivatives:
        """Differentiate the Gram matrix of `n` points by the scores."""
        return self._by_raw(points, weights, vector).times(self.spreads)

    @abstractmethod
    def _values(self, raw: Tensor, apart: Apart) -> Any: ...

    @abstractmethod
    def variance(self, points: Tensor) -> Tensor:
        """Return the prior variances at `... x n` points, in a shape that broadcasts to that."""

    @abstractmethod
    def _by_raw(self, points: Tensor, weights: Tensor, vector: Tensor) -> Derivatives: ...


def _scores(kernel: ScoredKernel) -> Tensor:
    """GPyTorch would make such a closure itself, but one that cannot be pickled."""
    return kernel.scores


def _set_scores(kernel: ScoredKernel, scores: Tensor) -> None:
    kernel.initialize(scores=scores)


def log_normals(*medians_and_spreads: tuple[float, float]) -> tuple[Tensor, Tensor]:
    """Return the means and the standard deviations of some log-normal priors' logs."""
    medians, spreads = torch.tensor(medians_and_spreads, dtype=torch.float64).T
    return medians.log(), spreads
