"""Newton's method for the hyperparameters, with the average information as their curvature.

That matrix (Gilmour, Thompson and Cullis 1995) needs only the products of the kernel's derivatives
with one vector, so a step costs about as much as a gradient.
"""

import torch
from torch import Generator, Tensor

from kids_bo.models.beliefs.drift import DriftGP
from kids_bo.models.kernels import prior

# In the prior's standard deviations.
LONGEST_STEP, FARTHEST = 1.0, 6.0


def improved(model: DriftGP, steps: int) -> DriftGP:
    """Return the model after a few steps toward the most probable hyperparameters."""
    for _ in range(steps):
        gradient, root = slope_and_curvature(model)
        step = -_solve(root, gradient)
        step = step * (LONGEST_STEP / step.abs().max().clamp_min(LONGEST_STEP))
        for share in 1, 0.4, 0.15, 0.04:
            trial = _moved(model, share * step)
            if trial.energy() < model.energy():
                model = trial
                break
        else:
            break
    return model


def plausible_steps(model: DriftGP, count: int, generator: Generator) -> Tensor:
    """Draw `count` offsets of the scores from Laplace's approximation to their posterior."""
    _, root = slope_and_curvature(model)
    draws = torch.randn(sum(root.shape), count, generator=generator, dtype=torch.float64)
    return _solve(root, root.T @ draws[: len(root)] + draws[len(root) :]).T


def chance_of_no_effect(model: DriftGP) -> float:
    """Return the posterior probability, from even odds, that the settings do not matter at all."""
    flat = improved(DriftGP(model.series._replace(X=0 * model.series.X), model.fit), 15)
    return float(torch.sigmoid(log_evidence(flat) - log_evidence(model)))


def log_evidence(model: DriftGP) -> Tensor:
    """Integrate over the hyperparameters by Laplace's approximation."""
    curvatures = torch.linalg.svdvals(slope_and_curvature(model)[1]).square()
    return -model.energy() - curvatures.log1p().sum() / 2


def slope_and_curvature(model: DriftGP) -> tuple[Tensor, Tensor]:
    """Return the `p` derivatives of the energy by the scores, and an `n x p` matrix `V`.

    The curvature is about `I + Vᵀ V`.
    """
    alpha, values, t = model.coefficients, model.values, model.series.t
    # The energy changes by half the sum of these weights times the change in the Gram matrix.
    weights = model.precision - alpha[:, None] * alpha
    slope = values.amplitude * prior.profile_slope(model.squares)
    noise = (values.noise_var * model.series.noise_var.isnan().double()).diag()
    changes = [model.signal, values.core * slope, noise, *model.parts]
    if t is not None:
        changes.append(model.parts[-1] * ((t[:, None] - t) / values.period).square())
    scalars = torch.stack(changes)
    unused = (0, len(prior.SCALARS) - len(scalars))
    gradient = torch.nn.functional.pad(scalars.flatten(1) @ weights.flatten(), unused)
    products = torch.nn.functional.pad((scalars @ alpha).T, unused)
    by_metric = _by_metric(model, slope * weights).sum(dim=0), _by_metric(model, slope * alpha)
    spreads = prior.prior(len(values.lengths))[1]
    gradient = spreads * torch.cat([gradient, by_metric[0]])
    products = spreads * torch.cat([products, by_metric[1]], dim=-1)
    return gradient / 2 + model.fit.scores, model.whiten(products.T).T / 2**0.5


def _by_metric(model: DriftGP, weights: Tensor) -> Tensor:
    """Return `n x d²` sums over `j` of `weights[i, j]` times the derivatives of `squares[i, j]`."""
    x, z, values = model.centred[:, :, None], model.warped[:, None, :], model.values
    outer = x * z
    by_entry = 2 * (
        weights.sum(dim=-1)[:, None, None] * outer
        - x * (weights @ model.warped)[:, None, :]
        - (weights @ model.centred)[:, :, None] * z
        + (weights @ outer.flatten(1)).view_as(outer)
    )
    result = by_entry / values.lengths[:, None]
    result.diagonal(dim1=1, dim2=2).copy_(-(by_entry * values.metric).sum(dim=-1))
    return result.flatten(1)


def _solve(root: Tensor, right: Tensor) -> Tensor:
    """Solve `(I + rootᵀ root) x = right` through the smaller of the two Gram matrices."""
    identity = torch.eye(min(root.shape), dtype=torch.float64)
    if len(root) >= root.shape[1]:
        return torch.linalg.solve(identity + root.T @ root, right)
    return right - root.T @ torch.linalg.solve(identity + root @ root.T, root @ right)


def _moved(model: DriftGP, step: Tensor) -> DriftGP:
    scores = (model.fit.scores + step).clamp(-FARTHEST, FARTHEST)
    return DriftGP(model.series, model.fit._replace(scores=scores))
