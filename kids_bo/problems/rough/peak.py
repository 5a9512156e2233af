"""A narrow peak, like a free-electron laser's, and the ways in which reading it goes wrong."""

import math
from typing import Any

import numpy as np

from kids_bo.problems.rough.machine import Machine

# The peak's typical standard deviation in a knob, and the correlation of two neighbouring knobs.
WIDTH = 0.45
CORRELATION = 0.85
# The standard deviations of the noise that grows with the signal, and of that which does not.
JITTER = 0.05
NOISE = 0.005


class Peak(Machine):
    """A Gaussian peak of height 1, whose neighbouring knobs act against each other.

    Args:
        share: The signal at the start.
        idle: The number of further knobs, which do nothing.
    """

    def __init__(
        self,
        seed: int,
        knobs: int = 6,
        share: float = 0.5,
        idle: int = 0,
        step: float = 0.2,
        shots: int = 80,
        width: float = WIDTH,
        correlation: float = CORRELATION,
    ) -> None:
        super().__init__(seed)
        self.knobs, self.shots = knobs, shots
        order = np.arange(knobs)
        # Alternating signs make the correlation of neighbours negative.
        widths = width * self.rng.uniform(0.7, 1.4, knobs) * (-1.0) ** order
        correlations = correlation ** abs(np.subtract.outer(order, order))
        self.precision = np.linalg.inv(correlations * np.outer(widths, widths))
        self.centre = self.rng.uniform(-0.3, 0.3, knobs)
        deviations = math.sqrt(-2 * math.log(share))
        self.start = np.clip(self.centre + self.offset(deviations), -1, 1)
        self.describe([*self.start, *np.zeros(idle)], (-1, 1), step)

    def offset(self, deviations: float) -> np.ndarray:
        """Draw a move in any direction, of so many of the peak's own standard deviations."""
        direction = self.rng.normal(size=self.knobs)
        return deviations / math.sqrt(direction @ self.precision @ direction) * direction

    def signal(self, x: np.ndarray) -> float:
        offset = x[: self.knobs] - self.centre
        return math.exp(-offset @ self.precision @ offset / 2)

    def reading(self, x: np.ndarray) -> Any:
        return self.signal(x) * (1 + self.noise(JITTER)) + self.noise(NOISE)


class DriftingPeak(Peak):
    """The zero swings, and slides up or down by about the peak's height in a run."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.slope = self.rng.uniform(-0.015, 0.015)

    def reading(self, x: np.ndarray) -> float:
        shot = len(self.visited)
        return super().reading(x) + self.slope * shot + 0.1 * math.sin(shot / 6)


class NoisyPeak(Peak):
    """The noise is a fifth of the peak's height."""

    def reading(self, x: np.ndarray) -> float:
        return super().reading(x) + self.noise(0.2)


class JumpingZero(Peak):
    """The zero jumps once, by up to ten times the peak's height, and the machine goes on."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.when = self.rng.integers(10, 60)
        self.jump = self.rng.choice([-1, 1]) * 10 ** self.rng.uniform(-0.5, 1)

    def reading(self, x: np.ndarray) -> float:
        return super().reading(x) + self.jump * (len(self.visited) > self.when)


class Outage(Peak):
    """After `first` shots there is no beam for `length`, and then there are 50 more."""

    def __init__(self, seed: int, length: int, first: int = 8, noise: float = NOISE) -> None:
        super().__init__(seed, shots=first + length + 50)
        self.dark, self.dark_noise = range(first, first + length), noise

    def reading(self, x: np.ndarray) -> float:
        if len(self.visited) - 1 in self.dark:
            return self.noise(self.dark_noise)
        return super().reading(x)


class Frozen(Peak):
    """For 20 shots the monitor repeats its last value."""

    def reading(self, x: np.ndarray) -> float:
        if not 12 < len(self.visited) <= 32:
            self.shown = super().reading(x)
        return self.shown


class Logarithm(Peak):
    """The logarithm of a weak signal, with a floor at the noise."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed, knobs=12, share=0.15, shots=200)

    def merit(self, x: np.ndarray) -> float:
        return math.log(max(self.signal(x), NOISE))

    def reading(self, x: np.ndarray) -> float:
        return math.log(max(self.signal(x) * (1 + self.noise(0.1)) + self.noise(NOISE), NOISE))


class Backlash(Peak):
    """Each knob lags its setpoint by up to 4% of its range, and nobody has declared that."""

    PLAY = 0.08

    def __init__(self, seed: int) -> None:
        super().__init__(seed, shots=100)
        self.position = self.start

    def signal(self, x: np.ndarray) -> float:
        """Return the signal after a direct move to `x`. The start counts as it was at first."""
        is_before_or_after_run = len(self.visited) in (0, self.shots)
        if np.array_equal(x, self.start) and is_before_or_after_run:
            return super().signal(x)
        return super().signal(self.position.clip(x - self.PLAY, x + self.PLAY))

    def reading(self, x: np.ndarray) -> float:
        self.position = self.position.clip(x - self.PLAY, x + self.PLAY)
        return super().signal(self.position) * (1 + self.noise(0.03)) + self.noise(NOISE)


class SteepLoss(Peak):
    """On the way from the start over the peak, a loss grows by a factor of e in each step."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed, share=0.3, step=0.1)
        self.arguments["constraints"] = {"loss": (None, 1)}
        self.onward = (self.centre - self.start) / np.linalg.norm(self.centre - self.start)

    def loss(self, x: np.ndarray) -> float:
        return 0.2 + 0.4 * math.exp((x - self.centre) @ self.onward / 0.1)

    def allowed(self, x: np.ndarray) -> bool:
        return self.loss(x) <= 1

    def reading(self, x: np.ndarray) -> dict[str, float]:
        return {"y": super().reading(x), "loss": self.loss(x) + self.noise(0.01)}


class Dropouts(SteepLoss):
    """A loss reaches its limit before the peak, and its monitor reads 0 in one shot of ten."""

    def loss(self, x: np.ndarray) -> float:
        return 1.2 * math.exp((x - self.centre) @ self.onward / 0.25)

    def reading(self, x: np.ndarray) -> dict[str, float]:
        return super().reading(x) | ({"loss": 0.0} if self.rng.random() < 0.1 else {})
