"""Fits a peak to the `n` readings of a `DriftBelief`, in its standard units.

What the peak leaves is Gaussian. Its covariance is a weighted sum of four components: that belief's
kernel over the settings, its drift, its noise, and a scatter that grows down the flanks. So the
kernel need only explain what the peak cannot, and poor readings hardly bend the top.

| Symbol | Shape | Meaning |
|---|---|---|
| `scores` | `p` | The peak's parameters, scaled so that their prior is a standard normal |
| energy | | Minus their log posterior density |
| `misfit` | `n` | What the peak leaves, whitened |
| `slopes` | `n x p` | The derivatives of the peak by the scores, whitened |
"""

import math
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.beliefs.update import Update
from kids_bo.models.kernels.drift import LEVEL_VAR
from kids_bo.models.peak.shape import Peak, prior

FIRST_WEIGHTS, WEIGHT_LIMITS = (0.1, 0.5, 0.5, 1.0), (1e-4, 30.0)
# At a weight of 1, the scatter is this share of a reading's depth below the best.
FLANK_SCATTER = 0.1
# The weights change as if each had already explained so many readings. That steadies them.
INERTIA = 0.3
# Levenberg and Marquardt's damping: at first, and its factors after a failure and a success.
DAMPING, AFTER_FAILURE, AFTER_SUCCESS = 0.1, 8.0, 0.2
# The most trials in a climb from an earlier fit, and in one from the prior.
WARM_TRIALS, COLD_TRIALS = 25, 50
# A climb ends when a step lowers the energy by less.
SETTLED = 0.025
# Every reading has this much noise, and this share of its variance more, to cover the rounding.
LEAST_NOISE, JITTER = 1e-6, 1e-10


class PeakFit(NamedTuple):
    parameters: Tensor  # p
    weights: Tensor  # Of the four components.
    scale: float  # The standard unit that they are in.


class Terrain:
    """What a peak is fitted to.

    Attributes:
        means, spreads: Of the prior of the `p` parameters.
        levels: The `n x n` covariance of the readings' unknown zero, which has no weight.
        components: `4 x n x n`.
    """

    def __init__(self, model: DriftBelief) -> None:
        self.model, self.X = model, model.series.X
        points, stretch, fitted = model.points, model.series.stretch, model.fitted
        self.means, self.spreads = prior(self.X[fitted.argmax()])
        self.levels = LEVEL_VAR * (stretch[:, None] == stretch).to(points)
        self.components = torch.stack(
            [
                model.fit.settings.forward(points, points),
                model.fit.drift.forward(points, points) - self.levels,
                model.rows.noise_var.diag(),
                (FLANK_SCATTER * (fitted.max() - fitted)).square().diag(),
            ]
        )

    def first_fit(self) -> PeakFit:
        return PeakFit(self.means, self.X.new_tensor(FIRST_WEIGHTS), self.model.fit.scale)

    def parameters(self, scores: Tensor) -> Tensor:
        return self.means.addcmul(self.spreads, scores)

    def scores(self, fit: PeakFit) -> Tensor:
        """Return those of an earlier fit, whose height may be in other units."""
        offsets = fit.parameters - self.means
        offsets[0] += math.log(fit.scale) - math.log(self.model.fit.scale)
        return offsets / self.spreads

    def peak(self, scores: Tensor) -> Peak:
        return Peak.of(self.parameters(scores), self.X.shape[-1])

    def residuals(self, scores: Tensor) -> Tensor:
        return self.model.targets - self.peak(scores).values(self.X)


class PeakBelief:
    """The posterior of a peak by Laplace's approximation, after a climb from an earlier fit.

    Args:
        restarts: Whether to climb from the prior too, and to keep the better end.
    """

    def __init__(self, terrain: Terrain, fit: PeakFit, restarts: bool = False) -> None:
        self._terrain, self._weights = terrain, fit.weights
        covariance = terrain.levels + torch.tensordot(fit.weights, terrain.components, dims=1)
        self._update = Update(covariance, LEAST_NOISE + JITTER * covariance.diagonal())
        climbs = [self._climbed(terrain.scores(fit), WARM_TRIALS)]
        if restarts:
            climbs.append(self._climbed(torch.zeros_like(terrain.means), COLD_TRIALS))
        self._energy, self._scores = min(climbs, key=lambda climb: climb[0])
        self.peak = terrain.peak(self._scores)

    def log_odds(self) -> float:
        """Return by how much the readings favour the peak over the kernel alone.

        Only the peak pays for its parameters. The kernel counts at its best, so it keeps a tie.
        """
        factors = self._update.factor, self._curvature
        volume = sum(float(each.diagonal().log().sum()) for each in factors)
        model = self._terrain.model
        of_the_kernel = float(model.fit.scores.square().sum()) / 2 - model.energy()
        return -self._energy - volume - of_the_kernel

    def scatter(self) -> float:
        """Return the share of the readings' spread that is put down to scatter on the flanks."""
        part = self._weights[-1] * self._terrain.components[-1] @ self._coefficients
        return float(part.std() / self._terrain.model.targets.std())

    def plausible_top(self, generator: Generator) -> Tensor:
        """Draw a `(d,)` place at which the top may lie."""
        normal = torch.randn(1, len(self._scores), generator=generator, dtype=torch.float64)
        move = torch.linalg.solve_triangular(self._curvature, normal, upper=False, left=False)
        return self._terrain.peak(self._scores + move[0]).top

    def means(self, X: Tensor) -> Tensor:
        """Return what `k x d` settings earn, up to one constant."""
        model = self._terrain.model
        rest = model.fit.settings.forward(X, model.points) @ self._coefficients
        return self.peak.values(X) + self._weights[0] * rest

    def reweighted(self) -> PeakFit:
        """Scale each weight by what it explains, over what it should (MacKay's fixed point)."""
        terrain, weights = self._terrain, self._weights
        precision = self._update.precision
        pulls = precision @ (self.peak.jacobian(terrain.X) * terrain.spreads)
        # What the peak's parameters can follow is no evidence about the rest.
        precision = precision - pulls @ torch.cholesky_solve(pulls.T, self._curvature)
        explained = weights * (terrain.components @ self._coefficients @ self._coefficients)
        expected = weights * (terrain.components.flatten(1) @ precision.flatten())
        weights = weights * (explained.relu() + INERTIA) / (expected.relu() + INERTIA)
        parameters = terrain.parameters(self._scores)
        return PeakFit(parameters, weights.clamp(*WEIGHT_LIMITS), terrain.model.fit.scale)

    @cached_property
    def _coefficients(self) -> Tensor:
        return self._update.coefficients(self._terrain.residuals(self._scores))

    @cached_property
    def _curvature(self) -> Tensor:
        """The lower Cholesky factor of `I + slopesᵀ slopes`, which may be too steep to form."""
        slopes = self._slopes(self._scores)
        upper = torch.linalg.qr(torch.cat([slopes, _identity(slopes)]), mode="r").R
        return upper.T * upper.diagonal().sign()

    def _climbed(self, scores: Tensor, trials: int) -> tuple[float, Tensor]:
        """Return the energy and the scores after some trials of Levenberg and Marquardt."""
        energy, misfit = self._judged(scores)
        damping, has_moved = DAMPING, True
        for _ in range(trials):
            if has_moved:
                slopes = self._slopes(scores)
                gram, pull = slopes.T @ slopes, misfit @ slopes - scores
            step = torch.linalg.solve_ex(gram + (1 + damping) * _identity(slopes), pull).result
            trial_energy, trial_misfit = self._judged(scores + step)
            fall = energy - trial_energy
            if has_moved := fall > 0:
                scores, energy, misfit = scores + step, trial_energy, trial_misfit
            if 0 <= fall < SETTLED:
                break
            damping *= AFTER_SUCCESS if has_moved else AFTER_FAILURE
        return energy, scores

    def _judged(self, scores: Tensor) -> tuple[float, Tensor]:
        """Return the energy and the misfit."""
        misfit = self._update.whiten(self._terrain.residuals(scores))
        return float(misfit @ misfit + scores @ scores) / 2, misfit

    def _slopes(self, scores: Tensor) -> Tensor:
        jacobian = self._terrain.peak(scores).jacobian(self._terrain.X)
        return self._update.whiten(jacobian.T).T * self._terrain.spreads


def _identity(slopes: Tensor) -> Tensor:
    return torch.eye(slopes.shape[-1], dtype=slopes.dtype)
