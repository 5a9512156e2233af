"""The fitted peak, against autograd and dense algebra, and on readings whose truth is known."""

import math

import pytest
import torch
from torch.distributions import MultivariateNormal
from torch.testing import assert_close

from kids_bo.models.data.series import Series
from kids_bo.models.fitting.learner import Learner
from kids_bo.models.peak.laplace import PeakBelief, Terrain
from kids_bo.models.peak.learner import PeakLearner
from kids_bo.models.peak.shape import Peak

TOP = torch.tensor([0.3, 0.6, 0.5], dtype=torch.float64)
ROOT = torch.tensor([[30.0, 1, 0], [-20, 2, 0], [10, 0, 1]], dtype=torch.float64)


def slow_values(parameters, X):
    offsets, root = X - parameters[2:5], parameters[5:].view(3, 3)
    squares = torch.stack([offset @ root @ root.T @ offset for offset in offsets])
    return -parameters[0].exp() * (parameters[1].exp() + squares).log()


def valley(X):
    return -(0.05 + ((X - TOP) @ ROOT).square().sum(dim=-1)).log()


def models_of(function, n=45):
    """Return the kernel's belief as a function of the count of readings."""
    X, rows, learner = torch.rand(n, 3), torch.arange(n), Learner()
    series = Series(
        X, function(X) + 0.02 * torch.randn(n), math.nan * X[:, 0], 0 * rows, rows, None
    )
    return lambda count: learner.learn(count, lambda due: series.select(rows[:due])).model


def test_values_and_derivatives():
    parameters, X = torch.randn(14), torch.rand(5, 3)
    peak = Peak.of(parameters, 3)
    assert_close(peak.values(X), slow_values(parameters, X))
    assert_close(peak.jacobian(X), torch.func.jacrev(slow_values)(parameters, X))


def test_the_odds_and_the_draws_are_those_of_the_linearized_model():
    model = models_of(valley)(45)
    terrain = Terrain(model)
    fit = PeakBelief(terrain, terrain.first_fit()).reweighted()
    belief = PeakBelief(terrain, fit)
    parameters, X, y = belief.reweighted().parameters, terrain.X, model.targets
    J, prior = torch.func.jacrev(slow_values)(parameters, X), terrain.spreads.square().diag()
    rest = terrain.levels + sum(w * K for w, K in zip(fit.weights, terrain.components, strict=True))
    covariance = J @ prior @ J.T + rest + 1e-6 * torch.eye(45)
    mean = slow_values(parameters, X) + J @ (terrain.means - parameters)
    alone = terrain.levels + terrain.components[:3].sum(dim=0)
    odds = MultivariateNormal(mean, covariance).log_prob(y)
    odds -= MultivariateNormal(0 * y, alone).log_prob(y)
    assert belief.log_odds() == pytest.approx(odds.item(), abs=0.3)

    posterior = prior - prior @ J.T @ covariance.inverse() @ J @ prior
    generator = torch.Generator().manual_seed(0)
    tops = torch.stack([belief.plausible_top(generator) for _ in range(3000)])
    assert_close(tops.T.cov(), posterior[2:5, 2:5], rtol=0.1, atol=posterior[2:5, 2:5].max() / 20)


def test_a_valley_gives_away_a_top_that_no_reading_is_near():
    peak = PeakLearner().peak(45, models := models_of(valley))
    assert valley(peak.peak.top) > valley(TOP) - 0.5 > models(45).series.y.max() + 0.5
    X = torch.rand(20, 3)
    assert (models(45).fit.scale * peak.means(X) - valley(X)).std() < 0.1


@pytest.mark.parametrize(
    "function", [lambda X: 0 * X[:, 0], lambda X: (7 * X[:, 0]).sin() * (6 * X[:, 1]).cos()]
)
def test_noise_and_waves_are_no_peak(function):
    assert PeakLearner().peak(45, models_of(function)) is None


def test_it_does_not_matter_when_the_peak_was_asked_for():
    models, often = models_of(valley), PeakLearner()
    for count in 12, 13, 40, 20:
        often.peak(count, models)
    assert often.peak(45, models).peak.top.equal(PeakLearner().peak(45, models).peak.top)
