"""Machines of which the Tuner sees only a misleading table of earlier readings."""

import math

import numpy as np

from kids_bo.problems.rough.machine import Machine


class Log(Machine):
    shots = 0

    def take(self, points: np.ndarray, sense: str) -> None:
        """Read the points, and hand them over as `data`, with no `start`."""
        self.describe(points[0], sense=sense)
        names = self.arguments.pop("start")
        rows = [dict(zip(names, x, strict=True)) | self.reading(x) for x in points]
        self.arguments["data"] = rows


class IntermittentLog(Log):
    """Eleven settings of five shots each. At all but the first three, two shots in three spill."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        spreads = np.array([0, 0.03, 0.03, *[0.25] * 8])[:, None]
        self.points = (0.3 + spreads * self.rng.normal(size=(11, 2))).clip(0, 1)
        self.arguments["constraints"] = {"spill": (None, 0)}
        self.take(self.points.repeat(5, axis=0), "minimize")

    def merit(self, x: np.ndarray) -> float:
        return -1 - float(np.square(x - [0.3, 0.6]).sum())

    def signal(self, x: np.ndarray) -> float:
        return -1 / self.merit(x)

    def allowed(self, x: np.ndarray) -> bool:
        return bool(np.square(self.points - x).sum(axis=-1).argmin() < 3)

    def reading(self, x: np.ndarray) -> dict[str, float]:
        if not self.allowed(x) and self.rng.random() < 0.65:
            return {"y": math.nan, "spill": self.rng.uniform(5, 30)}
        return {"y": -self.merit(x) + self.noise(0.01), "spill": -1.5 + self.noise(0.05)}


class SortedLog(Log):
    """Sixty rows without times, which a spreadsheet has sorted by their result."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.take(self.rng.random((60, 3)), "maximize")
        self.arguments["data"].sort(key=lambda row: row["y"], reverse=bool(seed % 2))

    def signal(self, x: np.ndarray) -> float:
        return math.exp(-3 * np.square(x - [0.7, 0.3, 0.5]).sum())

    def reading(self, x: np.ndarray) -> dict[str, float]:
        return {"y": self.signal(x) + self.noise(0.03)}
