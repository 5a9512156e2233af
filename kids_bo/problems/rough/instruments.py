"""A peak that is read by a cheap monitor with a bias, or by an exact wire that blocks the beam."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from kids_bo.problems.rough.peak import Peak

MONITOR_NOISE, WIRE_NOISE = 0.15, 0.01
# The monitor's peak lies this many of the true one's standard deviations from it.
MISPLACED = 0.8


class TwoInstruments(Peak):
    """A peak in three knobs, for which each setting also chooses the instrument.

    Attributes:
        losses: One less the signal that each shot delivered.
    """

    def __init__(self, seed: int) -> None:
        super().__init__(seed, knobs=3, share=0.3, shots=300, width=0.5, correlation=0.5)
        direction = self.rng.normal(size=self.knobs)
        self.shift = MISPLACED * direction / math.sqrt(direction @ self.precision @ direction)
        self.arguments["instruments"] = {"monitor": {"biased": True}, "wire": {"blocks": True}}
        self.losses: list[float] = []

    def read(self, setting: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
        x = self.point(setting)
        self.visited.append(x)
        if setting["instrument"] == "wire":
            self.losses.append(1.0)
            return dict(setting), self.signal(x) + self.noise(WIRE_NOISE)
        self.losses.append(1 - self.signal(x))
        return dict(setting), self.reading(x)

    def reading(self, x: np.ndarray) -> float:
        return self.signal(x - self.shift) + self.noise(MONITOR_NOISE)
