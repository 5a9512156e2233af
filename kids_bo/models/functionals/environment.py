"""The objective of quadrature: a mean over some columns, as a function of the others."""

from collections.abc import Sequence

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.models.functionals.base import Functional
from kids_bo.models.functionals.elementary import Mean, WeightedSum

MAX_NODES = 1024


class EnvironmentMean:
    """Maps `... x len(design)` designs to their mean. `QuadratureGP` documents the arguments."""

    def __init__(
        self, bounds: Tensor, integrate: Sequence[int], nodes: Tensor | None, weights: Tensor | None
    ) -> None:
        d = bounds.shape[-1]
        environment = checks.columns("integrate", integrate, d)
        self.design = [column for column in range(d) if column not in environment]
        if not self.design:
            raise checks.InputError(
                f"integrate must leave at least one design column, but lists all {d}. "
                "List only the environment's columns."
            )
        self._order = torch.tensor(self.design + environment).argsort()
        self._environments, self._weights = bounds[:, environment], None
        if nodes is None and weights is not None:
            raise checks.InputError("weights came without nodes. Pass the environments as nodes=.")
        if nodes is not None:
            nodes = checks.tensor("nodes", nodes, ("j", len(environment))).detach().to(bounds)
            count = checks.integer("The number of nodes", len(nodes), 1, MAX_NODES)
            weights = torch.ones(count) if weights is None else weights
            weights = checks.variances("weights", weights, (count,)).detach().to(bounds)
            total = checks.number("The sum of the weights", weights.sum().item(), strict=True)
            self._environments, self._weights = nodes.clone(), weights / total

    def __call__(self, X: Tensor) -> Functional:
        if X.shape[-1] != len(self.design):
            raise checks.InputError(
                f"The objective takes the {len(self.design)} design columns alone, but got "
                f"{X.shape[-1]}. Drop the others; or, to choose an environment, use QuadratureIDS."
            )
        shape = (*X.shape[:-1], len(self._environments), -1)
        parts = X.unsqueeze(-2).expand(shape), self._environments.expand(shape)
        rows = torch.cat(parts, dim=-1)[..., self._order]
        if self._weights is None:
            return Mean(rows[..., 0, :], rows[..., 1, :])
        return WeightedSum(rows, self._weights)
