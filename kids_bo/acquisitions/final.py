"""The rule for those who care only about the answer. The thesis leaves it open (§9.2).

The answer's regret is what its rivals may lead it by. So a reading is worth the share of each
lead's variance that it removes, weighted by that rival's expected improvement.
"""

from functools import cached_property

import torch
from torch import Tensor

from kids_bo.acquisitions.rule import Prices, Rule
from kids_bo.ids.improvement import expected_lead

GOALS = ("cumulative", "final")


class FinalRule(Rule):
    """Needs the directed gain."""

    # From other peaks to the greedy point's own neighbours. Each has a search of its own.
    RIVALS = 4
    OPTIMISM = SEARCHED = (4.0, 1.0, 0.25, 0.04)

    def gaps(self, means: Tensor, prices: Prices | None = None, kind: Tensor | int = 0) -> Tensor:
        """Every point is charged as if it were the greedy one, which is the answer."""
        return super().gaps(self._greedy_mean.expand_as(means), prices, kind)

    def _pooled(self, gains: Tensor) -> Tensor:
        explained_shares = -torch.expm1(-2 * gains)
        return explained_shares @ self._weights

    @cached_property
    def _weights(self) -> Tensor:
        stakes = expected_lead(self._leads.clamp_max(0), self._lead_variances)
        # If no rival has a chance, they count alike.
        stakes = stakes.clamp_min(torch.finfo(stakes.dtype).tiny)
        return stakes / stakes.sum()
