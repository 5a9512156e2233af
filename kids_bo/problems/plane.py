"""Problems on a continuous box, whose instances differ from run to run."""

from abc import abstractmethod
from functools import cached_property

import torch
from torch import Tensor

from kids_bo.problems.base import Problem

# The ticks of a grid that is fine enough to miss the best reward by less than 0.001.
GRID = 301


class PlaneProblem(Problem):
    """The reward depends on an action's first two columns.

    Attributes:
        bounds: `2 x d`, the box of the actions.
    """

    bounds: Tensor

    @abstractmethod
    def rewards(self, designs: Tensor) -> Tensor:
        """Return each run's rewards, `[runs x] n x 2 -> runs x n`."""

    def regret(self, actions: Tensor) -> Tensor:
        return (self._best - self._earned(actions)).clamp_min(0)

    def _earned(self, actions: Tensor) -> Tensor:
        return self.rewards(actions[:, None, :2]).squeeze(-1)

    @cached_property
    def _best(self) -> Tensor:
        """The `(runs,)` best rewards on a grid. One line is searched at a time, to save memory."""
        ticks = torch.linspace(0, 1, GRID, dtype=torch.float64)
        grid = self.bounds[0, :2].lerp(self.bounds[1, :2], torch.cartesian_prod(ticks, ticks))
        best_of_lines = [self.rewards(line).amax(dim=-1) for line in grid.split(GRID)]
        return torch.stack(best_of_lines).amax(dim=0)
