"""Simulated machines for the Tuner's benchmarks, and the truth about a run on one."""

import math
from typing import NamedTuple

import numpy as np
import torch
from botorch.test_functions import Hartmann
from sizes import size

from kids_bo.problems import beamline

READINGS = size(100, 7)


class Machine:
    """`value` is the truth at a point, and a reading adds noise and the beamline's drift."""

    limit, noise, drift_size = None, 0.05, 1.0

    def __init__(self, seed, drift):
        self.rng, self.drift, self.count = np.random.default_rng([seed, 1]), drift, 0
        self.visited = []

    def unit_box(self, d, step, start=None):
        self.variables = {f"x{column}": (0.0, 1.0) for column in range(d)}
        start = self.rng.uniform(0.2, 0.8, d) if start is None else start
        self.start, self.step = dict(zip(self.variables, start, strict=True)), step

    def options(self):
        steps = {name: self.step * (high - low) for name, (low, high) in self.variables.items()}
        limits = {} if self.limit is None else {"constraints": {"loss": (None, self.limit)}}
        return {"maximize": "value", "start": self.start, "max_step": steps, **limits}

    def point(self, setting):
        return np.array([setting[name] for name in self.variables], dtype=float)

    def loss(self, x):
        return 0.0

    def measure(self, setting):
        self.visited.append(self.point(setting))
        return self.read(self.visited[-1])

    def read(self, x):
        bias = beamline.DRIFTS[self.drift](beamline.SECONDS_PER_READING * self.count)
        self.count += 1
        noise = self.rng.normal(size=2)
        readings = {"value": self.value(x) + self.drift_size * bias + self.noise * noise[0]}
        return readings | ({} if self.limit is None else {"loss": self.loss(x) + 0.01 * noise[1]})


class Beamline(Machine):
    variables, start, step = beamline.VARIABLES, beamline.START, 0.1

    def __init__(self, seed, drift):
        super().__init__(seed, drift)
        self.problem = beamline.Beamline(1, seed)

    def value(self, x):
        return float(self.problem.rewards(torch.tensor(x)[None]))


class Hartmann6(Machine):
    best = 3.32237

    def __init__(self, seed, drift):
        super().__init__(seed, drift)
        self.unit_box(6, step=1.0)
        self.function = Hartmann(negate=True)

    def value(self, x):
        return float(self.function(torch.tensor(x)))


class Knobs(Machine):
    """Ten knobs, each with its own broad peak and its own weight."""

    best = 0.0

    def __init__(self, seed, drift):
        super().__init__(seed, drift)
        self.unit_box(10, step=1.0)
        self.centre, self.weights = self.rng.uniform(0.2, 0.8, 10), self.rng.uniform(1, 5, 10)

    def value(self, x):
        return -float(self.weights @ (x - self.centre) ** 2)


class Flat(Machine):
    best = 0.0

    def __init__(self, seed, drift):
        super().__init__(seed, drift)
        self.unit_box(5, step=0.1)

    def value(self, x):
        return 0.0


class Lossy(Machine):
    """A peak of height 2 whose top has twice the loss that is allowed."""

    limit, best = 0.5, 2 * math.exp(-((math.log(2) / 3 / 0.35) ** 2) / 2)

    def __init__(self, seed, drift):
        super().__init__(seed, drift)
        self.unit_box(5, step=0.1, start=self.rng.uniform(0.2, 0.4, 5))
        self.centre = self.rng.uniform(0.5, 0.7, 5)
        normal = self.centre - self.point(self.start) + self.rng.uniform(-0.1, 0.1, 5)
        self.normal = normal / np.linalg.norm(normal)

    def value(self, x):
        return 2 * math.exp(-((x - self.centre) ** 2).sum() / 0.35**2 / 2)

    def loss(self, x):
        return math.exp(3 * self.normal @ (x - self.centre))


class Outcome(NamedTuple):
    value: float  # Of the recommendation.
    loss: float
    mean_value: float  # During the run.
    violations: int
    true_gain: float
    advice: object


def tune(machine, tuner, readings=READINGS):
    advice, points = tuner.run(machine.measure, readings, progress=False), machine.visited
    x = machine.point(advice.setting)
    return Outcome(
        machine.value(x),
        machine.loss(x),
        np.mean([machine.value(point) for point in points]),
        sum(machine.loss(point) > (machine.limit or math.inf) for point in points),
        machine.value(x) - machine.value(machine.point(machine.start)),
        advice,
    )


def shots_of(rough_machine):
    return size(rough_machine.shots, min(rough_machine.shots, READINGS))


def column(outcomes, field):
    return np.array([getattr(outcome, field) for outcome in outcomes])


def beam_size(values, unit=1000):
    """Return the geometric mean of the beam's radius in µm, with its standard error."""
    radius, digits = unit * np.exp(-values.mean()), 1 if unit > 1 else 2
    return f"{radius:.{digits}f} ± {radius * values.std(ddof=1) / len(values) ** 0.5:.{digits}f}"
