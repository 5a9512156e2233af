"""The problem's side of the loop's protocol."""

from abc import ABC, abstractmethod
from functools import cached_property

import torch
from torch import Tensor


class Problem(ABC):
    """`runs` independent plays of a problem, which may each have their own instance.

    Actions are `(runs,)` indices or `(runs, d)` points. A problem draws the same random numbers
    whatever the actions are, so that all policies meet the same instances and noise.
    """

    # How many will be played, for the baselines that need to know.
    rounds: int

    def __init__(self, runs: int, seed: int) -> None:
        self.runs = runs
        self._generator = torch.Generator().manual_seed(seed)

    @cached_property
    def slope(self) -> float | None:
        """The least slope of the regret against `log t` in the long run, where that is known."""
        return None

    def context(self) -> tuple[Tensor, ...]:
        """Return what the policy is shown before it acts, as the arguments of its `ask`."""
        return ()

    @abstractmethod
    def observe(self, actions: Tensor) -> Tensor:
        """Play one round, and return its `(runs, m)` observations."""

    @abstractmethod
    def regret(self, actions: Tensor) -> Tensor:
        """Return the `(runs,)` regrets of this round, free of noise and bias."""

    def _normal(self, *shape: int) -> Tensor:
        """Draw `runs x shape` standard normal numbers."""
        return torch.randn(self.runs, *shape, generator=self._generator, dtype=torch.float64)

    def _uniform(self, *shape: int) -> Tensor:
        """Draw `runs x shape` numbers between 0 and 1."""
        return torch.rand(self.runs, *shape, generator=self._generator, dtype=torch.float64)
