"""Beliefs about the time when readings that are still to come have met expectations."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from kids_bo.models.beliefs.moments import Moments, Predictor
from kids_bo.models.beliefs.update import Update, lowered, semidefinite
from kids_bo.models.functionals.base import Functional, stack


class GivenPending:
    """A predictor in which `p` pending components have lowered the covariances, and no mean."""

    def __init__(self, before: Predictor, pending: Functional, noise_var: Tensor) -> None:
        self._before, self._pending = before, pending
        self._update = Update(before.against(None)(pending).covariance, noise_var)
        self.nuisance: GivenPending | None = (
            None if before.nuisance is None else GivenPending(before.nuisance, pending, noise_var)
        )

    def estimate(self, functional: Functional) -> Functional:
        return functional

    def against(self, anchors: Functional | None) -> Callable[[Functional], Moments]:
        pending, j = self._pending, 0 if anchors is None else anchors.size
        before = self._before.against(pending if anchors is None else stack(anchors, pending))
        return partial(self._moments, before, self._update.whiten(before(pending).cross[:, :j].mT))

    def _moments(
        self, before: Callable[[Functional], Moments], anchors: Tensor, functional: Functional
    ) -> Moments:
        """Lower the moments from `before`. The anchors come as their whitened covariances."""
        mean, covariance, cross = before(functional)
        with_anchors, with_pending = cross.tensor_split([len(anchors)], dim=-1)
        whitened = self._update.whiten(with_pending)
        covariance = semidefinite(lowered(covariance, whitened, whitened))
        return Moments(mean, covariance, lowered(with_anchors, whitened, anchors))
