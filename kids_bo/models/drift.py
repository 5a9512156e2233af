"""The Tuner's model of drift, for any BoTorch loop."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from botorch.models.model import Model
from torch import Tensor

from kids_bo import checks
from kids_bo.models.beliefs.exact import ExactBelief
from kids_bo.models.beliefs.mean import MeanFunction
from kids_bo.models.beliefs.units import Units
from kids_bo.models.data.readings import Readings
from kids_bo.models.data.series import Series, ticks, typical_interval
from kids_bo.models.functionals.elementary import Value
from kids_bo.models.gp import FunctionalGP
from kids_bo.models.kernels.drift import CLOCK_COLUMNS, DriftKernel
from kids_bo.models.kernels.settings import SettingsKernel


class DriftGP(FunctionalGP):
    """Learns `f` from readings `Y = f(X) + drift(time) + noise`.

    The level of `f` alone is unknown, so `posterior(X)` is what `X` would read now: one typical
    interval after the latest reading. The drift is the same at every `X`, so differences lack it.

    Args:
        X: `n x d` points.
        Y: `n x 1` readings.
        Yvar: Their noise variances, `n x 1` or a number. `None` learns one level.
        bounds, mean: As for `FunctionalGP`.
        times: `(n,)` times, in any unit and order. `None` spaces the rows evenly, in their order.
    """

    _hidden_columns = CLOCK_COLUMNS

    def __init__(
        self,
        X: Tensor,
        Y: Tensor,
        Yvar: Tensor | float | None = None,
        *,
        bounds: Tensor,
        times: Tensor | None = None,
        mean: MeanFunction | None = None,
    ) -> None:
        X = checks.tensor("X", X, ("n", "d"))
        checks.integer("The number of readings", len(X), 1)
        self._times = _checked_times(torch.arange(len(X)) if times is None else times, X)
        self._interval = typical_interval(self._times.sort().values)
        super().__init__(
            [(Value(_with_clocks(X, self._ticks(self._times))), Y, Yvar)],
            bounds=bounds,
            kernel=SettingsKernel(X.shape[-1]) + DriftKernel(),
            mean=mean,
        )

    def condition_on_observations(
        self, X: Any, Y: Tensor, noise: Any = None, times: Tensor | None = None, **unused: Any
    ) -> Model:
        """Return a model with more readings, which by default follow one another in time.

        "Now" then moves on past them. A batch of fantasies is read now, and takes no time.
        """
        X, Y = checks.tensor("X", X, ("...", "n", self.bounds.shape[-1])), checks.tensor("Y", Y)
        if X.ndim > 2 or Y.ndim > 2:
            return super().condition_on_observations(X, Y, noise)
        if times is None:
            times = self._times.max() + self._interval * torch.arange(1, len(X) + 1).to(X)
        times = _checked_times(times, X)
        checks.refuse("times", times, times < self._times.max(), "not precede the latest reading")
        times = torch.cat([self._times, times])
        new = Value(_with_clocks(X, self._ticks(times)[len(self._times) :]))
        model = self._with_readings(new, Y, noise)
        model._times = times
        return model

    def _ticks(self, times: Tensor) -> Tensor:
        ordered, order = times.sort(stable=True)
        return ticks(ordered, self._interval)[order.argsort()]

    def _fitted_units(self, box: Units, sources: Sequence[Readings]) -> Units:
        """A slow drift may be far larger than the function, so it must not set the scale."""
        units, ((functional, Y, _),) = super()._fitted_units(box, sources), sources
        time, order = functional.atoms.points[:, 0, -CLOCK_COLUMNS].sort(stable=True)
        y = Y[order, 0]
        spread = Series(Y[:, :0], y, math.nan * y, 0 * order, order, time).spread()
        return units._replace(scale=units.scale.clamp_max(spread or math.inf))

    def _belief(self, kernel: Any) -> ExactBelief:
        belief = super()._belief(kernel)
        belief.nuisance = super()._belief(kernel.kernels[-1])
        return belief

    def _hidden_now(self) -> Tensor:
        latest = self._ticks(self._times).max()
        return torch.stack([latest + 1, 0 * latest])


def _checked_times(times: Any, X: Tensor) -> Tensor:
    return checks.tensor("times", times, (len(X),), (len(X), 1)).detach().flatten().to(X)


def _with_clocks(X: Tensor, time: Tensor) -> Tensor:
    """All readings are of one stretch."""
    return torch.column_stack([X, time, 0 * time])
