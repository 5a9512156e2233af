"""Posterior moments of functionals, from one cached Cholesky factor."""

import copy
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import NamedTuple

import torch
from gpytorch.kernels import Kernel
from linear_operator.utils.cholesky import psd_safe_cholesky
from torch import Tensor

from kids_bo import checks
from kids_bo.models.beliefs.units import Units
from kids_bo.models.functionals.base import Functional, stack
from kids_bo.models.kernels.covariance import Covariance


class Moments(NamedTuple):
    mean: Tensor  # ... x m
    covariance: Tensor  # ... x m x m
    cross: Tensor  # ... x m x j, the covariance with the anchors


def conditioned(moments: Moments, part: Tensor, anchors_part: Tensor) -> Moments:
    """Lower the covariances by `n` readings, whose whitened covariances are given.

    Args:
        moments: Of a functional, before the readings.
        part: `... x m x n`, with the functional.
        anchors_part: `n x j`, with the anchors.
    """
    mean, covariance, cross = moments
    return Moments(mean, covariance - part @ part.mT, cross - part @ anchors_part)


class NoiseLevels(NamedTuple):
    """The noise variances to expect of new readings, in physical units."""

    by_kind: Mapping[Hashable, float]  # Keys are kinds, and pairs (all kinds read at once, kind).
    of_value: float | None  # For other sums of values, whose terms are taken to be read apart.

    def of(self, functional: Functional) -> list[float] | None:
        """Return each component's level, preferably from a whole reading like this one."""
        kinds, by_kind = functional.kinds, self.by_kind
        if not all(kind in by_kind for kind in kinds):
            return None
        return [by_kind.get((kinds, kind), by_kind[kind]) for kind in kinds]


class ExactBelief:
    """A snapshot of an exact GP's posterior. It answers in physical units, and in float64.

    Args:
        kernel: The prior covariance of the standard function.
        constant: Its prior mean, for each output.
        units: The map to physical units.
        measured: Its `n` components are what was read of the standard function.
        targets: `(n,)` readings.
        noise_var: `(n,)` variances.
        levels: The noise of new readings.

    Attributes:
        baseline: Is subtracted from all means before they are rounded, so that small differences
            survive on top of a large offset.
    """

    def __init__(
        self,
        kernel: Kernel,
        constant: Tensor,
        units: Units,
        measured: Functional,
        targets: Tensor,
        noise_var: Tensor,
        levels: NoiseLevels,
    ) -> None:
        self.units = units._replace(offset=units.offset + units.scale * constant)
        self.baseline = 0.0
        self._prior = Covariance(copy.deepcopy(kernel).double().requires_grad_(False), units.lower)
        self._measured, self._levels, self._weight = measured, levels, 1.0
        factor = psd_safe_cholesky(self._prior(measured, measured) + noise_var.diag())
        identity = torch.ones_like(targets).diag()
        self._whitener = torch.linalg.solve_triangular(factor, identity, upper=False).mT
        surprise = targets - measured.on_constants(len(constant)) @ constant
        self._coefficients = torch.cholesky_solve(surprise.unsqueeze(-1), factor).squeeze(-1)

    def transformed(self, weight: float, offset: float) -> "ExactBelief":
        """Return the belief about `weight * f + offset`."""
        belief = copy.copy(self)
        belief.units, belief._weight = self.units.transformed(weight, offset), weight * self._weight
        return belief

    def noise_var(self, functional: Functional) -> Tensor:
        """Return the noise variances of new readings, in a shape that broadcasts to `... x m`."""
        levels, of_value = self._levels.of(functional), self._levels.of_value
        if levels is not None:
            return self._weight**2 * self._whitener.new_tensor(levels)
        if of_value is None or not functional.atoms.are_values:
            raise checks.InputError(
                f"noise is needed for {functional}, since the model has no readings of that kind. "
                "Pass its variance as noise=, or give the model such readings."
            )
        return functional.noise_of_values(self._weight**2 * of_value)

    def mean(self, functional: Functional) -> Tensor:
        """Return the `... x m` means."""
        standard = self.units.standardize(functional)
        return self._mean(functional, self._prior(standard, self._measured))

    def against(self, anchors: Functional | None) -> Callable[[Functional], Moments]:
        """Return a function to a functional's moments, with its covariance with `j` anchors."""
        if anchors is None:
            return partial(self._moments, self._measured, self._whitener[:, :0])
        anchors = self.units.standardize(anchors)
        anchors_part = (self._prior(anchors, self._measured) @ self._whitener).mT
        return partial(self._moments, stack(self._measured, anchors), anchors_part)

    def _moments(self, known: Functional, anchors_part: Tensor, functional: Functional) -> Moments:
        standard, n = self.units.standardize(functional), self._measured.size
        with_data, with_anchors = self._prior(standard, known).tensor_split([n], dim=-1)
        prior = Moments(
            self._mean(functional, with_data), self._prior.within(standard), with_anchors
        )
        return conditioned(prior, with_data @ self._whitener, anchors_part)

    def _mean(self, functional: Functional, with_data: Tensor) -> Tensor:
        return (self.units.shift(functional) - self.baseline) + with_data @ self._coefficients
