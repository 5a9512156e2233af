"""The Tuner's model of drift, for any BoTorch loop."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from botorch.exceptions import InputDataWarning
from botorch.models.model import Model
from gpytorch.kernels import Kernel
from torch import Tensor

from kids_bo import checks
from kids_bo.models.beliefs.exact import ExactBelief
from kids_bo.models.beliefs.mean import MeanFunction
from kids_bo.models.beliefs.units import Units
from kids_bo.models.data.series import spread_of_changes, ticks, typical_interval
from kids_bo.models.data.sources import Readings
from kids_bo.models.functionals.elementary import Value
from kids_bo.models.gp import FunctionalGP
from kids_bo.models.kernels.drift import CLOCK_COLUMNS, DriftKernel
from kids_bo.models.kernels.settings import SettingsKernel

# The priors allow for a drift of so many times the function's size, which few readings cannot show.
DWARFING, FEWEST_CHANGES = 30, 8
EXACT_IN_FLOAT32 = 2**24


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
        self, X: Any, Y: Tensor, noise: Any = None, times: Tensor | None = None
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
        units, (source,) = super()._fitted_units(box, sources), sources
        changes = source.Y[self._times.argsort(stable=True), 0].diff()
        if changes.any():
            units = units._replace(scale=units.scale.minimum(spread_of_changes(changes)))
        if len(changes) >= FEWEST_CHANGES and _is_dwarfed(changes, float(units.scale)):
            warnings.warn(
                "A steady drift, a jump or one wild reading is far larger than all else in Y, so "
                "the model may take the function for noise. Subtract or remove it beforehand.",
                InputDataWarning,
                stacklevel=4,
            )
        return units

    def _belief(self, kernel: Kernel) -> ExactBelief:
        belief, (_, drift) = super()._belief(kernel), kernel.kernels
        belief.nuisance = super()._belief(drift)
        return belief

    def _hidden_now(self) -> Tensor:
        latest = self._ticks(self._times).max()
        return torch.stack([latest + 1, 0 * latest])


def _checked_times(times: Any, X: Tensor) -> Tensor:
    dtype = (times.numpy(force=True) if isinstance(times, Tensor) else np.asarray(times)).dtype
    if dtype.kind in "MmO":
        raise checks.InputError(
            f"times must be numbers, but got {times!r:.60}. Convert dates to seconds, for example "
            "by [time.timestamp() for time in times]."
        )
    result = checks.tensor("times", times, (len(X),), (len(X), 1)).detach().flatten().to(X)
    if dtype == np.float32 and result.abs().max() > EXACT_IN_FLOAT32:
        raise checks.InputError(
            f"times as large as {result.max():.3g} lose their last digits in float32. Pass them "
            "in float64, or count from the first reading."
        )
    return result


def _is_dwarfed(changes: Tensor, scale: float) -> bool:
    """Return whether the changes are tiny, apart from the largest and from their steady part."""
    rest = (changes - changes.median()).abs().sort().values[:-1]
    return 0 < DWARFING * float(rest.square().mean().sqrt()) < scale


def _with_clocks(X: Tensor, time: Tensor) -> Tensor:
    """All readings are of one stretch."""
    return torch.column_stack([X, time, 0 * time])
