"""Prior means and further readings, for every model."""

import pytest
import torch
from botorch.sampling import IIDNormalSampler
from gpytorch.kernels import MultitaskKernel, RBFKernel
from gpytorch.means import LinearMean
from reference import conditioned, fit, hill, hill_slope, joint, unit_box
from torch.testing import assert_close

from kids_bo.acquisitions import KernelizedIDS, optimize_ids
from kids_bo.models import (
    Difference,
    DriftGP,
    DuelingGP,
    FunctionalGP,
    Gradient,
    GradientGP,
    Integral,
    QuadratureGP,
    Value,
)

BOX, CLOSE = unit_box(2), {"atol": 1e-6, "rtol": 1e-5}


def values(X, f, slope, **options):
    return FunctionalGP([(Value(X), f(X))], bounds=BOX, **options)


def known_noise(X, f, slope, **options):
    return FunctionalGP([(Value(X), f(X), 0.05)], bounds=BOX, **options)


def duels(X, f, slope, **options):
    return DuelingGP(X, X.roll(1, 0), f(X) - f(X.roll(1, 0)), bounds=BOX, **options)


def gradients(X, f, slope, **options):
    return GradientGP(X, slope(X), bounds=BOX, Y=f(X), **options)


def quadrature(X, f, slope, **options):
    return QuadratureGP(X, f(X), bounds=BOX, integrate=[1], **options)


def drifting(X, f, slope, **options):
    return DriftGP(X, f(X), bounds=BOX, **options)


STEADY = [values, known_noise, duels, gradients, quadrature]


def guess(X):
    return 5 * X[..., :1] ** 2 * X[..., 1:]


def guess_slope(X):
    return 5 * torch.stack([2 * X[..., 0] * X[..., 1], X[..., 0] ** 2], dim=-1)


def points(build, *shape):
    return torch.rand(*shape, 1 if build is quadrature else 2)


@pytest.mark.parametrize("build", [*STEADY, drifting])
def test_a_prior_mean_is_added_to_a_model_of_the_residuals(build):
    X, test = torch.rand(9, 2), points(build, 4)
    total = lambda X: hill(X) + guess(X), lambda X: hill_slope(X) + guess_slope(X)
    mean, covariance = joint(build(X, hill, hill_slope), test)
    added = 2.5 * test**2 if build is quadrature else guess(test)
    assert_close(
        joint(build(X, *total, mean=guess), test), (mean + added[:, 0], covariance), **CLOSE
    )


def test_the_mean_serves_any_functional_and_passes_gradients_on():
    X, test = torch.rand(9, 2), torch.rand(3, 2, requires_grad=True)
    plain = values(X, hill, None)
    model = values(X, lambda X: hill(X) + guess(X), None, mean=lambda X: guess(X)[:, 0])
    added = model.predict(Gradient(test))[0] - plain.predict(Gradient(test))[0]
    assert_close(added, guess_slope(test), **CLOSE)
    assert_close(*(torch.autograd.grad(each.sum(), test) for each in (added, guess_slope(test))))
    with torch.inference_mode():
        added = model.predict(Integral(*BOX))[0] - plain.predict(Integral(*BOX))[0]
        assert model.predict(Gradient(X))[0].isfinite().all()
    assert added.item() == pytest.approx(5 / 6)


@pytest.mark.parametrize("maximize", [True, False])
def test_a_good_mean_leads_ids_to_a_peak_that_no_reading_shows(maximize):
    def peak(X):
        return (1 if maximize else -1) * (-20 * (X - 0.8).square().sum(-1, keepdim=True)).exp()

    X = 0.3 * torch.rand(6, 2)
    model = fit(FunctionalGP([(Value(X), peak(X) + 0.01 * hill(X))], bounds=BOX, mean=peak))
    assert (optimize_ids(KernelizedIDS(model, BOX, maximize=maximize))[0] - 0.8).norm() < 0.05


def test_means_of_several_outputs_and_modules():
    X, kernel = torch.rand(5, 2), MultitaskKernel(RBFKernel(), 2)
    readings = [(Value(X), 7 * X[:, :1]), (Value(X, output=1), 7 * X[:, 1:])]
    model = FunctionalGP(readings, bounds=BOX, kernel=kernel, mean=lambda X: 7 * X)
    assert model.predict(Value(torch.tensor([0.0, 9]), output=1))[0].item() == pytest.approx(63)
    line = LinearMean(2).float()
    model = fit(values(X, hill, None, mean=line))
    assert line.weights.dtype == torch.float32
    assert not any("weights" in name for name in model.state_dict())


@pytest.mark.parametrize(
    ("mean", "message"),
    [
        (1.0, "mean must be a function"),
        (lambda X: X, r"mean\(X\) must have"),
        (lambda X: X[:, 0] / 0, r"mean\(X\) must be finite"),
        (lambda X: X.detach()[:, 0], "torch can differentiate"),
    ],
)
def test_a_bad_mean_is_named(mean, message):
    with pytest.raises(ValueError, match=message):
        gradients(torch.rand(4, 2), hill, hill_slope, mean=mean)


def by_hand(model, X, Y, noise, test):
    both = torch.cat([X, test])
    mean, covariance = joint(model, both)
    if noise is None:
        noise = model.posterior(X, observation_noise=True).variance - model.posterior(X).variance
    rows = torch.eye(len(both))[: len(X)]
    mean, covariance = conditioned(mean, covariance, rows, noise[:, 0], Y[:, 0])
    return mean[len(X) :], covariance[len(X) :, len(X) :]


@pytest.mark.parametrize("build", STEADY)
@pytest.mark.parametrize("noise", [None, torch.full((3, 1), 0.02)])
def test_conditioning_is_the_gaussian_update_and_leaves_the_old_model(build, noise):
    model = fit(build(torch.rand(9, 2), hill, hill_slope, mean=guess))
    X, Y, test = points(build, 3), torch.randn(3, 1), points(build, 4)
    noise = noise if noise is None else noise.double()
    before, expected = joint(model, test), by_hand(model, X, Y, noise, test)
    new = model.condition_on_observations(X, Y, noise=noise)
    assert_close(joint(new, test), expected, atol=1e-4, rtol=1e-4)
    assert type(new) is type(model)
    assert joint(fit(new), test)[0].isfinite().all()
    assert_close(joint(model, test), before)


def test_further_readings_of_the_same_make_share_its_noise_level():
    model, X = duels(torch.rand(9, 2), hill, None), torch.rand(2, 2)
    for _ in range(3):
        model = model.condition_on_observations(Difference(X, 1 - X), hill(X) - hill(1 - X))
    assert (len(model.data.groups), len(model.train_targets)) == (1, 11)
    model = quadrature(torch.rand(9, 2), hill, None).condition_on_observations(X, hill(X))
    assert (len(model.data.groups), len(model.train_targets)) == (1, 11)


@pytest.mark.parametrize("build", [*STEADY, drifting])
def test_each_fantasy_is_the_gaussian_update(build):
    model = build(torch.rand(9, 2), hill, hill_slope)
    X, Y, test = points(build, 2, 3), torch.randn(5, 2, 3, 1), points(build, 4)
    posterior = model.condition_on_observations(X, Y).posterior(test)
    own = posterior.mean[4, 1, :, 0], posterior.covariance_matrix[4, 1]
    assert_close(own, by_hand(model, X[1], Y[4, 1], None, test), **CLOSE)
    posterior = model.condition_on_observations(X, Y, noise=9.0).posterior(test)
    mean, _ = by_hand(model, X[1], Y[4, 1], torch.full((3, 1), 9.0), test)
    assert_close(posterior.mean[4, 1, :, 0], mean, **CLOSE)
    fantasy = model.fantasize(X.requires_grad_(), IIDNormalSampler(torch.Size([5])))
    assert fantasy.batch_shape == (5, 2)
    assert torch.autograd.grad(fantasy.posterior(test).variance.sum(), X)[0].any()
