"""A model for each reading, with the simulator as its prior for as long as that helps."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.models import Value
from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.beliefs.exact import Estimate
from kids_bo.models.beliefs.fit import NOISE_MEDIAN, TRUTH, Sensor, Sensors
from kids_bo.models.data.series import Series
from kids_bo.models.fitting.learner import Learned, Learner
from kids_bo.tuning.model.calibration import Calibration, Calibrator, Gaussian
from kids_bo.tuning.model.evidence import Evidence, Past
from kids_bo.tuning.task.instruments import Instrument
from kids_bo.tuning.task.task import Task

# A simulator is off, and is set aside, where the residual varies by this share of what a reading
# does. If it is off anywhere, it is kept only for the readings that it describes closely.
OFF, CLOSE = 0.6, 0.05
# A residual counts if it is so many times the noise. Fewer readings than this cannot show it.
BEYOND_NOISE, FEWEST = 2.0, 4
# Whoever pays for an instrument expects it to be precise, and the cheaper ones to be noisy. These
# are the prior's medians of their noise variances.
PRECISE, NOISY = NOISE_MEDIAN / 50, NOISE_MEDIAN * 5


class Forecast(NamedTuple):
    """Of one reading at `k` points. The mean and the deviation are in physical units."""

    inputs: Tensor  # The points, as the reading's belief takes them.
    estimate: Estimate
    mean: Tensor
    std: Tensor

    def select(self, rows: Tensor) -> "Forecast":
        return Forecast(
            self.inputs[rows], self.estimate.select(rows), self.mean[rows], self.std[rows]
        )


class Gauges(NamedTuple):
    """The models of those of the task's gauged readings that have been read.

    Attributes:
        cavities: For each reading whose prior is the simulator.
        off: The readings that the simulator does not describe.
    """

    task: Task
    beliefs: dict[str, DriftBelief]
    outliers: list[int]
    calibration: Calibration | None
    cavities: dict[str, Gaussian]
    off: list[str]

    def forecasts(self, X: Tensor, names: Iterable[str]) -> dict[str, Forecast]:
        """Return what an unbiased instrument would read next at `k x d` points, without noise."""
        result = {}
        for name, (inputs, prior_mean) in self.priors(X, names).items():
            belief = self.beliefs[name]
            estimate = belief.estimate(Value(inputs))
            mean = prior_mean + belief.physical(estimate.mean[:, 0])
            std = belief.fit.scale * estimate.covariance[:, 0, 0].relu().sqrt()
            result[name] = Forecast(inputs, estimate, mean, std)
        return result

    def sketches(self, X: Tensor, names: Iterable[str]) -> dict[str, Tensor]:
        """Return the forecasts' means quickly. They are exact once a calibration has converged."""
        result = {name: self.beliefs[name].sketch(X) for name in names}
        simulation, simulated = self.task.simulation, result.keys() & self.cavities.keys()
        if simulation and self.calibration and simulated:
            predicted = simulation.predict(X, self.calibration.scores)
            result |= {name: result[name] + predicted[name] for name in simulated}
        return result

    def priors(self, X: Tensor, names: Iterable[str]) -> dict[str, tuple[Tensor, Tensor | float]]:
        """Return the points as each reading's belief takes them, and what its mean lacks there."""
        inputs = X
        if len(self.task.instruments) > 1:
            inputs = torch.column_stack([X, X.new_full(X.shape[:1], TRUTH)])
        result: dict[str, tuple[Tensor, Tensor | float]] = dict.fromkeys(names, (inputs, 0.0))
        simulation, simulated = self.task.simulation, result.keys() & self.cavities.keys()
        if simulation and self.calibration and simulated:
            linear = simulation.linearized(X, self.calibration.scores)
            for name in simulated:
                mean, basis = self.cavities[name].prior(*linear[name])
                result[name] = torch.column_stack([inputs, basis]), mean
        return result

    def read_by(self, instrument: Tensor | int, inputs: Tensor) -> Tensor:
        """Return a forecast's inputs as those of an instrument's reading."""
        if len(self.task.instruments) < 2:
            return inputs
        inputs = inputs.clone()
        inputs[:, len(self.task.space.columns)] = instrument
        return inputs


class GaugeLearner:
    def __init__(self, task: Task) -> None:
        self._task, simulation = task, task.simulation
        sensors = _sensors(list(task.instruments.values()))
        peaked = () if task.roams else task.formulas.unknowns([task.objective])
        self._learners = {
            name: Learner(
                screens=True,
                sensors=sensors,
                trends=name not in peaked,
                moves=task.moves,
                follows=task.follows,
            )
            for name in task.gauged
        }
        self._simulated = [n for n in task.gauged if simulation and n in simulation.readings]
        self._calibrator = simulation and Calibrator(simulation, sensors)

    def gauges(self, count: int, past: Past) -> Gauges:
        def simulated(count: int) -> dict[str, Series]:
            return {name: past(count).reading(name) for name in self._simulated}

        def unaided(name: str) -> Learned:
            return self._learners[name].learn(count, lambda count: past(count).reading(name))

        calibration, learned, cavities, off = None, {}, {}, []
        if self._calibrator:
            X = past(count).circumstances.placed
            calibration = self._calibrator.calibration(count, X, simulated)
            learned, cavities = dict(calibration.learned), dict(calibration.cavities)
            off = _undescribed(learned, past(count))
        for name in self._task.gauged:
            if name not in learned or name in off:
                learned[name] = unaided(name)
                cavities.pop(name, None)
        beliefs = {name: each.model for name, each in learned.items() if each.model}
        outliers = sorted({row for each in learned.values() for row in each.outliers})
        return Gauges(past(count).task, beliefs, outliers, calibration, cavities, off)


def _undescribed(learned: dict[str, Learned], evidence: Evidence) -> list[str]:
    """Return the readings for which the simulator is set aside."""
    shares = {name: _unexplained(each, evidence.reading(name)) for name, each in learned.items()}
    if max(shares.values(), default=0) <= OFF:
        return []
    return [name for name, share in shares.items() if share > CLOSE]


def _sensors(instruments: list[Instrument]) -> Sensors:
    prices = {each.price for each in instruments}

    def noise_median(price: tuple[bool, float]) -> float:
        if len(prices) < 2:
            return NOISE_MEDIAN
        return NOISY if price == min(prices) else PRECISE

    return tuple(Sensor(each.biased, noise_median(each.price)) for each in instruments)


def _unexplained(learned: Learned, readings: Series) -> float:
    """Return the share of a reading's variation that is left to the residual."""
    if (belief := learned.model) is None or len(readings.y) < FEWEST or not readings.spread():
        return 0.0
    residual = float(belief.share(belief.fit.settings).std())
    noise_std = belief.fit.scale * belief.recent_noise_var**0.5
    return residual / readings.spread() if residual > BEYOND_NOISE * noise_std else 0.0
