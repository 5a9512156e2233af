"""Centre a plate on a laser spot, with a screen that sees well but blocks the beam (§8.2.6)."""

import math
from functools import partial

import torch
from gpytorch.kernels import RBFKernel
from torch import Tensor
from torch.nn.functional import pad

from kids_bo import checks
from kids_bo.games import LinearGame, kernel_features
from kids_bo.models import Functional, Integral, Value, stack
from kids_bo.models.kernels.covariance import Covariance
from kids_bo.problems.base import Named
from kids_bo.problems.finite import GameProblem
from kids_bo.problems.plane import PlaneProblem

PLATE_NOISE_VAR, PIXEL_NOISE_VAR = 1.0, 0.01
_TICKS = torch.tensor([-1, 0, 1], dtype=torch.float64)
SHIFTS, PIXELS = (torch.cartesian_prod(_TICKS, _TICKS) / n for n in (2, 3))


def plate(shifts: Tensor) -> Functional:
    """The power on a 1 x 1 plate."""
    return Integral(shifts - 0.5, shifts + 0.5)


def screen(shifts: Tensor) -> Functional:
    """The intensity at the centres of 3 x 3 pixels in the plate's place."""
    return Value(shifts.unsqueeze(-2) + PIXELS).joined()


def intensity(points: Tensor, centre: Tensor) -> Tensor:
    return (-(points - centre).square().sum(dim=-1)).exp()


def power(shifts: Tensor, centre: Tensor) -> Tensor:
    """Return the integral of `intensity` over the plate."""
    sides = (shifts - centre + 0.5).erf() - (shifts - centre - 0.5).erf()
    return math.pi / 4 * sides.prod(dim=-1)


@torch.no_grad()
def laser(
    runs: int,
    seed: int,
    centre: tuple[float, float],
    plate_reads: bool,
    plate_noise_var: float = PLATE_NOISE_VAR,
    pixel_noise_var: float = PIXEL_NOISE_VAR,
) -> GameProblem:
    """The learner takes the intensity for a sample of a Gaussian process."""
    kernel = RBFKernel().double()
    kernel.lengthscale = SHIFTS.new_tensor(0.7)
    everything = stack(plate(SHIFTS).joined(), screen(SHIFTS).joined())
    features = kernel_features(Covariance(kernel, SHIFTS[0])(everything, everything), 1e-10)
    spot = checks.tensor("centre", centre, (2,))
    truth = torch.cat([power(SHIFTS, spot), intensity(SHIFTS[:, None] + PIXELS, spot).flatten()])
    plates, pixels = torch.cat([features, truth.unsqueeze(-1)], dim=-1).split([9, 81])
    noise_vars = plate_noise_var, pixel_noise_var
    return _played(runs, seed, plates, pixels.unflatten(0, (9, 9)), plate_reads, noise_vars)


def original_laser(runs: int, seed: int, plate_reads: bool, noise_var: float = 1.0) -> GameProblem:
    """The instance of the thesis's code. The intensity is one of 25 Gaussian features, the pixels
    reach the plate's edges, and the plate earns their mean."""
    ticks = torch.linspace(-1, 1, 5, dtype=torch.float64)
    centres = torch.cat([torch.cartesian_prod(ticks, ticks), ticks.new_full((1, 2), 0.5)])
    pixels = intensity((SHIFTS[:, None] + SHIFTS).unsqueeze(-2), centres)
    return _played(runs, seed, pixels.mean(dim=1), pixels, plate_reads, (noise_var, noise_var))


def _played(
    runs: int,
    seed: int,
    plates: Tensor,
    pixels: Tensor,
    plate_reads: bool,
    noise_vars: tuple[float, float],
) -> GameProblem:
    """Actions 0 to 8 put the plate at one of nine shifts, and actions 9 to 17 the screen.

    Args:
        plates, pixels: `9 x d` and `9 x 9 x d` features, with the truth as one more column.
    """
    rewards = pad(plates, (0, 0, 0, 9))
    read = pad(bool(plate_reads) * plates.unsqueeze(-2), (0, 0, 0, 8))
    feedback = torch.cat([read, pixels])
    noise_var = checks.tensor("The noise variances", noise_vars, (2,)).repeat_interleave(9)
    game = LinearGame(rewards[..., :-1], feedback[..., :-1], noise_var)
    return GameProblem(runs, seed, game, rewards[..., -1], feedback[..., -1])


class ContinuousLaser(PlaneProblem):
    """An action is a shift in `[-1, 1]²`, and then 0 for the plate or 1 for the screen.

    An observation has nine entries, of which the plate fills the first. Each run has its own spot.
    """

    def __init__(self, runs: int, seed: int) -> None:
        super().__init__(runs, seed)
        self.bounds = torch.tensor([[-1, -1, 0], [1, 1, 0]], dtype=torch.float64)
        self.centres = self.uniform(1, 2) - 0.5

    def rewards(self, designs: Tensor) -> Tensor:
        return power(designs, self.centres)

    def observe(self, actions: Tensor) -> Tensor:
        noise, shifts = self.normal(9), actions[:, None, :2]
        pixels = intensity(shifts + PIXELS, self.centres) + PIXEL_NOISE_VAR**0.5 * noise
        direct = self.rewards(shifts) + PLATE_NOISE_VAR**0.5 * noise[:, :1]
        return torch.where(actions[:, 2:] == 1, pixels, pad(direct, (0, 8)))

    def _earned(self, actions: Tensor) -> Tensor:
        return super()._earned(actions) * (1 - actions[:, 2])


def _named(plate_reads: bool, centre: tuple[float, float] = (0.5, 0.5)) -> Named:
    readers = "the plate or a screen" if plate_reads else "a screen alone"
    summary = f"Nine plate positions under a laser spot at {centre}, read by {readers}"
    return Named(summary, partial(laser, centre=centre, plate_reads=plate_reads))


_OFF_CENTRE = 0.35, -0.2
_ORIGINAL = "The thesis author's laser, whose screen is as noisy as its plate"
NAMED = {
    "laser-invasive": _named(plate_reads=True),
    "laser-invasive-off-centre": _named(plate_reads=True, centre=_OFF_CENTRE),
    "laser-transductive": _named(plate_reads=False),
    "laser-transductive-off-centre": _named(plate_reads=False, centre=_OFF_CENTRE),
    "laser-original-invasive": Named(
        f"{_ORIGINAL}, read by either", partial(original_laser, plate_reads=True)
    ),
    "laser-original-transductive": Named(
        f"{_ORIGINAL}, read by the screen alone", partial(original_laser, plate_reads=False)
    ),
    "laser-continuous": Named(
        "A plate anywhere under a random laser spot, read by the plate or a screen, on a fitted GP",
        ContinuousLaser,
    ),
}
