"""Slow and plain references, and small models, for several test files."""

import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.transforms import Normalize
from gpytorch.mlls import ExactMarginalLogLikelihood


def unit_box(d):
    return torch.tensor([[0.0] * d, [1.0] * d])


def grid(n, d):
    return torch.cartesian_prod(*[torch.linspace(0, 1, n)] * d).reshape(-1, d)


def hill(X):
    """Has one peak, of height 1, at 0.3 in every column."""
    return (-6 * (X - 0.3).square().sum(dim=-1, keepdim=True)).exp()


def hill_slope(X):
    return -12 * (X - 0.3) * hill(X)


def hill_data(n=20, d=2, noise=0.05):
    X = torch.rand(n, d)
    return X, hill(X) + noise * torch.randn(n, 1)


def fit(model):
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def stock_gp(X, Y, Yvar=None, bounds=None, **options):
    """An unfitted `SingleTaskGP` with sensible hyperparameters."""
    transform = None if bounds is None else Normalize(X.shape[-1], bounds=bounds)
    model = SingleTaskGP(X, Y, Yvar, input_transform=transform, **options)
    if Yvar is None:
        model.likelihood.noise = 0.05
    return model.eval()


def conditioned(mean, covariance, maps, noise_var, observations):
    """The textbook posterior of a Gaussian vector, given noisy values of `maps @ vector`."""
    kalman = covariance @ maps.T @ (maps @ covariance @ maps.T + noise_var.diag()).inverse()
    return mean + kalman @ (observations - maps @ mean), covariance - kalman @ maps @ covariance


def entropy_drop(covariance, maps, noise_var, target=None):
    """The information in those values about the whole vector, or about `target @ vector`."""
    if target is None:
        readings = maps @ covariance @ maps.T + noise_var.diag()
        return (readings.logdet() - noise_var.log().sum()) / 2
    after = conditioned(0 * target, covariance, maps, noise_var, 0 * noise_var)[1]
    return ((target @ covariance @ target) / (target @ after @ target)).log() / 2


def slow_gaps(mean, covariance, beta):
    """Eq. 6.11, one action at a time."""
    g = int(mean.argmax())
    upper = max(
        mean[b] + (beta * (covariance[b, b] + covariance[g, g] - 2 * covariance[b, g])).abs().sqrt()
        for b in range(len(mean))
    )
    return upper - mean


def least_ratio(gaps, gains, exponent=2.0, first=None):
    """Try every pair of actions, or those with `first`, on a fine grid of mixtures."""
    share = torch.cat([torch.linspace(0, 1, 2001), torch.logspace(-7, -1, 2001)])[:, None]
    return min(
        ((gaps[a] + share * (gaps - gaps[a])) ** exponent / (gains[a] + share * (gains - gains[a])))
        .nan_to_num(nan=0, posinf=torch.inf)
        .min()
        .item()
        for a in (range(len(gaps)) if first is None else [first])
    )


def joint(model, X, **options):
    posterior = model.posterior(X, **options)
    return posterior.mean.detach().squeeze(-1), posterior.distribution.covariance_matrix.detach()


def slow_rivals(mean, covariance, beta, shares=(1, 0.3, 0.1), count=8):
    """The most optimistic actions but the greedy one, under each of several radii."""
    g = int(mean.argmax())
    others = [b for b in range(len(mean)) if b != g]
    psi = (covariance.diag() + covariance[g, g] - 2 * covariance[g]).abs()
    return [
        rival
        for share in shares
        for rival in sorted(others, key=lambda b: -mean[b] - (share * beta * psi[b]).sqrt())[:count]
    ]
