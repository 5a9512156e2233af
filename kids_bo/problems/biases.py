"""Biases that the learner is not told of (Kirschner 2021, §8.2.4).

A bias is called once a round with the `runs x m` noisy readings, and returns them biased.
"""

import math
from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

Bias = Callable[[Tensor], Tensor]
# A sensor with calibration keeps the mean of so many readings within this distance of 0.
CALIBRATION_WINDOW = 10
CALIBRATION_BAND = 0.1


def falling_wave(round_: int) -> float:
    return math.sin(0.2 * round_) - 0.1 * round_


class Drift:
    """Adds the `falling_wave` of the round, counted from 1."""

    def __init__(self) -> None:
        self._round = 0

    def __call__(self, readings: Tensor) -> Tensor:
        self._round += 1
        return readings + falling_wave(self._round)


class Calibration:
    """A sensor that shifts its zero just enough to keep the mean of its last readings in a band."""

    def __init__(self) -> None:
        self._recent: deque[Tensor] = deque(maxlen=CALIBRATION_WINDOW)
        self._bias: Tensor | float = 0.0

    def __call__(self, readings: Tensor) -> Tensor:
        biased = readings + self._bias
        self._recent.append(readings)
        if len(self._recent) == self._recent.maxlen:
            mean = torch.stack(list(self._recent)).mean(dim=0)
            self._bias = (mean + self._bias).clamp(-CALIBRATION_BAND, CALIBRATION_BAND) - mean
        return biased


BIASES: dict[str, Callable[[], Bias]] = {"drift": Drift, "calibration": Calibration}
