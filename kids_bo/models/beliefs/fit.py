"""The kernels and the noise of a series of readings, at given hyperparameters.

A point has these columns, of which those in the middle may be absent:

| Columns | Hold | Are read by |
|---|---|---|
| `d` | The setting | `SettingsKernel` and `BiasKernel` |
| 1 | The instrument's number, or `TRUTH` | `BiasKernel` |
| `p` | The values of the basis functions | `BasisKernel` |
| `c` | The context | `MovingKernel` |
| 2 | The clock | `DriftKernel` |
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.models.beliefs.units import Units
from kids_bo.models.kernels.basis import BasisKernel
from kids_bo.models.kernels.bias import BiasKernel
from kids_bo.models.kernels.covariance import Covariance
from kids_bo.models.kernels.drift import CLOCK_COLUMNS, DriftKernel
from kids_bo.models.kernels.moving import MovingKernel
from kids_bo.models.kernels.scored import ScoredKernel
from kids_bo.models.kernels.settings import SettingsKernel
from kids_bo.models.kernels.trend import TrendKernel

# The median of the noise variance's log-normal prior, and the standard deviation of its log.
NOISE_MEDIAN, NOISE_SPREAD = 0.04, 2.0
# In place of an instrument's number: what one without a bias would read.
TRUTH = -1


class Sensor(NamedTuple):
    """What is assumed of an instrument before it has read anything."""

    biased: bool = False
    noise_median: float = NOISE_MEDIAN


Sensors = tuple[Sensor, ...]


@dataclass(frozen=True)
class Fit:
    """The hyperparameters. Their `scores` have a standard normal prior."""

    settings: SettingsKernel
    drift: DriftKernel
    noise_scores: Tensor  # One for each instrument.
    scale: float  # Of the readings: one standard unit.
    biases: tuple[BiasKernel, ...] = ()
    basis: BasisKernel | None = None
    trend: TrendKernel | None = None
    sensors: Sensors = (Sensor(),)

    @classmethod
    def initial(
        cls, d: int, scale: float, sensors: Sensors = (), basis: int | None = None
    ) -> "Fit":
        """Return the priors' medians.

        Args:
            sensors: One for each instrument, if the readings name theirs.
            basis: The number of basis functions, if the readings are what a prior mean leaves.
                Their level is then known to be about 0.
        """
        zero, first = torch.zeros(1, dtype=torch.float64), d + (len(sensors) > 1)
        return cls(
            SettingsKernel(d, zero),
            DriftKernel(zero, anchored=basis is not None),
            zero.repeat(len(sensors) or 1),
            scale,
            tuple(
                BiasKernel(d, number, zero) for number, each in enumerate(sensors) if each.biased
            ),
            None if basis is None else BasisKernel(slice(first, first + basis)),
            sensors=sensors or (Sensor(),),
        )

    @property
    def kernels(self) -> list[ScoredKernel]:
        return [self.settings, self.drift, *self.biases, *filter(None, [self.basis, self.trend])]

    @cached_property
    def scores(self) -> Tensor:
        return torch.cat([*(kernel.scores for kernel in self.kernels), self.noise_scores])

    @cached_property
    def prior(self) -> Covariance:
        return Covariance(self.kernels, self.units.lower)

    @cached_property
    def units(self) -> Units:
        """The basis comes in the readings' own units. All other columns are standard."""
        basis = self.basis.columns if self.basis else slice(0)
        count = basis.stop or self.settings.d + (len(self.noise_scores) > 1)
        width = self.noise_scores.new_ones(count + self.settings.contexts + CLOCK_COLUMNS)
        width[basis] = self.scale
        return Units.of_inputs(0 * width, width)

    @cached_property
    def noise_vars(self) -> Tensor:
        medians = self.noise_scores.new_tensor([each.noise_median for each in self.sensors])
        return medians * (NOISE_SPREAD * self.noise_scores).exp()

    def at(self, scores: Tensor) -> "Fit":
        sizes = [len(kernel.scores) for kernel in self.kernels]
        settings, drift, *others, noise = scores.split([*sizes, len(self.noise_scores)])
        biases = zip(self.biases, others, strict=False)
        return replace(
            self,
            settings=self.settings.at(settings),
            drift=self.drift.at(drift),
            biases=tuple(kernel.at(own) for kernel, own in biases),
            noise_scores=noise,
            trend=self.trend and self.trend.at(others[-1]),
        )

    def with_contexts(self, count: int) -> "Fit":
        """Return the fit with so many contexts. New ones come last.

        It is the same object each time, by which a long run knows the factor that it has kept.
        """
        if count == self.settings.contexts:
            return self
        if count not in self._widened:
            settings = MovingKernel.widening(self.settings, count)
            self._widened[count] = replace(self, settings=settings)
        return self._widened[count]

    @cached_property
    def _widened(self) -> dict[int, "Fit"]:
        return {}

    def calmed(self) -> "Fit":
        """Return the fit with the medians of a prior that expects little drift of the zero."""
        return replace(self, drift=DriftKernel(0 * self.drift.scores, self.drift.anchored, True))

    def with_trend(self, origin: Tensor) -> "Fit":
        return replace(self, trend=TrendKernel(origin, 0 * origin))

    def scaled(self, scale: float) -> "Fit":
        return replace(self, scale=scale)
