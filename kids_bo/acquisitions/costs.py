"""What a reading spends of a budget, such as time. IDS then counts gains for each unit spent."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import torch
from botorch.acquisition.cost_aware import InverseCostWeightedUtility
from botorch.models.model import Model
from torch import Tensor

from kids_bo import checks

CostModel: TypeAlias = Model | Callable[[Tensor], Tensor]


def spending(cost_model: CostModel | None, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    """Return a function from `... x q x d` batches to their `...` costs, or to 1 by default."""
    if cost_model is None:
        return _one
    if isinstance(cost_model, InverseCostWeightedUtility):
        cost_model = cost_model.cost_model
    if not callable(cost_model):
        raise checks.InputError(
            f"cost_model must be a BoTorch model or a function of the points, but got "
            f"{cost_model!r:.80}. Pass for example AffineFidelityCostModel({{6: 1.0}}, 5.0)."
        )
    return partial(_total, cost_model, dtype)


def _one(X: Tensor) -> Tensor:
    return X.new_ones(X.shape[:-2])


def _total(cost_model: CostModel, dtype: torch.dtype, X: Tensor) -> Tensor:
    points, shape = X.to(dtype), tuple(X.shape[:-1])
    costs = (
        cost_model.posterior(points).mean if isinstance(cost_model, Model) else cost_model(points)
    )
    costs = checks.tensor("cost_model(X)", costs, shape, (*shape, 1)).reshape(shape)
    checks.refuse("cost_model(X)", costs, costs <= 0, "be positive")
    return costs.sum(dim=-1)
