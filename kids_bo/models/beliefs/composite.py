"""A formula of independent outcomes, as one Gaussian function.

At each point, draws of the outcomes give the formula's mean. Its spread is that of the weighted sum
of the outcomes that sways just as much, so a linear formula is exact.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from kids_bo.models.beliefs.moments import Belief
from kids_bo.models.beliefs.pushing import Named, Pushed
from kids_bo.models.beliefs.values import ValueBelief
from kids_bo.models.functionals.elementary import Value

# From `s x k x m` draws of the outcomes at `k x d` points, and those points, to `s x k` values.
Formula = Callable[[Tensor, Tensor], Tensor]
# It keeps the slope of a deviation finite.
LEAST_VARIANCE = 1e-100


class CompositeBelief(ValueBelief):
    def __init__(self, outcomes: Sequence[Belief], formula: Formula) -> None:
        super().__init__("an objective is a formula of values")
        self._outcomes, self._formula = outcomes, formula

    def _of_values(self, points: Tensor) -> tuple[Tensor, Tensor]:
        mean, weights, covariances = self._linearized(points)
        return mean, (weights.unsqueeze(-1) * covariances * weights.unsqueeze(-2)).sum(dim=0)

    def _noise(self, points: Tensor) -> Tensor:
        weights, values = self._linearized(points)[1], Value(points).joined()
        noises = [each.noise_var(values).expand_as(weights[0]) for each in self._outcomes]
        return (weights.square() * torch.stack(noises)).sum(dim=0)

    def _linearized(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the `... x a` means, and the outcomes' `m x ... x a` weights and covariances."""
        values, X, shape = Value(points).joined(), points.flatten(end_dim=-2), points.shape[:-1]
        moments = [each.against(None)(values) for each in self._outcomes]
        covariances = torch.stack([each.covariance for each in moments])
        stds = covariances.diagonal(dim1=-2, dim2=-1).clamp_min(LEAST_VARIANCE).sqrt()

        def formula(outcomes: Named) -> Tensor:
            draws = torch.stack(torch.broadcast_tensors(*outcomes.values()), dim=-1)
            return self._formula(_with_finite_slopes(draws), _with_finite_slopes(X.clone()))

        means = torch.stack([each.mean for each in moments])
        pushed = Pushed(formula, len(X), _named(means), _named(stds))
        weights = torch.stack(list(pushed.slopes().values()))
        return pushed.moments()[0].view(shape), weights.view(-1, *shape), covariances


def _named(outcomes: Tensor) -> Named:
    return {str(index): each.flatten() for index, each in enumerate(outcomes)}


def _with_finite_slopes(inputs: Tensor) -> Tensor:
    """A formula may be undefined for some draws. Those then have no say in a search."""
    if inputs.requires_grad:
        inputs.register_hook(
            lambda slopes: slopes if slopes is None else slopes.nan_to_num(0, 0, 0)
        )
    return inputs
