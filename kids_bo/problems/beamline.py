"""Five magnets that focus and centre a beam on a screen, whose reading drifts.

The layout is that of the ARES experimental area at DESY, in linear optics. Units are SI.

| Symbol | Shape | Meaning |
|---|---|---|
| `settings` | `... x 5` | Strengths of quadrupoles and angles of steerers, as in `VARIABLES` |
| plane | `2` | Horizontal, and then vertical |
| ray | `3` | The beam's centre, and one standard deviation each of position and of angle |
| `position`, `angle` | `... x 2 x 3` | Those of each ray in each plane |
"""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from scipy.optimize import differential_evolution
from torch import Tensor

from kids_bo import checks
from kids_bo.problems.base import Named, Problem

# A steerer's largest angle.
KICK = 6.1782e-3
VARIABLES = {
    "q1": (0, 30),
    "q2": (-30, 0),
    "cv": (-KICK, KICK),
    "q3": (0, 30),
    "ch": (-KICK, KICK),
}
START = {"q1": 10, "q2": -10, "cv": 0, "q3": 10, "ch": 0}
# Each magnet's distance from the one before. A steerer's kick is at the exit of its 2 cm.
SPACING = {"q1": 0.17504, "q2": 0.428, "cv": 0.224, "q3": 0.204, "ch": 0.199}
QUADRUPOLE_LENGTH = 0.122
TO_SCREEN = 0.45  # From the last magnet.
RESOLUTION = 20e-6  # The screen shows no beam as smaller than this.
NOISE_STD = 0.05
SECONDS_PER_READING = 10
# The search for the best setting starts from the best points of a grid over the quadrupoles.
GRID_TICKS = 31
SEARCH_STARTS = 200
DRIFTS: dict[str, Callable[[float], float]] = {
    "smooth": lambda seconds: -1.5 * seconds / 600 + 0.4 * math.sin(2 * math.pi * seconds / 170),
    "step": lambda seconds: -1.5 * (seconds >= 250),
    "none": lambda seconds: 0.0,
}


class Machine(NamedTuple):
    """What the operator does not know. Each field is `... x 2`, horizontal and vertical."""

    q1: Tensor  # The offsets of the quadrupoles.
    q2: Tensor
    q3: Tensor
    position: Tensor  # Of the incoming beam, like all below.
    angle: Tensor
    size: Tensor
    divergence: Tensor


# The ranges from which the fields of a `Machine` are drawn, in their order.
LEAST = [-400e-6, -400e-6, -400e-6, -800e-6, -80e-6, 150e-6, 10e-6]
MOST = [400e-6, 400e-6, 400e-6, 800e-6, 80e-6, 400e-6, 40e-6]


def spot(
    machine: Machine, settings: Tensor, lengths: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return the `... x 2` centre and size of the beam on the screen, for `... x 5` settings.

    Args:
        lengths: The `... x 6` drift lengths, as shares of their design.
    """
    shares = 1 if lengths is None else lengths
    distances = settings.new_tensor([*SPACING.values(), TO_SCREEN]) * shares
    *spacings, to_screen = distances[..., None, None].unbind(-3)
    position, angle = _incoming_rays(machine)
    # Offsets and kicks move the beam's centre, and leave its spread alone.
    is_centre = settings.new_tensor([1, 0, 0])
    values = settings[..., None, None].unbind(-3)
    for name, spacing, value in zip(VARIABLES, spacings, values, strict=True):
        position = position + spacing * angle
        if name in ("q1", "q2", "q3"):
            offset = getattr(machine, name).unsqueeze(-1) * is_centre
            position, angle = _through_quadrupole(position, angle, value, offset)
        else:
            is_its_plane = settings.new_tensor([[name == "ch"], [name == "cv"]])
            angle = angle + value * is_its_plane * is_centre
    position = position + to_screen * angle
    return position[..., 0], position[..., 1:].norm(dim=-1)


def _incoming_rays(machine: Machine) -> tuple[Tensor, Tensor]:
    zero = torch.zeros_like(machine.size)
    position = torch.stack([machine.position, machine.size, zero], dim=-1)
    angle = torch.stack([machine.angle, zero, machine.divergence], dim=-1)
    return position, angle


def _through_quadrupole(
    position: Tensor, angle: Tensor, strength: Tensor, offset: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the rays behind a quadrupole, which focuses one plane and defocuses the other."""
    focusing = strength * strength.new_tensor([[1], [-1]])
    # Where it defocuses the phase is imaginary, which turns cos and sin into cosh and sinh.
    phase = QUADRUPOLE_LENGTH * (focusing + 0j).sqrt()
    cos = phase.cos().real
    sin_over_root = QUADRUPOLE_LENGTH * (phase / math.pi).sinc().real
    off_axis = position - offset
    return (
        offset + cos * off_axis + sin_over_root * angle,
        cos * angle - focusing * sin_over_root * off_axis,
    )


def objective(machine: Machine, settings: Tensor) -> Tensor:
    """Return `-ln(r / 1 mm)`, where `r` is the beam's radius about the screen's middle."""
    squares = torch.cat(spot(machine, settings), dim=-1).square().sum(dim=-1)
    return -((squares + RESOLUTION**2).sqrt() / 1e-3).log()


class Beamline(Problem):
    """Each run tunes its own random machine, which does not depend on the number of runs."""

    variables, start, readings = VARIABLES, START, ("reading",)
    max_step: ClassVar = {name: (upper - lower) / 10 for name, (lower, upper) in VARIABLES.items()}

    def __init__(
        self, runs: int, seed: int, drift: str = "smooth", noise_std: float = NOISE_STD
    ) -> None:
        super().__init__(runs, seed)
        self._drift = DRIFTS[checks.one_of("drift", drift, DRIFTS)]
        self._noise_std = checks.number("noise_std", noise_std)
        self.drifts = drift != "none"
        self._seconds = 0
        least, most = torch.tensor([LEAST, MOST], dtype=torch.float64).unsqueeze(-1)
        self.machines = Machine(*least.lerp(most, self.uniform(len(LEAST), 2)).unbind(1))

    def aim(self, run: int) -> dict[str, Any]:
        """Return the arguments that tell a Tuner its objective."""
        return {"maximize": "reading"}

    def scored(self, readings: Tensor) -> Tensor:
        """Return the `runs x 1` values that a learner is to maximize."""
        return readings

    def rewards(self, settings: Tensor) -> Tensor:
        """Return the `(runs,)` objectives, free of noise and drift."""
        return objective(self.machines, settings)

    def observe(self, actions: Tensor) -> Tensor:
        bias = self._drift(self._seconds)
        self._seconds += SECONDS_PER_READING
        return self.rewards(actions).unsqueeze(-1) + bias + self._noise_std * self.normal(1)

    def regret(self, actions: Tensor) -> Tensor:
        return (self.best - self.rewards(actions)).clamp_min(0)

    @cached_property
    def best(self) -> Tensor:
        """The `(runs,)` largest objectives."""
        machines = (Machine(*fields) for fields in zip(*self.machines, strict=True))
        return torch.tensor([best_objective(machine) for machine in machines], dtype=torch.float64)


def best_objective(machine: Machine) -> float:
    """Return a machine's largest objective, by a global search over its quadrupoles."""

    def loss(strengths: Any) -> Any:
        return -objective(machine, _centred(machine, *torch.as_tensor(strengths))).numpy()

    # There are several narrow valleys, so the search starts from the best points of a grid.
    box = [VARIABLES[name] for name in ("q1", "q2", "q3")]
    grid = np.stack(np.meshgrid(*(np.linspace(*ends, GRID_TICKS) for ends in box))).reshape(3, -1)
    first = grid.T[loss(grid).argsort()[:SEARCH_STARTS]]
    options = {"strategy": "rand1bin", "tol": 1e-3, "polish": False, "updating": "deferred"}
    return -differential_evolution(loss, box, init=first, rng=0, vectorized=True, **options).fun


def _centred(machine: Machine, q1: Tensor, q2: Tensor, q3: Tensor) -> Tensor:
    """Return the settings with these quadrupoles whose steerers centre the beam, if they can.

    The centre is linear in each steerer's angle, so two angles tell where it is 0.
    """
    idle, kicked = (
        spot(machine, torch.stack([q1, q2, kick, q3, kick], dim=-1))[0]
        for kick in (torch.zeros_like(q1), torch.ones_like(q1))
    )
    ch, cv = (idle / (idle - kicked)).clamp(-KICK, KICK).unbind(-1)
    return torch.stack([q1, q2, cv, q3, ch], dim=-1)


_SUMMARY = "Five magnets of a random beamline, tuned in short steps"
NAMED = {
    "beamline": Named(f"{_SUMMARY}, under smooth drift", Beamline),
    "beamline-step": Named(
        f"{_SUMMARY}, with a jump in the readings", partial(Beamline, drift="step")
    ),
    "beamline-steady": Named(f"{_SUMMARY}, without drift", partial(Beamline, drift="none")),
}
