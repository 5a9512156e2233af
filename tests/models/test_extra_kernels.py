"""A belief with a bias, a basis and a trend, against dense algebra and autograd."""

import math

import torch
from slow_drift import SlowDrift
from torch.testing import assert_close

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.beliefs.fit import TRUTH, Fit, Sensor
from kids_bo.models.data.series import Series
from kids_bo.models.fitting.newton import slope_and_curvature

N, SCALE, ORIGIN = 14, 0.7, (0.2, 0.6)


def dense(series, scores):
    """Return the Gram matrix, the targets, and the covariance of true values with the rows."""
    shared, bias, slopes, noise = scores.split([10, 3, 2, 2])
    slow, X = SlowDrift(series, SCALE, torch.cat([shared, noise[:1]])), series.X
    medians = torch.tensor([1e4, 16, 0.15 * math.sqrt(2)])
    offset, amplitude, length = medians * (torch.tensor([3, 1, 0.6]) * bias).exp()
    smooth = (-(X[:, None] - X).square().sum(-1) / length**2 / 2).exp()
    is_biased = (series.instrument == 0).double()
    moved = X - torch.tensor(ORIGIN)
    truth = slow.settings(X, X) + moved * 30 * (2.5 * slopes).exp() @ moved.T
    truth = truth + series.basis @ series.basis.T / SCALE**2
    noise_var = (torch.tensor([0.2, 0.01]) * (2 * noise).exp())[series.instrument] + 1e-6
    # The level of what a simulator leaves is not free.
    drift, drift_now = (slow.bias(t, slow.clocks) - 100 for t in (slow.clocks, slow.next_clock))
    gram = truth + drift + is_biased.outer(is_biased) * (offset + amplitude * smooth)
    return gram + noise_var.diag(), series.y / SCALE, truth + drift_now


def test_means_and_the_gradient_match_the_dense_model():
    rows, unknown = torch.arange(N), torch.full((N,), torch.nan)
    series = Series(torch.rand(N, 2), torch.randn(N), unknown, 0 * rows, rows, rows.double())
    series = series._replace(instrument=rows % 2, basis=torch.randn(N, 3))
    fit = Fit.initial(2, SCALE, (Sensor(True, 0.2), Sensor(False, 0.01)), basis=3)
    scores = (torch.randn(17) / 2).requires_grad_()
    belief = DriftBelief(series, fit.with_trend(torch.tensor(ORIGIN)).at(scores.detach()))

    gram, targets, cross = dense(series, scores)
    weights = torch.linalg.solve(gram, targets)
    energy = (targets @ weights + gram.logdet() + scores @ scores) / 2
    assert_close(belief.means(series.inputs(TRUTH)), cross @ weights, rtol=1e-5, atol=1e-6)
    gradient = torch.autograd.grad(energy, scores)[0]
    assert_close(slope_and_curvature(belief)[0], gradient, rtol=1e-5, atol=1e-6)
