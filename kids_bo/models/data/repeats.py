"""Merges repeated readings into their means, which loses nothing that a GP could learn."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

# A reading that is far noisier than its fellows still counts this much, so no weight is 0.
LEAST_WEIGHT = 1e-12


class Repeats(NamedTuple):
    """Sorts `n` readings into `g` groups of repeats."""

    group: Tensor  # n
    last: Tensor  # g, the latest reading of each

    @classmethod
    def among(cls, keys: Tensor) -> "Repeats":
        """Group the equal rows of `n x c` keys."""
        # As raw bytes, rows sort much faster. Adding 0 makes -0.0 the same as 0.0.
        rows = np.ascontiguousarray((keys + 0).numpy(force=True))
        rows = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
        _, from_the_end, group = np.unique(rows[::-1], return_index=True, return_inverse=True)
        indices = group[::-1].copy(), len(rows) - 1 - from_the_end
        return cls._make(torch.as_tensor(index, device=keys.device) for index in indices)

    def total(self, values: Tensor) -> Tensor:
        """Sum `n x ...` values within each group."""
        return values.new_zeros(len(self.last), *values.shape[1:]).index_add(0, self.group, values)

    def merged(self, Y: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """Return each group's mean of `n x ...` readings, weighted by precision, and its variance.

        A variance may be 0. If it is infinite, its reading is left out.
        """
        group = self.group.view(-1, *[1] * (Y.ndim - 1)).expand_as(Y)
        least = variance[self.last].scatter_reduce(0, group, variance, "amin")
        weights = torch.where(variance > 0, least[self.group] / variance, 1).clamp_min(LEAST_WEIGHT)
        weights = weights * variance.isfinite()
        total = self.total(weights)
        return self.total(weights * Y) / total, least / total
