"""Learns a simulator's parameters from all readings together, and what it gets wrong in each.

A reading is `simulator(x, scores) + residual(x) + drift + noise`. The simulator is linearized at
the most probable scores, which makes its derivatives the basis of a kernel. Each reading then has
a belief of its own, whose prior for the scores is what the *other* readings say: its cavity.

| Symbol | Shape | Meaning |
|---|---|---|
| `scores` | `p` | The parameters, scaled so that their prior is a standard normal |
| energy | | Minus twice their log posterior density |
| `system` | `rows x (p + 1)` | A change `u` of the scores has the energy `‖system @ (u, -1)‖²` |
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.beliefs.fit import Fit, Sensors
from kids_bo.models.data.condensing import condensed
from kids_bo.models.data.series import Series
from kids_bo.models.fitting.learner import (
    FITTED_ROWS,
    ROWS,
    Learned,
    Schedule,
    without_anomalies,
)
from kids_bo.models.fitting.newton import improved
from kids_bo.tuning.task.simulator import Simulation

# A descent takes at most so many Gauss-Newton steps, and tries these shares of each.
STEPS, SHARES = 6, (1, 0.5, 0.2, 0.05, 0.01)
# It ends when a step lowers the energy by less.
SETTLED = 0.1
# So many draws from the prior may lead out of a poor local optimum.
RESTARTS = 48
# No parameter is tried farther from its prior's mean, in standard deviations.
FARTHEST = 12.0
# The prior of a residual's size, as a share of the reading's: its median and its log's deviation.
MEDIAN_SIZE, SIZE_SPREAD = 0.03, 2.0
# The sizes that are weighed.
SIZES = 1e-3 * torch.logspace(0, 4, 61, dtype=torch.float64)

Named = dict[str, Series]


class Gaussian(NamedTuple):
    """A belief about a change of the scores: `shift + root @ z`, for a standard normal `z`."""

    shift: Tensor
    root: Tensor

    def prior(self, values: Tensor, slopes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the prior mean and the basis, from the simulator's values and derivatives."""
        return values + slopes @ self.shift, slopes @ self.root


class Calibration(NamedTuple):
    scores: Tensor
    stds: Tensor  # Of the scores.
    cavities: dict[str, Gaussian]
    learned: dict[str, Learned]  # Of each reading less its prior mean.


class _Fitted(NamedTuple):
    scores: Tensor
    fits: dict[str, Fit]


class Calibrator:
    """Keeps a calibration up to date as readings arrive."""

    def __init__(self, simulation: Simulation, sensors: Sensors) -> None:
        self._simulation, self._sensors = simulation, sensors
        self._schedule = Schedule(_Fitted(0 * simulation.means, {}))

    def calibration(self, count: int, X: Tensor, known: Callable[[int], Named]) -> Calibration:
        """Take the shots' points with their contexts, and the series as they were at any count."""

        def problem(before: _Fitted, count: int, rows: int) -> _Problem:
            named = {name: condensed(each, rows) for name, each in known(count).items()}
            return _Problem(self._simulation, X, named, before, self._sensors)

        def refit(before: _Fitted, due: int) -> _Fitted:
            return problem(before, due, FITTED_ROWS).refitted()

        return problem(self._schedule.at(count, refit), count, ROWS).calibration()


class _Problem:
    """The readings without their anomalies, and scores and fits that are being improved."""

    def __init__(
        self,
        simulation: Simulation,
        X: Tensor,
        named: Named,
        before: _Fitted,
        sensors: Sensors,
    ) -> None:
        self._simulation, self._fits = simulation, dict(before.fits)
        self._named = {name: series for name, series in named.items() if len(series.y)}
        self._sources = torch.cat([series.source for series in named.values()]).unique()
        self._X = X[self._sources]
        self._outliers: dict[str, list[int]] = {}
        self._move_to(before.scores)
        for name, series in self._named.items():
            if name not in self._fits:
                scale = MEDIAN_SIZE * self._size(name)
                d, p = series.X.shape[-1], len(before.scores)
                self._fits[name] = Fit.initial(d, scale, sensors, p)
            self._screen(name)
        self._weigh()

    def refitted(self) -> _Fitted:
        self._descend(RESTARTS)
        for name, cavity in self._cavities().items():
            self._fits[name] = self._fits[name].scaled(self._likeliest_scale(name, cavity))
        self._weigh()
        for name, cavity in self._cavities().items():
            self._fits[name] = improved(self._belief(name, cavity), steps=1).fit
        return _Fitted(self._scores, self._fits)

    def calibration(self) -> Calibration:
        self._descend(restarts=0)
        whole, cavities = self._posterior(self._systems().values()), self._cavities()
        learned = {
            name: Learned(self._belief(name, cavity), self._outliers[name])
            for name, cavity in cavities.items()
        }
        return Calibration(self._scores, whole.root.norm(dim=-1), cavities, learned)

    def _move_to(self, scores: Tensor) -> None:
        self._scores, self._linear = scores, self._simulation.linearized(self._X, scores)

    def _rows(self, name: str) -> Tensor:
        return torch.searchsorted(self._sources, self._named[name].source)

    def _linearized(self, name: str) -> tuple[Tensor, Tensor]:
        (values, slopes), rows = self._linear[name], self._rows(name)
        return values[rows], slopes[rows]

    def _belief(self, name: str, about_scores: Gaussian) -> DriftBelief:
        series, (mean, basis) = self._named[name], about_scores.prior(*self._linearized(name))
        return DriftBelief(series._replace(y=series.y - mean, basis=basis), self._fits[name])

    def _around(self, std: float) -> Gaussian:
        """Return the belief that each score is where it is, give or take so much."""
        return Gaussian(0 * self._scores, (0 * self._scores + std).diag())

    def _screen(self, name: str) -> None:
        belief, least = self._belief(name, self._around(1)), MEDIAN_SIZE * self._size(name)
        model, self._outliers[name] = without_anomalies(belief, least)
        assert model is not None
        series = self._named[name]
        series = series.select(torch.isin(series.source, model.series.source))
        self._named[name] = series._replace(stretch=model.series.stretch)

    def _size(self, name: str) -> float:
        """Return by how much a reading varies, with the settings or with the parameters."""
        series, (_, slopes) = self._named[name], self._linearized(name)
        size = max(series.spread(), float(slopes.norm(dim=-1).mean()))
        return size or float(series.y.abs().max()) or 1.0

    def _weigh(self) -> None:
        """Renew the beliefs about the residuals alone, which weigh each reading's misses."""
        self._residuals = {name: self._belief(name, self._around(0)) for name in self._named}

    def _systems(self) -> dict[str, Tensor]:
        systems = {}
        for name, belief in self._residuals.items():
            values, slopes = self._linearized(name)
            misses = self._named[name].y - values - belief.levels
            systems[name] = _whitened(belief, torch.column_stack([slopes, misses]).T).T
        return systems

    def _posterior(self, systems: Iterable[Tensor]) -> Gaussian:
        """Solve by QR, since exact readings would square a condition number that is large."""
        identity = self._around(1).root
        system = torch.cat([torch.column_stack([identity, -self._scores]), *systems])
        triangle = torch.linalg.qr(system, mode="r").R[: len(identity)]
        root = torch.linalg.solve_triangular(triangle[:, :-1], identity, upper=True)
        return Gaussian(root @ triangle[:, -1], root)

    def _cavities(self) -> dict[str, Gaussian]:
        systems = self._systems()
        return {
            name: self._posterior(system for other, system in systems.items() if other != name)
            for name in systems
        }

    def _descend(self, restarts: int) -> None:
        generator = torch.Generator().manual_seed(len(self._X))
        draws = torch.randn(restarts, len(self._scores), generator=generator, dtype=torch.float64)
        for _ in range(STEPS):
            step = self._posterior(self._systems().values()).shift
            trials = self._scores + step.new_tensor([0, *SHARES])[:, None] * step
            trials = torch.cat([trials, draws]).clamp(-FARTHEST, FARTHEST)
            draws = draws[:0]  # They compete in the first step alone.
            energies = self._energies(trials)
            if energies[0] - energies.min() < SETTLED:
                return
            self._move_to(trials[energies.argmin()])

    def _energies(self, trials: Tensor) -> Tensor:
        """Parameters for which the simulator gives no number are ruled out."""
        predicted = self._simulation.predict(self._X, trials, finite=False)
        result = trials.square().sum(dim=-1)
        for name, belief in self._residuals.items():
            misses = self._named[name].y - belief.levels - predicted[name][:, self._rows(name)]
            result += _whitened(belief, misses).square().sum(dim=-1)
        return result.nan_to_num(torch.inf)

    def _likeliest_scale(self, name: str, cavity: Gaussian) -> float:
        """Weigh many sizes of the residual at once, in the axes that make the basis diagonal."""
        residual, series = self._residuals[name], self._named[name]
        mean, basis = cavity.prior(*self._linearized(name))
        axes, spans, _ = torch.linalg.svd(_whitened(residual, basis.T).T, full_matrices=False)
        misses = _whitened(residual, series.y - mean - residual.levels)
        along = misses @ axes
        across = (misses - axes @ along).square().sum()

        # The misses have the variance `factor + span²` along each axis, and `factor` across them.
        scales = (SIZES * self._size(name)).clamp_min(series.noise_std())
        factors = (scales / residual.fit.scale).square()
        variances = factors[:, None] + spans.square()
        of_along = (along.square() / variances + variances.log()).sum(dim=-1)
        of_across = across / factors + (len(misses) - len(spans)) * factors.log()
        of_the_prior = ((SIZES / MEDIAN_SIZE).log() / SIZE_SPREAD).square()
        return float(scales[(of_along + of_across + of_the_prior).argmin()])


def _whitened(belief: DriftBelief, misses: Tensor) -> Tensor:
    """Make `... x n` physical misses standard normal, if the residual explains them."""
    return belief.update.whiten(misses / belief.fit.scale)
