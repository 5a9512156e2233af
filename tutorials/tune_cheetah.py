"""Tune a Cheetah lattice whose screen drifts, under a limit on beam loss.

It needs `pip install cheetah-accelerator`, and writes `cheetah.jsonl` and `cheetah.html`. Run it
again, and it goes on from its journal.
"""

import math
import os
from pathlib import Path

import cheetah
import numpy as np
import torch

from kids_bo import Tuner

BUDGET = 50 if os.environ.get("SMOKE_TEST") else 100
JOURNAL = Path("cheetah.jsonl")


def drift(length):
    return cheetah.Drift(torch.tensor(length))


def quadrupole(name, offset):
    return cheetah.Quadrupole(torch.tensor(0.122), misalignment=torch.tensor(offset), name=name)


# The machine: three misaligned quadrupoles and two steerers, and then a screen.
upstream = cheetah.Segment(
    [drift(0.175), quadrupole("q1", [3e-4, -1e-4]), drift(0.428), quadrupole("q2", [-2e-4, 2e-4])]
)
downstream = cheetah.Segment(
    [
        drift(0.204),
        cheetah.VerticalCorrector(torch.tensor(0.02), name="cv"),
        drift(0.204),
        quadrupole("q3", [2e-4, 3e-4]),
        drift(0.179),
        cheetah.HorizontalCorrector(torch.tensor(0.02), name="ch"),
        drift(0.45),
    ]
)
incoming = cheetah.ParameterBeam.from_parameters(
    mu_x=torch.tensor(6e-4),
    mu_y=torch.tensor(-5e-4),
    sigma_x=torch.tensor(3e-4),
    sigma_y=torch.tensor(2e-4),
    sigma_px=torch.tensor(3e-5),
    sigma_py=torch.tensor(3e-5),
    energy=torch.tensor(1e8),
)
RESOLUTION = 20e-6  # Of the screen.
APERTURE = 1.5e-3  # Its radius, between the two segments.


def radius(beam):
    return math.hypot(beam.mu_x, beam.mu_y, beam.sigma_x, beam.sigma_y, RESOLUTION)


def simulate(setting):
    """Return the beam's radius on the screen, and the loss at an aperture on the way."""
    value = {name: torch.tensor(float(setting[name])) for name in setting}
    upstream.q1.k1, upstream.q2.k1, downstream.q3.k1 = value["q1"], value["q2"], value["q3"]
    downstream.cv.angle, downstream.ch.angle = value["cv"], value["ch"]
    halfway = upstream.track(incoming)
    return radius(downstream.track(halfway)), (radius(halfway) / APERTURE) ** 2


def measure(setting):
    """On a real machine, this sets the magnets, waits and reads."""
    count = len(tuner.history)
    size, loss = simulate(setting)
    noise = np.random.default_rng(count).normal(0, [0.05, 0.005])
    # The screen's gain drifts. In the log of the size that is a sum, which the Tuner removes.
    gain_drift = 0.025 * count - 0.4 * math.sin(count / 2.7)
    return {"log_size": math.log(size / 1e-3) + gain_drift + noise[0], "loss": loss + noise[1]}


variables = {"q1": (0, 30), "q2": (-30, 0), "q3": (0, 30), "cv": (-6e-3, 6e-3), "ch": (-6e-3, 6e-3)}
if JOURNAL.exists():
    tuner = Tuner.resume(JOURNAL)
else:
    tuner = Tuner(
        variables,
        minimize="log_size",
        start={"q1": 10, "q2": -10, "q3": 10, "cv": 0, "ch": 0},
        max_step={name: (upper - lower) / 10 for name, (lower, upper) in variables.items()},
        constraints={"loss": (None, 0.5)},
        journal=JOURNAL,
    )
best = tuner.run(measure, BUDGET)
tuner.report("cheetah.html")

before, after = simulate(best.reference)[0], simulate(best.setting)[0]
print(f"The beam shrank from {1e6 * before:.0f} to {1e6 * after:.0f} µm.")
print(f"Gain: {best.gain:.2f} ± {best.gain_std:.2f} estimated, {math.log(before / after):.2f} true")
print(f"Largest loss read: {tuner.history['loss'].max():.2f}")
