"""Peaks that do not stay where they were."""

import math
from typing import Any

import numpy as np

from kids_bo.problems.rough.peak import Peak

# How far a peak moves, in its own standard deviations.
SHIFT = 1.5
# The number of shots in one swing of the temperature.
PERIOD = 400


class MovingPeak(Peak):
    """From the start, the peak swings along a line with the temperature.

    Attributes:
        signals: The truth at each shot.
    """

    def __init__(self, seed: int, shift: float = SHIFT, shots: int = 600) -> None:
        super().__init__(seed, knobs=4, share=1, step=0.1, shots=shots)
        self.swing = self.offset(shift)
        self.signals: list[float] = []

    @property
    def temperature(self) -> float:
        return math.sin(2 * math.pi * len(self.visited) / PERIOD)

    def signal(self, x: np.ndarray) -> float:
        return super().signal(x - self.temperature * self.swing)

    def reading(self, x: np.ndarray) -> dict[str, Any]:
        self.signals.append(self.signal(x))
        return {"y": super().reading(x), "temperature": self.temperature}


class MovedOvernight(Peak):
    """After `overnight()`, the peak is elsewhere, and the machine starts where the peak was."""

    def __init__(self, seed: int, shift: float = SHIFT) -> None:
        super().__init__(seed, knobs=4, step=0.1)
        self._move = self.offset(shift)

    def overnight(self, start: dict[str, float]) -> None:
        self.centre = self.centre + self._move
        self.arguments["start"] = start
        self.visited.clear()
