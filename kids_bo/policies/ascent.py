"""The baseline for gradient readings."""

import torch
from torch import Tensor


class GradientAscent:
    """Adagrad in the unit box, from a new random point every `period` rounds.

    Gradients do not tell which of two peaks is higher, so it has no reason to go back to one.
    """

    def __init__(
        self, bounds: Tensor, runs: int, seed: int, step: float = 0.1, period: int = 50
    ) -> None:
        self._bounds, self._step, self._period = bounds, step, period
        self._generator = torch.Generator().manual_seed(seed)
        self._unit = bounds.new_empty(runs, bounds.shape[-1])
        self._restart()

    def ask(self) -> Tensor:
        return self._bounds[0].lerp(self._bounds[1], self._unit)

    def tell(self, actions: Tensor, observations: Tensor) -> None:
        self._unit.grad = observations * (self._bounds[1] - self._bounds[0])
        self._optimizer.step()
        self._unit.clamp_(0, 1)
        self._age += 1
        if self._age == self._period:
            self._restart()

    def _restart(self) -> None:
        self._unit.uniform_(generator=self._generator)
        self._optimizer = torch.optim.Adagrad([self._unit], lr=self._step, maximize=True)
        self._age = 0
