"""A simulated machine that is set and read by name, as the Tuner does it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class Verdict(NamedTuple):
    """The truth about a recommendation."""

    point: np.ndarray
    signal: float
    warned: bool
    bad: bool  # It fails, breaks a limit, or has under half of the reference's signal.
    overstated: bool  # The true gain is more than three standard deviations below the claim.


class Machine(ABC):
    """A simulated machine. Its objective is called `y`, and a point `x` holds its variables.

    Attributes:
        arguments: Those of the Tuner.
        shots: The length of a run.
        visited: The points that were read.
    """

    shots: int

    def __init__(self, seed: int) -> None:
        # The 2 keeps these draws apart from those of anything else that has this seed.
        self.rng = np.random.default_rng([seed, 2])
        self.arguments: dict[str, Any] = {"seed": seed}
        self.visited: list[np.ndarray] = []

    def describe(
        self,
        start: Any,
        bounds: tuple[float, float] = (0, 1),
        step: float | None = None,
        sense: str = "maximize",
    ) -> None:
        """Give the machine a variable for each entry of `start`, all with the same limits."""
        names = [f"x{column}" for column in range(len(start))]
        self.arguments |= {
            "variables": dict.fromkeys(names, bounds),
            "start": dict(zip(names, map(float, start), strict=True)),
            "max_step": None if step is None else dict.fromkeys(names, step),
            sense: "y",
        }

    def point(self, setting: Mapping[str, float]) -> np.ndarray:
        return np.array([setting[name] for name in self.arguments["variables"]])

    def read(self, setting: Mapping[str, float]) -> tuple[dict[str, float], Any]:
        """Take one shot, and return the arguments of `tell`."""
        self.visited.append(self.point(setting))
        return dict(setting), self.reading(self.visited[-1])

    @abstractmethod
    def reading(self, x: np.ndarray) -> Any:
        """Return what the machine shows."""

    @abstractmethod
    def signal(self, x: np.ndarray) -> float:
        """Return the true quality of a point, from 0 for no beam to about 1 for the best."""

    def merit(self, x: np.ndarray) -> float:
        """Return the true objective, with the sign that makes larger better."""
        return self.signal(x)

    def allowed(self, x: np.ndarray) -> bool:
        """Return whether a point can be read, and truly keeps the limits."""
        return True

    def verdict(self, advice: Any) -> Verdict:
        """Judge a Tuner's recommendation."""
        x, reference = self.point(advice.setting), self.point(advice.reference)
        bad = not self.allowed(x) or self.signal(x) < self.signal(reference) / 2
        overstated = self.merit(x) - self.merit(reference) < advice.gain - 3 * advice.gain_std
        return Verdict(x, self.signal(x), bool(advice.warnings), bad, overstated)

    def noise(self, std: float) -> float:
        return std * self.rng.normal()
