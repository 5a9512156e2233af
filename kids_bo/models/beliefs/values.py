"""Moments of sums of values, from the joint Gaussian of the values themselves."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

from botorch.exceptions import UnsupportedError
from torch import Tensor

from kids_bo import checks
from kids_bo.models.beliefs.moments import Moments
from kids_bo.models.beliefs.update import semidefinite
from kids_bo.models.functionals.base import Functional, stack
from kids_bo.models.functionals.nodes import on_nodes


class ValueBelief(ABC):
    """Takes the words for what is modelled, which its errors use."""

    nuisance = None

    def __init__(self, subject: str) -> None:
        self._subject, self.baseline = subject, 0.0

    def mean(self, functional: Functional) -> Tensor:
        return self.against(None)(functional).mean

    def estimate(self, functional: Functional) -> Functional:
        return functional

    def against(self, anchors: Functional | None) -> Callable[[Functional], Moments]:
        return partial(self._moments, anchors)

    def noise_var(self, functional: Functional) -> Tensor:
        if not functional.atoms.are_values:
            raise checks.InputError(
                f"noise is needed for {functional}, since the model reads only values. "
                "Pass its variance as noise=."
            )
        return functional.noise_of_values(self._noise(functional.atoms.points).unsqueeze(-1))

    @abstractmethod
    def _of_values(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and covariance at `... x a x d` points."""

    @abstractmethod
    def _noise(self, points: Tensor) -> Tensor:
        """Return the `... x a` noise variances of readings there."""

    def _moments(self, anchors: Functional | None, functional: Functional) -> Moments:
        joint, m = functional if anchors is None else stack(functional, anchors), functional.size
        joint = on_nodes(joint)
        if not joint.atoms.are_values:
            raise UnsupportedError(
                f"Gradients and further outputs need a FunctionalGP, but {self._subject}. Use for "
                "example GradientGP."
            )
        mean, covariance = self._of_values(joint.atoms.points)
        weights = joint.atoms.weights
        mean = joint.total(weights * mean.unsqueeze(-1)).squeeze(-1) - self.baseline
        covariance = joint.total(joint.total(weights * covariance * weights.mT), dim=-1)
        return Moments(
            mean[..., :m], semidefinite(covariance[..., :m, :m]), covariance[..., :m, m:]
        )
