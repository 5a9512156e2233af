"""A belief whose function slides with its contexts, against dense algebra and autograd."""

import math

import torch
from slow_drift import SlowDrift
from torch.testing import assert_close

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.beliefs.fit import Fit
from kids_bo.models.data.series import Series
from kids_bo.models.fitting.newton import slope_and_curvature
from kids_bo.tuning.model.limits import ManyLimits

N, SCALE = 14, 0.7


def example():
    rows, unknown = torch.arange(N), torch.full((N,), torch.nan)
    series = Series(torch.rand(N, 2), torch.randn(N), unknown, 0 * rows, rows, rows.double())
    series = series._replace(context=torch.rand(N, 2), present=torch.rand(2).expand(N, 2))
    scores = torch.randn(17) / 2
    return DriftBelief(series, Fit.initial(2, SCALE).with_contexts(2).at(scores)), scores


def dense(series, scores, X):
    """Return the rows' Gram matrix, and of settings now, their covariance with rows and own."""
    amplitude, core, matrix, own, drift, noise = scores.split([1, 1, 4, 6, 4, 1])
    slow = SlowDrift(series, SCALE, torch.cat([scores[:6], drift, noise]))
    lengths = 0.2 * math.sqrt(2) * (0.6 * matrix[[0, 3]]).exp()
    metric = (torch.eye(2) + 0.5 * matrix.view(2, 2) * (1 - torch.eye(2))) / lengths[:, None]
    lives, slides = 2 * own.view(2, 3)[:, 0].exp(), 0.3 * own.view(2, 3)[:, 1:]

    def kernel(X, U, Y, V):
        moves, changes = X[:, None] - Y, U[:, None] - V
        squares = ((moves - changes @ slides) @ metric).square().sum(-1)
        squares = squares + (changes / lives).square().sum(-1) + 0.05 * (1.5 * core).exp()
        return (1.5 * amplitude).exp() / 4 * (1 + 16 / squares).log()

    rows, now = (series.X, series.context), (X, series.present[: len(X)])
    gram = slow.gram - slow.settings(series.X, series.X) + kernel(*rows, *rows)
    cross = kernel(*now, *rows) + slow.bias(slow.next_clock, slow.clocks)
    return gram, cross, kernel(*now, *now) + slow.bias(slow.next_clock, slow.next_clock)


def test_means_now_and_the_gradient_match_the_dense_model():
    (belief, scores), X = example(), torch.rand(5, 2)
    gram, cross, _ = dense(belief.series, scores.requires_grad_(), X)
    weights = torch.linalg.solve(gram, belief.targets)
    energy = (belief.targets @ weights + gram.logdet() + scores @ scores) / 2
    assert_close(belief.means(X), cross @ weights, rtol=1e-5, atol=1e-6)
    assert_close(belief.sketch(X), belief.physical(cross @ weights), rtol=1e-5, atol=1e-6)
    gradient = torch.autograd.grad(energy, scores)[0]
    assert_close(slope_and_curvature(belief)[0], gradient, rtol=1e-5, atol=1e-6)


def test_awaited_readings_leave_the_means_and_lower_the_variances():
    (belief, scores), X = example(), torch.rand(5, 2)
    gram, cross, own = dense(belief.series, scores, X)
    prior = own - cross @ gram.inverse() @ cross.T
    noisy = prior[:2, :2] + belief.recent_noise_var * torch.eye(2)
    expected = prior - prior[:, :2] @ noisy.inverse() @ prior[:2]
    awaiting = belief.awaiting(X[:2])
    differences = expected.diagonal() + expected[0, 0] - 2 * expected[0]
    assert_close(awaiting.compare(X, X[:1]).variance, differences, rtol=1e-4, atol=1e-6)
    before, after = (each.physical(each.means(X)) for each in (belief, awaiting))
    assert_close(after, before, rtol=0, atol=0.01)


def test_many_limits_match_a_model_for_each():
    (belief, scores), X, losses = example(), torch.rand(5, 2), torch.rand(N, 3)
    gram, cross, own = dense(belief.series, scores, X)
    variance, slacks = (own - cross @ gram.inverse() @ cross.T).diagonal(), []
    for loss in losses.T:
        weights = gram.inverse() @ (loss - loss.median())
        size = (loss - loss.median()) @ weights / N
        slacks.append((1 - loss.median() - cross @ weights) / (size * variance).sqrt())
    expected = torch.stack(slacks).amin(dim=0)
    assert_close(ManyLimits(belief, losses).slack(X), expected, rtol=1e-4, atol=1e-6)
