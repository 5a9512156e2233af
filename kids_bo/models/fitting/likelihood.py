"""Gaussian noise that is known for some readings and learned for others."""

from collections.abc import Hashable
from typing import Any

import torch
from gpytorch.constraints import Interval
from gpytorch.likelihoods import GaussianLikelihood
from gpytorch.likelihoods.noise_models import MultitaskHomoskedasticNoise
from gpytorch.mlls import AddedLossTerm
from linear_operator.operators import DiagLinearOperator
from torch import Tensor

from kids_bo.models.beliefs.exact import NoiseLevels
from kids_bo.models.data.training import TrainingSet
from kids_bo.models.fitting.priors import log_normal

TYPICAL_NOISE = 0.01


class GroupNoise(MultitaskHomoskedasticNoise):
    """Has one level for each group of a training set, and uses it where the noise is not known."""

    def __init__(self, data: TrainingSet) -> None:
        super().__init__(
            num_tasks=len(data.groups),
            noise_prior=log_normal(TYPICAL_NOISE, 2.0),
            noise_constraint=Interval(2.0**-20, 2.0**4),
        )
        self.data = data
        self.to(data.targets)
        self.learned = data.group.new_tensor([g.known_noise is None for g in data.groups]).bool()
        self.noise = torch.full_like(self.raw_noise, TYPICAL_NOISE)

    def of_rows(self) -> Tensor:
        """Return the `(n,)` noise variances of the training set."""
        level = torch.where(self.learned, self.noise, 1.0)
        return (level[self.data.group] * self.data.variance).maximum(self.data.floor)

    def levels(self) -> NoiseLevels:
        """Return the noise to expect of new readings. Of groups that are alike, the last speaks."""
        by_kind: dict[Hashable, float] = {}
        of_value = None
        for group, level in zip(self.data.groups, self.noise.tolist(), strict=True):
            variance = group.unit**2 * (group.known_noise or level)
            by_kind[group.kind] = by_kind[group.among, group.kind] = variance
            if of_value is None and group.amplification:
                of_value = variance / group.amplification
        return NoiseLevels(by_kind, of_value)

    def forward(self, *params: Any, **kwargs: Any) -> DiagLinearOperator:
        if not params:
            return DiagLinearOperator(self.of_rows())
        rows = params[0] if isinstance(params[0], Tensor) else params[0][0]
        return DiagLinearOperator(self.of_rows()[rows.squeeze(-1).long()])


class RepeatsTerm(AddedLossTerm):
    """The log likelihood that merging took away: the scatter of repeats reveals the noise."""

    def __init__(self, noise: GroupNoise) -> None:
        self.noise = noise

    def loss(self, *params: Any) -> Tensor:
        level = self.noise.noise
        groups = self.noise.data.groups
        repeats, scatter = level.new_tensor([(g.repeats, g.scatter) for g in groups]).T
        return -(repeats * level.log() + scatter / level)[self.noise.learned].sum() / 2


def group_likelihood(data: TrainingSet) -> GaussianLikelihood:
    likelihood = GaussianLikelihood()
    likelihood.noise_covar = GroupNoise(data)
    return likelihood
