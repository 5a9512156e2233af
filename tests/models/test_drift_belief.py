import math

import pytest
import torch
from scipy.integrate import quad
from slow_drift import SlowDrift
from torch.testing import assert_close

from kids_bo.models import Value
from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.beliefs.fit import Fit
from kids_bo.models.data.condensing import condensed
from kids_bo.models.data.series import Series
from kids_bo.models.fitting.anomalies import screened
from kids_bo.models.fitting.learner import Learner
from kids_bo.models.fitting.newton import improved, plausible_steps, slope_and_curvature
from kids_bo.models.kernels.drift import DriftKernel
from kids_bo.models.kernels.settings import SettingsKernel

D = 3


def series_of(X, y, drifts=True, noise_var=math.nan, stretch=None):
    rows = torch.arange(len(y))
    stretch = 0 * rows if stretch is None else stretch
    return Series(X, y, noise_var + 0 * y, stretch, rows, rows.double() if drifts else None)


def example(drifts, n=14):
    noise_var = torch.where(torch.arange(n) % 3 == 0, 0.2, math.nan)
    series = series_of(torch.rand(n, D), torch.randn(n), drifts, noise_var, torch.arange(n) // 9)
    return DriftBelief(series, Fit.initial(D, 1.7).at(0.5 * torch.randn(D * D + 7)))


def test_the_kernel_over_settings_is_a_mixture_of_rbf_kernels():
    def mixture(rate):
        return math.exp(-(0.05 + 0.3**2) * rate) * -math.expm1(-16 * rate) / rate / 4

    covariance = SettingsKernel(1)(torch.tensor([[0.0], [0.06]])).to_dense()
    assert covariance[0, 1].item() == pytest.approx(quad(mixture, 0, math.inf)[0])


@pytest.mark.parametrize("kernel", [SettingsKernel(D), DriftKernel()])
@pytest.mark.parametrize("shape", [(5,), (2, 5), (4, 1)])
def test_gpytorch_can_use_the_kernels(kernel, shape):
    X = torch.rand(*shape, D + 2)
    gram = kernel(X).to_dense()
    assert torch.linalg.eigvalsh(gram).min() > 0
    assert_close(kernel(X, diag=True), gram.diagonal(dim1=-2, dim2=-1))
    assert_close(kernel.variance(X).expand(shape), gram.diagonal(dim1=-2, dim2=-1))


@pytest.mark.parametrize("drifts", [True, False])
def test_gradient_and_curvature_match_autograd(drifts):
    model = example(drifts)
    scores = model.fit.scores.clone().requires_grad_()
    gram = SlowDrift(model.series, 1.7, scores).gram
    energy = (model.targets @ gram.inverse() @ model.targets + gram.logdet() + scores @ scores) / 2
    gradient, root = slope_and_curvature(model)
    assert model.energy() == pytest.approx(energy.item(), rel=1e-6)
    assert_close(gradient, torch.autograd.grad(energy, scores)[0], atol=1e-5, rtol=1e-5)
    products = torch.autograd.functional.jacobian(
        lambda scores: SlowDrift(model.series, 1.7, scores).gram @ model.coefficients, scores
    )
    assert_close(root.T @ root, products.T @ gram.inverse() @ products / 2, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("drifts", [True, False])
def test_the_posterior_matches_plain_conditioning(drifts):
    model, X = example(drifts), torch.rand(4, D)
    slow, close = SlowDrift(model.series, 1.7, model.fit.scores), {"atol": 1e-6, "rtol": 1e-5}
    mean, covariance = slow.now(X)
    assert_close(model.against(None)(Value(X).joined())[:2], (mean, covariance), **close)
    assert_close(model.readings(X), (mean, covariance.diag()), **close)
    differences = covariance.diag() + covariance[0, 0] - 2 * covariance[0]
    assert_close(model.compare(X, X[:1]), (mean, mean[0], differences), **close)
    bias, inverse = slow.bias(slow.clocks, slow.clocks), slow.gram.inverse()
    less_first = torch.eye(14) - torch.eye(14)[0]
    mean = less_first @ (model.levels + 1.7 * bias @ inverse @ model.targets)
    variance = less_first @ (bias - bias @ inverse @ bias) @ less_first.T
    assert_close((model.drift(), model.drift_std()), (mean, 1.7 * variance.diag().sqrt()), **close)
    at_row = (slow.settings(X, model.series.X) + bias[3]) @ inverse @ model.targets
    assert_close(model.expected_at(3, X), model.levels[3] + 1.7 * at_row, **close)


@pytest.mark.parametrize("n", [8, 40])
def test_laplace_draws_have_the_inverse_curvature_as_covariance(n):
    model = example(True, n)
    root = slope_and_curvature(model)[1]
    draws = plausible_steps(model, 40_000, torch.Generator().manual_seed(0))
    assert_close(draws.T.cov(), (torch.eye(16) + root.T @ root).inverse(), atol=0.03, rtol=0)


def test_the_fit_finds_knobs_that_act_together():
    X = torch.rand(80, D)
    y = (6 * (X[:, 0] - X[:, 1])).sin() + 0.03 * torch.randn(80)
    model = improved(DriftBelief(series_of(X, y, False), Fit.initial(D, 1.0)), 100)
    along, across = (
        torch.tensor([[1.0, 1, 0], [1, -1, 0]]) @ model.fit.settings.values.metric
    ).norm(dim=-1)
    assert along < across / 5
    assert slope_and_curvature(model)[0].abs().max() < 0.05


def learned(series, learner=None):
    learner = learner or Learner(screens=True)
    return learner.learn(len(series.y), lambda count: series.select(series.source < count))


def smooth(n):
    X = torch.rand(n, D)
    return X, X.square().sum(-1) + 0.01 * torch.randn(n)


@pytest.mark.parametrize("size", [10, -1e3, 1e30, 1e300])
@pytest.mark.parametrize("rows", [[0], [2], [39], [12, 13, 30]])
def test_outliers_are_found_wherever_they_come(size, rows):
    X, y = smooth(40)
    y[rows] += size
    assert learned(series_of(X, y)).outliers == rows


def test_a_jump_starts_a_new_stretch_and_is_measured():
    X, y = smooth(60)
    y[35:] += 30
    model, outliers = learned(series_of(X, y))
    assert not outliers
    assert model.series.stretch.tolist() == [0] * 35 + [1] * 25
    assert_close(model.drift(), 30.0 * model.series.stretch, atol=0.1, rtol=0)


def test_a_reading_that_repeats_is_no_outlier():
    X, y = smooth(40)
    X[-1], y[-3::2] = X[-3], 500.0
    assert not learned(series_of(X, y)).outliers


def test_clean_readings_pass_the_screen():
    series = series_of(*smooth(60))
    assert screened(improved(DriftBelief(series, Fit.initial(D, 1.0)), 10)) is series


def test_the_model_does_not_depend_on_when_it_was_asked_for():
    series = series_of(*smooth(45))._replace(t=torch.rand(45).mul(5).exp().cumsum(0))
    eager = Learner(screens=True)
    for count in range(1, 46):
        model = learned(series.select(series.source < count), eager).model
    assert torch.equal(model.coefficients, learned(series).model.coefficients)


def test_repeats_merge_into_their_means_without_the_wild_ones():
    X, y = torch.rand(5, D).repeat(100, 1), torch.randn(500)
    means = y.view(100, 5).mean(0)
    means[2], y[2] = y[7::5].mean(), 1e9
    merged = condensed(series_of(X, y, False), 300)
    assert_close(merged.y, means)
    assert_close(merged.noise_var, torch.full((5,), 0.01), rtol=0.15, atol=0)


def test_known_variances_weigh_the_mean():
    y, noise_var = torch.randn(200), torch.rand(200) + 0.1
    merged = condensed(series_of(torch.zeros(200, D), y, False, noise_var), 300)
    assert merged.noise_var.item() == pytest.approx(1 / (1 / noise_var).sum())
    assert merged.y.item() == pytest.approx((y / noise_var).sum() / (1 / noise_var).sum())


def test_drift_between_repeats_is_not_taken_for_the_noise_of_single_readings():
    X = torch.rand(800, D)
    X[::2] = 0.5
    rows = condensed(series_of(X, (torch.arange(800) / 30).sin()), 600, spared=10)
    is_single = (rows.X != 0.5).any(dim=-1)
    assert is_single.sum() == 400
    assert rows.noise_var[is_single].isnan().all()
    assert (rows.noise_var[~is_single][:10] > 1e-4).all()


def test_thinning_keeps_the_few_remote_settings_of_a_run_that_has_settled():
    X = 0.5 + 0.01 * torch.randn(900, D)
    X[:40] = torch.rand(40, D).round()
    kept = condensed(series_of(X, -(X - 0.5).square().sum(dim=-1)), 300).source.tolist()
    assert set(range(40)) <= set(kept)


def test_thinning_keeps_the_newest_and_the_best():
    X, y = smooth(900)
    kept = condensed(series_of(X, y), 300).source.tolist()
    assert len(kept) == 300
    assert {*range(800, 900), *y.topk(50).indices.tolist()} <= set(kept)
