"""Steer and focus a beam to a target, with the beamline's five magnets. Units are SI.

The task and the ranges of its trials are those of Kaiser et al., *Reinforcement learning-trained
optimisers and Bayesian optimisation for online particle accelerator tuning* (2024).
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.problems.base import Named, Problem
from kids_bo.problems.beamline import KICK, SPACING, START, Machine, spot

VARIABLES = {"q1": (0, 72), "q2": (-72, 0), "cv": (-KICK, KICK), "q3": (0, 72), "ch": (-KICK, KICK)}
READINGS = ("mu_x", "sigma_x", "mu_y", "sigma_y")
# What differs between trials, in each plane. The magnets and the screen have offsets.
RANGES = {
    **dict.fromkeys(["q1", "q2", "q3"], (-4e-4, 4e-4)),
    "position": (-1e-3, 1e-3),
    "angle": (-1e-4, 1e-4),
    "size": (1e-5, 5e-4),
    "divergence": (1e-6, 5e-5),
    "screen": (-4e-4, 4e-4),
}
UNKNOWNS = {f"{name}_{plane}": ends for name, ends in RANGES.items() for plane in "xy"}
# Their means and standard deviations, which is all that a simulator is told.
PRIORS = {
    name: ((low + high) / 2, (high - low) / 12**0.5) for name, (low, high) in UNKNOWNS.items()
}
# The range of the target for each of the `READINGS`.
TARGETS = [(-2e-3, 2e-3), (0, 5e-4)] * 2
# Half of the screen's width and height.
HALF_SCREEN = (4.06e-3, 2.50e-3)
# A trial has arrived once the miss at a visited setting is below this.
ARRIVAL = 40e-6


def optics(setting: Mapping[str, Tensor], unknowns: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The simulator: what the screen shows, if magnets and lengths are as designed."""
    magnets = _stacked([setting[name] for name in VARIABLES])
    shown = _screen(_stacked([unknowns[name] for name in UNKNOWNS]), magnets)
    return dict(zip(READINGS, shown.unbind(-1), strict=True))


def miswired_optics(
    setting: Mapping[str, Tensor], unknowns: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """A simulator that has the sign of the second quadrupole wrong."""
    return optics({**setting, "q2": -setting["q2"]}, unknowns)


class Ares(Problem):
    """Each run is a trial, with its own machine and target. The regret is the miss in millimetres.

    Args:
        noise_std: Of each of the four readings.
        flaws: The standard deviation of each strength and drift length, as a share of its design.
        finite: Whether a reading fails if the beam's centre is beyond the screen.
    """

    variables, start, readings = VARIABLES, START, READINGS
    _drift_unit = 1e-3
    max_step: ClassVar = {"q1": 3, "q2": 3, "cv": 3e-4, "q3": 3, "ch": 6e-4}

    def __init__(
        self, runs: int, seed: int, noise_std: float = 0, flaws: float = 0, finite: bool = False
    ) -> None:
        super().__init__(runs, seed)
        self._noise_std = checks.number("noise_std", noise_std)
        self._finite = bool(finite)
        flaws = checks.number("flaws", flaws)
        self.unknowns = self._drawn_from(list(UNKNOWNS.values()))
        self._strengths = 1 + flaws * self.normal(len(VARIABLES))
        self._lengths = 1 + flaws * self.normal(len(SPACING) + 1)
        self.draw_targets()

    def draw_targets(self) -> None:
        self.targets = self._drawn_from(TARGETS)

    def aim(self, run: int) -> dict[str, Any]:
        """Return the arguments that tell a Tuner the miss: the mean of four absolute errors."""
        targets = zip(READINGS, self.targets[run].tolist(), strict=True)
        errors = " + ".join(f"abs({name} - {target!r})" for name, target in targets)
        return {"minimize": "miss", "formulas": {"miss": f"({errors}) / 4"}}

    def misses(self, settings: Tensor) -> Tensor:
        """Return the `(runs,)` misses, free of noise."""
        return self._miss(self._shown(settings))

    def scored(self, readings: Tensor) -> Tensor:
        """Return the `runs x 1` values that a learner is to maximize."""
        return -1e3 * self._miss(readings).unsqueeze(-1)

    def observe(self, actions: Tensor) -> Tensor:
        shown = self._shown(actions)
        centres = shown[:, ::2]
        is_off = (centres.abs() > shown.new_tensor(HALF_SCREEN)).any(dim=-1, keepdim=True)
        readings = shown + self._noise_std * self.normal(len(READINGS))
        return readings.masked_fill(is_off & self._finite, torch.nan)

    def regret(self, actions: Tensor) -> Tensor:
        return 1e3 * self.misses(actions)

    def _miss(self, readings: Tensor) -> Tensor:
        return (readings - self.targets).abs().mean(dim=-1)

    def _shown(self, settings: Tensor) -> Tensor:
        return _screen(self.unknowns, self._strengths * settings, self._lengths)

    def _drawn_from(self, ranges: list[tuple[float, float]]) -> Tensor:
        least, most = torch.tensor(ranges, dtype=torch.float64).T
        return least.lerp(most, self.uniform(len(ranges)))


def _screen(unknowns: Tensor, settings: Tensor, lengths: Tensor | None = None) -> Tensor:
    """Return the `... x 4` readings, for `... x 16` unknowns and `... x 5` settings."""
    *machine, screen_offset = unknowns.unflatten(-1, (-1, 2)).unbind(-2)
    centre, size = spot(Machine(*machine), settings, lengths)
    return torch.stack([centre - screen_offset, size], dim=-1).flatten(-2)


def _stacked(tensors: list[Tensor]) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*tensors), dim=-1)


_SUMMARY = "Five magnets that aim a beam at a target, by four readings of a screen"
NAMED = {
    "ares": Named(_SUMMARY, Ares),
    "ares-noisy": Named(
        f"{_SUMMARY}, with noise, and optics 5% off", partial(Ares, noise_std=20e-6, flaws=0.05)
    ),
    # The machine is that of "ares". The catalogue gives its policies `miswired_optics`.
    "ares-miswired": Named(f"{_SUMMARY}, and a simulator with a wrong sign", Ares),
    "ares-finite": Named(f"{_SUMMARY}, which fail beyond its edge", partial(Ares, finite=True)),
}
