"""Newton's method for the hyperparameters, with the average information as their curvature.

That matrix (Gilmour, Thompson and Cullis 1995) needs only the products of the kernel's derivatives
with one vector, so a step costs about as much as a gradient.

| Symbol | Shape | Meaning |
|---|---|---|
| `scores` | `p` | The hyperparameters, scaled so that their prior is a standard normal |
| energy | | Minus their log posterior density |
| `root` | `n x p` | The curvature of the energy is about `I + rootᵀ root` |
"""

import torch
from torch import Generator, Tensor

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.beliefs.fit import NOISE_SPREAD
from kids_bo.models.kernels.scored import FARTHEST, Derivatives

# In the prior's standard deviations.
LONGEST_STEP = 1.0
# The shares of Newton's step that are tried in turn.
SHARES = (1, 0.4, 0.15, 0.04)
# Enough to converge from a fit to other data.
FULL_FIT = 15
# In logs of the odds, a lead that leaves no doubt.
DECISIVE = 5.0


def improved(model: DriftBelief, steps: int) -> DriftBelief:
    """Return the model after a few steps toward the most probable hyperparameters."""
    for _ in range(steps):
        better = _downhill(model, _newton_step(model))
        if better is None:
            break
        model = better
    return model


def _newton_step(model: DriftBelief) -> Tensor:
    gradient, root = slope_and_curvature(model)
    step = -_solve(root, gradient)
    return step * (LONGEST_STEP / step.abs().max().clamp_min(LONGEST_STEP))


def _downhill(model: DriftBelief, step: Tensor) -> DriftBelief | None:
    """Return the model after the first share of a step that lowers the energy, if any does."""
    energy = model.energy()
    trials = (moved(model, share * step) for share in SHARES)
    return next((trial for trial in trials if trial.energy() < energy), None)


def moved(model: DriftBelief, step: Tensor) -> DriftBelief:
    scores = (model.fit.scores + step).clamp(-FARTHEST, FARTHEST)
    return DriftBelief(model.series, model.fit.at(scores))


def plausible_steps(model: DriftBelief, count: int, generator: Generator) -> Tensor:
    """Draw `count` offsets of the scores from Laplace's approximation to their posterior."""
    _, root = slope_and_curvature(model)
    draws = torch.randn(sum(root.shape), count, generator=generator, dtype=torch.float64)
    return _solve(root, root.T @ draws[: len(root)] + draws[len(root) :]).T


def chance_of_no_effect(model: DriftBelief) -> float:
    """Return the posterior probability, from even odds, that the settings do not matter at all."""
    flat = improved(DriftBelief(model.series._replace(X=0 * model.series.X), model.fit), FULL_FIT)
    evidence = log_evidence(flat)
    # The model's own fit may lag behind the readings, and must not lose for that.
    if evidence - log_evidence(model) > -DECISIVE:
        model = improved(model, FULL_FIT)
    return float(torch.sigmoid(evidence - log_evidence(model)))


def log_evidence(model: DriftBelief) -> Tensor:
    """Integrate over the hyperparameters by Laplace's approximation."""
    curvatures = torch.linalg.svdvals(slope_and_curvature(model)[1]).square()
    return -model.energy() - curvatures.log1p().sum() / 2


def slope_and_curvature(model: DriftBelief) -> tuple[Tensor, Tensor]:
    """Return the `p` derivatives of the energy by the scores, and `root`."""
    fit, coefficients = model.fit, model.coefficients
    # The energy changes by half the sum of these weights times the change in the Gram matrix.
    weights = model.update.precision - coefficients.outer(coefficients)
    by_noise = NOISE_SPREAD * fit.noise_vars * model.learned
    traces, products = Derivatives.joined(
        *(kernel.derivatives(model.points, weights, coefficients) for kernel in fit.kernels),
        Derivatives(weights.diagonal() @ by_noise, coefficients.unsqueeze(-1) * by_noise),
    )
    return traces / 2 + fit.scores, model.update.whiten(products.T).T / 2**0.5


def _solve(root: Tensor, right: Tensor) -> Tensor:
    """Solve `(I + rootᵀ root) x = right` through the smaller of the two Gram matrices."""
    identity = torch.eye(min(root.shape), dtype=torch.float64)
    if len(root) >= root.shape[1]:
        return torch.linalg.solve(identity + root.T @ root, right)
    return right - root.T @ torch.linalg.solve(identity + root @ root.T, root @ right)
