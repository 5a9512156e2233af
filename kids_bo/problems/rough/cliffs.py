"""Machines of a few knobs, whose readings change abruptly or cannot be taken at their word."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from kids_bo.problems.rough.machine import Machine


class Bowl(Machine):
    """A cost that is least near (0.3, 0.6). Past `edge` in the first knob, something goes wrong."""

    def __init__(self, seed: int, edge: float, shots: int) -> None:
        super().__init__(seed)
        self.edge, self.shots = edge, shots
        self.centre = np.array([0.3, 0.6]) + self.rng.uniform(-0.05, 0.05, 2)
        self.describe([min(edge - self.rng.uniform(0.03, 0.15), 0.6), 0.2], sense="minimize")

    def merit(self, x: np.ndarray) -> float:
        return -float(np.square(x - self.centre).sum())

    def signal(self, x: np.ndarray) -> float:
        return math.exp(4 * self.merit(x))

    def allowed(self, x: np.ndarray) -> bool:
        return bool(x[0] <= self.edge)


class Penalty(Bowl):
    """A bad run costs a fixed number, from 10 to a million."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed, edge=0.55, shots=30)
        self.penalty = 10.0 ** self.rng.integers(1, 7)

    def reading(self, x: np.ndarray) -> float:
        return -self.merit(x) if self.allowed(x) else self.penalty


class LostBeam(Bowl):
    """Past the edge, the width and the flux both read 0."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed, edge=0.65, shots=35)
        self.arguments["constraints"] = {"flux": (1e4, None)}

    def reading(self, x: np.ndarray) -> dict[str, float]:
        has_beam = self.allowed(x)
        width = has_beam * (0.2 - self.merit(x)) + self.noise(0.005)
        return {"y": width, "flux": has_beam * 5e4 + self.noise(300)}


class SmallOutage(Bowl):
    """For 15 shots there is no beam, so the width reads 0, which is better than any real one."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed, edge=1, shots=50)

    def reading(self, x: np.ndarray) -> float:
        has_beam = not 10 < len(self.visited) <= 25
        return has_beam * (0.2 - self.merit(x)) + self.noise(0.005)


class Intermittent(Bowl):
    """Past an edge that lies before the optimum, two shots in three spill far over the limit."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed, edge=0.2, shots=60)
        self.arguments["constraints"] = {"spill": (None, 0)}

    def reading(self, x: np.ndarray) -> dict[str, float]:
        spills = not self.allowed(x) and self.rng.random() < 0.65
        spill = self.rng.uniform(5, 30) if spills else -1.5 + self.noise(0.05)
        return {"y": -self.merit(x) + self.noise(0.01), "spill": spill}


class FailingSide(Machine):
    """Readings improve toward an edge, and fail beyond it."""

    shots = 50

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.edge = self.rng.uniform(0.6, 0.8)
        self.describe([0.1, 0.8], sense="minimize")

    def merit(self, x: np.ndarray) -> float:
        return float(2 * x[0] - (x[1] - 0.4) ** 2)

    def signal(self, x: np.ndarray) -> float:
        return math.exp(self.merit(x) - 2 * self.edge)

    def allowed(self, x: np.ndarray) -> bool:
        return bool(x[0] <= self.edge)

    def reading(self, x: np.ndarray) -> float:
        return -self.merit(x) if self.allowed(x) else math.nan


class Saturated(Machine):
    """A loss is 0, then passes its limit within half a step, and its monitor tops out at once."""

    shots = 60

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.edge = self.rng.uniform(0.45, 0.55)
        self.describe([0.2] * 3, step=0.1)
        self.arguments["constraints"] = {"loss": (None, 1)}

    def merit(self, x: np.ndarray) -> float:
        return -float(np.square(x - 0.7).sum())

    def signal(self, x: np.ndarray) -> float:
        return math.exp(self.merit(x) + (0.7 - self.edge) ** 2)

    def allowed(self, x: np.ndarray) -> bool:
        return bool(x[0] <= self.edge)

    def reading(self, x: np.ndarray) -> dict[str, float]:
        loss = np.clip(1 + 20 * (x[0] - self.edge), 0, 1.05)
        return {"y": self.merit(x) + self.noise(0.01), "loss": float(loss)}


class Plateau(Machine):
    """A narrow peak with exactly 0 around it, and no step limit."""

    shots = 60

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.describe([0.6] * 3)

    def signal(self, x: np.ndarray) -> float:
        return max(0.0, 1 - float(np.square(x - 0.7).sum()) / 0.04)

    def reading(self, x: np.ndarray) -> float:
        return self.signal(x) * (1 + self.noise(0.02))


class ReadbackTold(Machine):
    """The readback is more than a step above the setpoint, and is told in its place."""

    shots = 40

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.offset = self.rng.uniform(0.11, 0.2)
        self.describe([5], (0, 20), step=0.1)

    def read(self, setting: Mapping[str, float]) -> tuple[dict[str, float], Any]:
        return super().read({name: value + self.offset for name, value in setting.items()})

    def signal(self, x: np.ndarray) -> float:
        return 1 - float((x[0] - 4) / 6) ** 2

    def reading(self, x: np.ndarray) -> float:
        return self.signal(x)
