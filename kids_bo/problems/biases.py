"""Biases that the learner is not told of (Kirschner 2021, §8.2.4).

A bias is called once a round with the `runs x m` noisy readings, and returns them biased.
"""

import math
from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

Bias = Callable[[Tensor], Tensor]


class Drift:
    """Adds `sin(0.2 t) - 0.1 t` in round `t`, counted from 1."""

    def __init__(self) -> None:
        self._round = 0

    def __call__(self, readings: Tensor) -> Tensor:
        self._round += 1
        return readings + math.sin(0.2 * self._round) - 0.1 * self._round


class Calibration:
    """A sensor that shifts its zero just enough to keep its last 10 readings' mean within ±0.1."""

    def __init__(self) -> None:
        self._recent: deque[Tensor] = deque(maxlen=10)
        self._bias: Tensor | float = 0.0

    def __call__(self, readings: Tensor) -> Tensor:
        biased = readings + self._bias
        self._recent.append(readings)
        if len(self._recent) == self._recent.maxlen:
            mean = torch.stack(list(self._recent)).mean(dim=0)
            self._bias = (mean + self._bias).clamp(-0.1, 0.1) - mean
        return biased
