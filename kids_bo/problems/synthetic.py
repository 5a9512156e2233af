"""The problems that are functions, as BoTorch test functions.

Each takes BoTorch's `noise_std` and `negate`, and those in the plane also `bounds`.
"""

from functools import cached_property
from typing import Any, ClassVar

from botorch.test_functions import SixHumpCamel, SyntheticTestFunction
from torch import Tensor

from kids_bo import checks
from kids_bo.problems import ares, beamline, laser
from kids_bo.problems.camelback import clipped_camel

Bounds = list[tuple[float, float]] | None


class Camelback(SyntheticTestFunction):
    """The six-hump camel on `[-2, 2] x [-1, 1]`, clipped at 2.5 (Kirschner 2021, §8.2.4).

    It is minimized, unless `negate` is set.
    """

    dim = 2
    continuous_inds: ClassVar = [0, 1]
    _bounds: ClassVar = [(-2.0, 2.0), (-1.0, 1.0)]
    _optimal_value, _optimizers = SixHumpCamel._optimal_value, SixHumpCamel._optimizers

    def _evaluate_true(self, X: Tensor) -> Tensor:
        return clipped_camel(X)


class LaserPower(SyntheticTestFunction):
    """The power on a 1 x 1 plate, by its shift in `[-1, 1]²`. It is maximized.

    Args:
        centre: Where the laser's spot is.
    """

    dim = 2
    continuous_inds: ClassVar = [0, 1]
    _bounds: ClassVar = [(-1.0, 1.0), (-1.0, 1.0)]
    _is_minimization_by_default = False

    def __init__(
        self,
        noise_std: float | None = None,
        negate: bool = False,
        bounds: Bounds = None,
        *,
        centre: tuple[float, float] = (0.5, 0.5),
    ) -> None:
        spot = checks.tensor("centre", centre, (2,))
        best = spot.clamp(*spot.new_tensor(bounds or self._bounds).T)
        self._optimizers = [best.tolist()]
        self._optimal_value = float(laser.power(best, spot))
        super().__init__(noise_std, negate, bounds)
        self._centre = spot

    def _evaluate_true(self, X: Tensor) -> Tensor:
        return laser.power(X, self._centre.to(X))


class _Magnets(SyntheticTestFunction):
    """The columns are the magnets q1, q2, cv, q3 and ch, in SI units."""

    dim = 5
    continuous_inds: ClassVar = [0, 1, 2, 3, 4]

    def _set_up(self, variables: dict[str, Any], noise_std: float | None, negate: bool) -> None:
        self._bounds = [(float(lower), float(upper)) for lower, upper in variables.values()]
        super().__init__(noise_std, negate)


class BeamRadius(_Magnets):
    """`ln(r / 1 mm)` for the beam's radius about the screen's middle. It is minimized.

    Args:
        seed: Draws the machine, which is that of `get("beamline", seed=seed)`.
    """

    def __init__(
        self, noise_std: float | None = None, negate: bool = False, *, seed: int = 0
    ) -> None:
        self._set_up(beamline.VARIABLES, noise_std, negate)
        batch_of_one = beamline.Beamline(1, seed).machines
        self._machine = beamline.Machine(*(field[0] for field in batch_of_one))

    @cached_property
    def _optimal_value(self) -> float:
        return -beamline.best_objective(self._machine)

    def _evaluate_true(self, X: Tensor) -> Tensor:
        return -beamline.objective(beamline.Machine(*(each.to(X) for each in self._machine)), X)


class AresMiss(_Magnets):
    """How far the beam misses its target, in millimetres. It is minimized.

    Its `optimal_value` of 0 is a lower bound, since not every target can be reached.

    Args:
        seed: Draws the machine and the target, which are those of `get("ares", seed=seed)`.
    """

    _optimal_value = 0.0

    def __init__(
        self, noise_std: float | None = None, negate: bool = False, *, seed: int = 0
    ) -> None:
        self._set_up(ares.VARIABLES, noise_std, negate)
        self._trial = ares.Ares(1, seed)

    def _evaluate_true(self, X: Tensor) -> Tensor:
        return self._trial.regret(X.double().cpu().unsqueeze(-2)).squeeze(-1).to(X)
