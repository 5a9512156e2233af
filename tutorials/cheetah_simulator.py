"""Aim a beam at a target with a Cheetah lattice as the prior, and learn its misalignments.

It needs `pip install cheetah-accelerator`, and writes `simulator.html`.
"""

import os

import cheetah
import numpy as np
import torch

from kids_bo.tuning import Simulator, Tuner

BUDGET = 6 if os.environ.get("SMOKE_TEST") else 30
READINGS = "mu_x", "sigma_x", "mu_y", "sigma_y"


def number(value):
    return torch.as_tensor(value, dtype=torch.float64)


def numbers(values):
    return {name: number(value) for name, value in values.items()}


def optics(setting, unknown):
    """Track a beam for a whole batch of settings and parameters at once. Units are SI."""

    def drift(length):
        return cheetah.Drift(number(length), dtype=torch.float64)

    def quadrupole(name):
        offset = torch.stack([unknown[f"{name}_x"], unknown[f"{name}_y"]], dim=-1)
        return cheetah.Quadrupole(number(0.122), setting[name], offset, dtype=torch.float64)

    def steerer(kind, name):
        return kind(number(0.02), setting[name], dtype=torch.float64)

    lattice = cheetah.Segment(
        [
            drift(0.175),
            quadrupole("q1"),
            drift(0.428),
            quadrupole("q2"),
            drift(0.204),
            steerer(cheetah.VerticalCorrector, "cv"),
            drift(0.204),
            quadrupole("q3"),
            drift(0.179),
            steerer(cheetah.HorizontalCorrector, "ch"),
            drift(0.45),
        ]
    )
    incoming = cheetah.ParameterBeam.from_parameters(
        mu_x=unknown["beam_x"],
        mu_y=unknown["beam_y"],
        sigma_x=unknown["size_x"],
        sigma_y=unknown["size_y"],
        sigma_px=number(3e-5),
        sigma_py=number(3e-5),
        energy=number(1e8),
        dtype=torch.float64,
    )
    beam = lattice.track(incoming)
    return {name: getattr(beam, name) for name in READINGS}


# What we know beforehand: each unknown's mean and standard deviation.
priors = {f"{name}_{plane}": (0, 2.5e-4) for name in ("q1", "q2", "q3") for plane in "xy"}
priors |= {"beam_x": (0, 5e-4), "beam_y": (0, 5e-4), "size_x": (3e-4, 7e-5), "size_y": (3e-4, 7e-5)}

# The machine is the same lattice with values that we do not know, and a screen with 1 µm of noise.
rng = np.random.default_rng(0)
truth = {name: rng.normal(*prior) for name, prior in priors.items()}


def measure(setting):
    shown = optics(numbers(setting), numbers(truth))
    return {name: float(value) + rng.normal(0, 1e-6) for name, value in shown.items()}


tuner = Tuner(
    {"q1": (0, 30), "q2": (-30, 0), "q3": (0, 30), "cv": (-6e-3, 6e-3), "ch": (-6e-3, 6e-3)},
    minimize="miss",
    formulas={
        "off_target": "abs(mu_x - 1e-3) + abs(mu_y + 5e-4)",
        "miss": "(off_target + abs(sigma_x - 1e-4) + abs(sigma_y - 2e-4)) / 4",
    },
    simulator=Simulator(optics, priors),
    start={"q1": 10, "q2": -10, "q3": 10, "cv": 0, "ch": 0},
    max_step={"q1": 3, "q2": 3, "q3": 3, "cv": 3e-4, "ch": 6e-4},
    drift="none",
)
tuner.run(measure, BUDGET)
print("The miss of each reading, in µm:", (1e6 * tuner.history["miss"]).round().tolist())


def walk_to(goal):
    """Go there within the step limits, and take a reading at each stop."""
    for setting in tuner.route(goal):
        tuner.tell(setting, measure(setting))


# Tuning visits few settings. A scan of each quadrupole, as in beam-based alignment, tells more.
best = tuner.recommend().setting
for name, strong in ("q1", 25), ("q2", -25), ("q3", 25):
    is_weak = abs(best[name]) < 15
    walk_to(best | {name: strong if is_weak else strong / 10})
walk_to(best)
tuner.report("simulator.html")

table = tuner.parameters().assign(
    true=truth.values(), prior_std=[std for _, std in priors.values()]
)
identified = table["std"] < table["prior_std"] / 3
print("Identified, in µm:", (1e6 * table[identified]).round(1), sep="\n")
print("Known only in combination with others:", ", ".join(table.index[~identified]) or "none")
