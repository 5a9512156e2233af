"""The peak `-height * log(core + |(x - top) @ root|²)`, as a function of its `p` parameters.

A wide core makes it a quadratic. A narrow one makes it a spike with long flanks, like the logarithm
of a beam's size. Unlike a stationary kernel, it carries a narrow valley on beyond its readings.

| Parameters | Count | Meaning |
|---|---|---|
| `log(height)`, `log(core)` | 2 | |
| `top` | `d` | Where it is highest |
| `root` | `d²` | Half as many would do, but a fit of those is more often stuck. |

`X` is `n x d` throughout.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

# The median of each log-normal prior, and the standard deviation of its log.
HEIGHT, CORE = (0.7, 1.5), (0.1, 4.0)
# The prior of the top lies around the best reading, with this standard deviation.
TOP_SPREAD = 0.4
# The mean and the standard deviation of the root's entries on its diagonal, and off it.
STEEPNESS, MIXING = (2.0, 2.0), (0.0, 1.0)
# The logs stay within these limits, so that nothing overflows.
LOG_LIMITS = -25.0, 6.0


class Peak(NamedTuple):
    height: float
    core: float
    top: Tensor  # d
    root: Tensor  # d x d

    @classmethod
    def of(cls, parameters: Tensor, d: int) -> "Peak":
        logs, top, root = parameters.split([2, d, d * d])
        height, core = logs.clamp(*LOG_LIMITS).exp().tolist()
        return cls(height, core, top, root.view(d, d))

    def values(self, X: Tensor) -> Tensor:
        return -self.height * (self.core + ((X - self.top) @ self.root).square().sum(dim=-1)).log()

    def jacobian(self, X: Tensor) -> Tensor:
        """Return the `n x p` derivatives of the values by the parameters."""
        offsets = X - self.top
        z = offsets @ self.root
        squares = self.core + z.square().sum(dim=-1, keepdim=True)
        by_z = 2 * z / squares
        by_root = (offsets.unsqueeze(-1) * by_z.unsqueeze(-2)).flatten(1)
        parts = squares.log(), self.core / squares, -by_z @ self.root.T, by_root
        return -self.height * torch.cat(parts, dim=-1)


def prior(best: Tensor) -> tuple[Tensor, Tensor]:
    """Return the `p` means and standard deviations of the parameters, around a `(d,)` point."""
    logs = best.new_tensor([(math.log(median), spread) for median, spread in (HEIGHT, CORE)])
    top = torch.stack([best, torch.full_like(best, TOP_SPREAD)], dim=-1)
    knobs = range(len(best))
    root = best.new_tensor([STEEPNESS if i == j else MIXING for i in knobs for j in knobs])
    means, spreads = torch.cat([logs, top, root]).T
    return means, spreads
