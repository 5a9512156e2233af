"""Machines with knobs that click, span decades or lag, and one with very many monitors."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from kids_bo.problems.rough.machine import Machine
from kids_bo.problems.rough.peak import JITTER, NOISE, Backlash, Peak

CRYSTALS = ["Si111", "Si311"]


class MixedKnobs(Machine):
    """A phase, a switch, an integer and a gain over five decades, with no start.

    A point holds the phase, the switch's number, the integer and the gain's power of ten. The wrong
    crystal halves the signal, and moves the best phase.
    """

    shots = 50
    WIDTHS = np.array([12, 0.85, 1.8, 0.8])
    PHASE_SHIFT = 6  # In degrees, by which the wrong crystal moves the best phase.

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        uniform, integers = self.rng.uniform, self.rng.integers
        self.centre = np.array([uniform(-20, 20), integers(2), integers(2, 7), uniform(-4, -1)])
        self.arguments |= {
            "maximize": "y",
            "variables": {
                "phase": {"bounds": (-30, 30), "unit": "deg"},
                "crystal": {"values": CRYSTALS},
                "harmonic": {"bounds": (1, 7), "step": 1},
                "gain": {"bounds": (1e-5, 1), "log": True},
            },
        }

    def point(self, setting: Mapping[str, Any]) -> np.ndarray:
        phase, crystal, harmonic, gain = (setting[name] for name in self.arguments["variables"])
        return np.array([phase, CRYSTALS.index(crystal), harmonic, math.log10(gain)])

    def signal(self, x: np.ndarray) -> float:
        offset = x - self.centre
        offset[0] += self.PHASE_SHIFT * offset[1]
        return math.exp(-np.square(offset / self.WIDTHS).sum() / 2)

    def reading(self, x: np.ndarray) -> float:
        return self.signal(x) * (1 + self.noise(JITTER / 2)) + self.noise(NOISE)


class DeclaredBacklash(Backlash):
    """The Tuner is told a multiple of the true backlash."""

    def __init__(self, seed: int, multiple: float = 1.0) -> None:
        super().__init__(seed)
        traits = {"bounds": (-1, 1), "backlash": multiple * self.PLAY}
        self.arguments["variables"] = dict.fromkeys(self.arguments["variables"], traits)

    def signal_after(self, route: list[dict[str, float]]) -> float:
        for stop in route:
            self.read(stop)
        return Peak.signal(self, self.position)


class LossMonitors(Peak):
    """Sixteen correctors along a line. Each of 224 monitors sees the orbit from those upstream.

    A loss grows with the fourth power of the orbit. The worst is under half of its limit at the
    start, and at the peak it is most often 1.2 times the limit.
    """

    MONITORS = 224

    def __init__(self, seed: int) -> None:
        super().__init__(seed, knobs=16, share=0.4, step=0.1, shots=300, width=0.6, correlation=0.5)
        # How far each monitor lies behind each corrector, in the correctors' spacing.
        behind = np.linspace(1, 17, self.MONITORS)[:, None] - np.arange(1, self.knobs + 1)
        apertures = self.rng.uniform(0.7, 1.3, (self.MONITORS, 1))
        self._response = np.sin(0.9 * behind) * (behind > 0) / apertures
        # The setting without any loss lies near the way from the start to the peak.
        self._quiet = self.start + 0.35 * (self.centre - self.start) + self.offset(0.3)
        worst_at_start = self._unscaled_losses(self.start).max()
        worst_at_peak = self._unscaled_losses(self.centre).max()
        self._scale = min(0.45 / worst_at_start, 1.2 / worst_at_peak)
        self.names = [f"loss{number}" for number in range(self.MONITORS)]
        self.arguments["constraints"] = dict.fromkeys(self.names, (None, 1))

    def losses(self, x: np.ndarray) -> np.ndarray:
        return self._scale * self._unscaled_losses(x)

    def _unscaled_losses(self, x: np.ndarray) -> np.ndarray:
        return (self._response @ (x - self._quiet)) ** 4

    def allowed(self, x: np.ndarray) -> bool:
        return bool(self.losses(x).max() <= 1)

    def reading(self, x: np.ndarray) -> dict[str, float]:
        losses = self.losses(x) + 0.01 * self.rng.normal(size=self.MONITORS)
        return {"y": super().reading(x), **dict(zip(self.names, losses.tolist(), strict=True))}
