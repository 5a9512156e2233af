"""Centre a plate on a laser spot, with a screen that sees well but blocks the beam (§8.2.6).

| Symbol | Shape | Meaning |
|---|---|---|
| `shifts` | `... x 2` | Where the middle of the plate, or of the screen, is put |
| `centre`, `spot` | `... x 2` | Where the laser is brightest |
| `plates` | `9 x d` | The features of the plate's power at each of the `SHIFTS` |
| `pixels` | `9 x 9 x d` | Those of the intensity at each pixel, for each of the `SHIFTS` |
"""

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

PLATE_NOISE_VAR = 1.0
PIXEL_NOISE_VAR = 0.01
# The learner's prior of the intensity is an RBF kernel of this length.
LENGTHSCALE = 0.7
_TICKS = torch.tensor([-1, 0, 1], dtype=torch.float64)
# The nine places of the finite problems, and the nine pixels' offsets from the screen's middle.
SHIFTS = torch.cartesian_prod(_TICKS, _TICKS) / 2
PIXELS = torch.cartesian_prod(_TICKS, _TICKS) / 3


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
    kernel.lengthscale = SHIFTS.new_tensor(LENGTHSCALE)
    everything = stack(plate(SHIFTS).joined(), screen(SHIFTS).joined())
    features = kernel_features(Covariance(kernel, SHIFTS[0])(everything, everything), 1e-10)
    spot = checks.tensor("centre", centre, (2,))
    truth = torch.cat([power(SHIFTS, spot), intensity(SHIFTS[:, None] + PIXELS, spot).flatten()])
    with_truth = torch.cat([features, truth.unsqueeze(-1)], dim=-1)
    plates = with_truth[: len(SHIFTS)]
    pixels = with_truth[len(SHIFTS) :].unflatten(0, (len(SHIFTS), len(PIXELS)))
    noise_vars = plate_noise_var, pixel_noise_var
    return _plate_or_screen(runs, seed, plates, pixels, plate_reads, noise_vars)


def original_laser(runs: int, seed: int, plate_reads: bool, noise_var: float = 1.0) -> GameProblem:
    """Return the instance of the thesis's code.

    The intensity is one of 25 Gaussian features, the pixels reach the plate's edges, and the plate
    earns their mean.
    """
    ticks = torch.linspace(-1, 1, 5, dtype=torch.float64)
    spot = ticks.new_full((1, 2), 0.5)
    centres = torch.cat([torch.cartesian_prod(ticks, ticks), spot])
    pixel_places = SHIFTS[:, None] + SHIFTS
    pixels = intensity(pixel_places.unsqueeze(-2), centres)
    plates = pixels.mean(dim=1)
    return _plate_or_screen(runs, seed, plates, pixels, plate_reads, (noise_var, noise_var))


def _plate_or_screen(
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
    rewards = torch.cat([plates, torch.zeros_like(plates)])
    # The plate gives at most one reading, where the screen gives nine.
    plate_feedback = torch.zeros_like(pixels)
    if plate_reads:
        plate_feedback[:, 0] = plates
    feedback = torch.cat([plate_feedback, pixels])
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
        shifts = actions[:, None, :2]
        noise = self.normal(len(PIXELS))
        pixels = intensity(shifts + PIXELS, self.centres) + PIXEL_NOISE_VAR**0.5 * noise
        direct = self.rewards(shifts) + PLATE_NOISE_VAR**0.5 * noise[:, :1]
        is_screened = actions[:, 2:] == 1
        return torch.where(is_screened, pixels, pad(direct, (0, len(PIXELS) - 1)))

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
