"""Posterior moments of functionals, from one cached Cholesky factor.

| Symbol | Meaning |
|---|---|
| `n` | The number of rows that were read |
| `m` | The components of a functional that is asked about |
| `j` | The components of the anchors, with which its covariance is wanted |
| standard | In the units of the kernel, whose prior mean is 0. See `Units`. |
| whitened | A covariance with the rows, as `Update` defines it |
"""

import copy
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.models.beliefs.mean import PriorMean
from kids_bo.models.beliefs.moments import Moments
from kids_bo.models.beliefs.units import Units
from kids_bo.models.beliefs.update import Update, lowered
from kids_bo.models.functionals.base import Functional
from kids_bo.models.kernels.covariance import Covariance


class Rows(NamedTuple):
    """What was read of the standard function."""

    measured: Functional  # With `n` components.
    targets: Tensor  # n
    noise_var: Tensor  # n

    def less(self, constant: Tensor) -> "Rows":
        """Return the rows of the function less a constant for each output."""
        return self._replace(
            targets=self.targets - self.measured.on_constants(len(constant)) @ constant
        )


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


class Estimate(NamedTuple):
    """A functional together with its posterior. It can stand for the functional in `against`.

    A search that asks about the same candidates again and again then whitens them only once.
    """

    standard: Functional
    mean: Tensor  # ... x m
    covariance: Tensor  # ... x m x m
    whitened: Tensor  # ... x m x n

    def select(self, rows: Tensor | slice | int) -> "Estimate":
        standard = self.standard.with_atoms(self.standard.atoms.select(rows))
        return Estimate(standard, self.mean[rows], self.covariance[rows], self.whitened[rows])

    def followed_by(self, other: "Estimate") -> "Estimate":
        tensors = map(torch.cat, zip(self[1:], other[1:], strict=True))
        return Estimate(self.standard.followed_by(other.standard), *tensors)


class ExactBelief:
    """A snapshot of an exact GP's posterior. It answers in physical units, and in float64.

    Args:
        prior: The covariance of the standard function, whose prior mean is 0.
        units: The map to physical units.
        levels: The noise of new readings.
        prior_mean: Adds to the function, and has been subtracted from the rows.
        update: That by the rows, if it is at hand.

    Attributes:
        baseline: Is subtracted from all means before they are rounded, so that small differences
            survive on top of a large offset.
        nuisance: The belief about the rest of a reading if the function were known, or `None`.
    """

    def __init__(
        self,
        prior: Covariance,
        units: Units,
        rows: Rows,
        levels: NoiseLevels,
        prior_mean: PriorMean | None = None,
        update: Update | None = None,
    ) -> None:
        self.units, self.rows, self.baseline = units, rows, 0.0
        self.nuisance: ExactBelief | None = None
        self._prior, self._prior_mean, self._levels, self._weight = prior, prior_mean, levels, 1.0
        self.update = update or Update(prior(rows.measured, rows.measured), rows.noise_var)
        self.coefficients = self.update.coefficients(rows.targets)

    def transformed(self, weight: float, offset: float) -> "ExactBelief":
        """Return the belief about `weight * f + offset`."""
        belief = copy.copy(self)
        belief.units, belief._weight = self.units.transformed(weight, offset), weight * self._weight
        belief.nuisance = self.nuisance and self.nuisance.transformed(weight, 0)
        return belief

    def noise_var(self, functional: Functional) -> Tensor:
        """Return the noise variances of new readings, in a shape that broadcasts to `... x m`."""
        levels, of_value = self._levels.of(functional), self._levels.of_value
        if levels is not None:
            return self._weight**2 * self.coefficients.new_tensor(levels)
        if of_value is None or not functional.atoms.are_values:
            raise checks.InputError(
                f"noise is needed for {functional}, since the model has no readings of that kind. "
                "Pass its variance as noise=, or give the model such readings."
            )
        return functional.noise_of_values(self._weight**2 * of_value)

    def mean(self, functional: Functional) -> Tensor:
        """Return the `... x m` means."""
        standard = self.units.standardize(functional)
        return self._mean(functional, self._prior(standard, self.rows.measured))

    def estimate(self, functional: Functional | Estimate) -> Estimate:
        if isinstance(functional, Estimate):
            return functional
        standard = self.units.standardize(functional)
        return self._estimate(functional, standard, self._prior(standard, self.rows.measured))

    def against(
        self, anchors: Functional | Estimate | None
    ) -> Callable[[Functional | Estimate], Moments]:
        """Return a function to a functional's moments, with its covariance with `j` anchors."""
        return self._alone if anchors is None else partial(self._moments, self.estimate(anchors))

    def _alone(self, functional: Functional | Estimate) -> Moments:
        _, mean, covariance, _ = self.estimate(functional)
        return Moments(mean, covariance, covariance[..., :0])

    def _moments(self, anchors: Estimate, functional: Functional | Estimate) -> Moments:
        if isinstance(functional, Estimate):
            estimate, cross = functional, self._prior(functional.standard, anchors.standard)
        else:
            # On a small GP the time goes to the number of calls, so one serves for both parts.
            standard, n = self.units.standardize(functional), self.rows.measured.size
            both = self._prior(standard, self.rows.measured.beside(anchors.standard))
            estimate, cross = self._estimate(functional, standard, both[..., :n]), both[..., n:]
        cross = lowered(cross, estimate.whitened, anchors.whitened)
        return Moments(estimate.mean, estimate.covariance, cross)

    def _estimate(
        self, functional: Functional, standard: Functional, with_rows: Tensor
    ) -> Estimate:
        whitened = self.update.whiten(with_rows)
        covariance = lowered(self._prior.within(standard), whitened, whitened)
        return Estimate(standard, self._mean(functional, with_rows), covariance, whitened)

    def _mean(self, functional: Functional, with_rows: Tensor) -> Tensor:
        mean = self.units.shift(functional) - self.baseline
        if self._prior_mean is not None:
            mean = mean + self._weight * self._prior_mean(functional)
        return mean + with_rows @ self.coefficients
