import copy
import pickle

import mpmath
import pytest
import torch
from botorch.acquisition import UpperConfidenceBound, qLogExpectedImprovement
from botorch.acquisition.objective import ScalarizedPosteriorTransform
from botorch.exceptions import UnsupportedError
from botorch.optim import optimize_acqf
from gpytorch.kernels import MaternKernel, RQKernel, ScaleKernel
from gpytorch.mlls import ExactMarginalLogLikelihood
from gpytorch.models import ExactGP
from reference import conditioned, fit, grid, hill, hill_data, joint, unit_box
from torch.testing import assert_close

from kids_bo.models import Difference, DuelingGP, FunctionalGP, Value
from kids_bo.models.kernels.covariance import Covariance


def duels(n=40, noise=0.05):
    X1, X2 = torch.rand(2, n, 2)
    return X1, X2, hill(X1) - hill(X2) + noise * torch.randn(n, 1)


@pytest.mark.parametrize(
    "kernel", ["rbf", "matern", ScaleKernel(RQKernel()), MaternKernel(0.5, active_dims=[1])]
)
def test_posterior_matches_dense_conditioning(kernel):
    bounds = torch.tensor([[-3.0, 10.0], [5.0, 10.5]])
    unit = torch.rand(25, 2)
    X, A, B, test = bounds[0].lerp(bounds[1], unit).split([5, 8, 8, 4])
    Y, D, Dvar = 7 + 3 * torch.randn(5, 1), torch.randn(8, 1), 0.1 + torch.rand(8, 1)
    model = FunctionalGP([(Value(X), Y), (Difference(A, B), D, Dvar)], bounds=bounds, kernel=kernel)
    model.mean_module.constant = 0.4
    offset, scale = map(float, model.data.units[2:4])
    eye = torch.eye(25)
    mean, covariance = conditioned(
        torch.full((25,), offset + 0.4 * scale),
        scale**2 * model.covar_module(unit).to_dense().detach(),
        torch.cat([eye[:5], eye[5:13] - eye[13:21]]),
        torch.cat([scale**2 * model.likelihood.noise[0].detach().expand(5), Dvar[:, 0]]),
        torch.cat([Y, D])[:, 0],
    )
    assert_close(joint(model, test), (mean[21:], covariance[21:, 21:]), atol=1e-6, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:The input matches")
def test_gpytorch_predicts_the_same():
    X, Y = hill_data()
    model = fit(FunctionalGP([(Value(X), Y)], bounds=unit_box(2)))
    own, units = model(model.train_inputs[0]), model.data.units
    mean, covariance = joint(model, model.data.functional.atoms.points)
    assert isinstance(model, ExactGP)
    with pytest.raises(ValueError, match=r"use model.posterior\(X\)"):
        model(X[:, :1])
    assert_close(units.offset + units.scale * own.mean, mean)
    assert_close(units.scale**2 * own.covariance_matrix, covariance)


@pytest.mark.parametrize("kernel", ["rbf", "matern"])
def test_the_variance_of_a_close_duel_keeps_its_digits(kernel):
    module = DuelingGP(*duels(), bounds=unit_box(2), kernel=kernel).covar_module
    duel = Difference(torch.zeros(2), torch.tensor([1e-6, 0.0]))
    with mpmath.workdps(50):
        r = 1e-6 / mpmath.mpf(module.base_kernel.lengthscale[0, 0].item())
        s = mpmath.sqrt(5) * r
        k = mpmath.exp(-(r**2) / 2) if kernel == "rbf" else (1 + s + s**2 / 3) * mpmath.exp(-s)
        expected = float(2 * (1 - k))
    assert Covariance(module, torch.zeros(2))(duel, duel).item() == pytest.approx(
        expected, rel=1e-9, abs=0
    )


@pytest.mark.parametrize("kernel", ["rbf", "matern"])
@pytest.mark.parametrize("Yvar", [None, 0.0025])
def test_the_stock_fit_learns_the_function_and_the_noise(kernel, Yvar):
    model = fit(DuelingGP(*duels(120), Yvar, bounds=unit_box(2), kernel=kernel))
    X = grid(10, 2)
    mean, covariance = joint(model, X)
    assert (mean - hill(X)[:, 0]).std() < 0.035
    noise = (joint(model, X, observation_noise=True)[1] - covariance).diag()
    assert_close(noise, torch.full((100,), 0.0025), rtol=1e-6 if Yvar else 0.4, atol=0)


def test_ard_finds_the_idle_column():
    X1, X2 = torch.rand(2, 60, 2)
    Y = (6 * X1[:, :1]).sin() - (6 * X2[:, :1]).sin()
    busy, idle = fit(DuelingGP(X1, X2, Y, bounds=unit_box(2))).covar_module.base_kernel.lengthscale[
        0
    ]
    assert idle > 10 * busy


def test_each_source_learns_its_own_noise():
    (X, Y), (X1, X2, D) = hill_data(80, noise=0.02), duels(80, noise=0.4)
    model = fit(FunctionalGP([(Value(X), Y), (Difference(X1, X2), D)], bounds=unit_box(2)))
    assert model.belief().noise_var(Value(X)).sqrt() == pytest.approx(0.02, rel=0.3)
    assert model.belief().noise_var(Difference(X1, X2)).sqrt() == pytest.approx(0.4, rel=0.3)


@pytest.mark.parametrize("known", [False, True])
def test_merging_repeats_changes_neither_posterior_nor_likelihood(known):
    X = torch.rand(6, 2).repeat(7, 1)
    Y, Yvar = hill(X) + 0.1 * torch.randn(42, 1), 0.01 + torch.rand(42, 1) / 50 if known else None
    merged, apart = (
        FunctionalGP([(Value(points), Y, Yvar)], bounds=unit_box(2))
        for points in (X, X + 1e-13 * torch.randn(42, 2))
    )
    assert (len(merged.train_targets), len(apart.train_targets)) == (6, 42)
    assert_close(joint(merged, grid(3, 2)), joint(apart, grid(3, 2)))
    slopes = []
    for model in merged, apart:
        mll = ExactMarginalLogLikelihood(model.likelihood, model)
        total = len(model.train_targets) * mll(model(*model.train_inputs), model.train_targets)
        slopes.append(torch.autograd.grad(total, list(model.parameters())))
    assert_close(*slopes)


def test_5000_readings_on_50_settings_are_50_rows():
    X = torch.rand(50, 2).repeat(100, 1)
    model = fit(
        FunctionalGP([(Value(X), hill(X) + 0.3 * torch.randn(5000, 1))], bounds=unit_box(2))
    )
    assert len(model.train_targets) == 50
    assert model.belief().noise_var(Value(X)) == pytest.approx(0.09, rel=0.05)


@pytest.mark.parametrize(
    ("lower", "width", "scale", "offset"),
    [(0, 3e-12, 1, 0), (2e9, 50, 1, 0), (0, 1, 1e-12, 0), (0, 1, 1e9, 0), (0, 1, 1, 1e9)],
)
def test_units_do_not_matter(lower, width, scale, offset):
    (X, Y), (X1, X2, D), test = hill_data(10), duels(10), grid(3, 2)

    def predict(lower, width, scale, offset):
        readings = [
            (Value(lower + width * X), offset + scale * Y),
            (Difference(lower + width * X1, lower + width * X2), scale * D, scale**2 * 0.0025),
        ]
        model = fit(FunctionalGP(readings, bounds=lower + width * unit_box(2)))
        mean, covariance = joint(model, lower + width * test)
        return (mean - offset) / scale, covariance / scale**2

    assert_close(predict(lower, width, scale, offset), predict(0, 1, 1, 0), atol=1e-4, rtol=0)


def test_exact_repeats_and_self_duels_are_fine():
    X1, X2, Y = duels(10, noise=0)
    X1, X2 = torch.cat([X1, X1, X1 + 1e-13, X1]), torch.cat([X2, X2, X2, X1])
    model = fit(DuelingGP(X1, X2, torch.cat([Y, Y, Y, 0 * Y]), 0.0, bounds=unit_box(2)))
    assert_close(
        model.posterior(X1[:10]).mean - model.posterior(X2[:10]).mean, Y, atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(("n", "level"), [(0, 0), (1, 3.0), (8, 0.1), (8, 0)])
def test_no_readings_one_reading_or_equal_readings(n, level):
    model = fit(
        FunctionalGP([(Value(torch.rand(n, 2)), torch.full((n, 1), level))], bounds=unit_box(2))
    )
    posterior = model.posterior(grid(3, 2))
    assert_close(posterior.mean, torch.full((9, 1), float(level)))
    assert (posterior.variance > 0).all()


def test_float32_and_numpy_give_the_same_model():
    data = [tensor.float() for tensor in duels()]
    expected = joint(fit(DuelingGP(*data, bounds=unit_box(2))), grid(3, 2))
    torch.set_default_dtype(torch.float32)
    model = fit(DuelingGP(*(tensor.numpy() for tensor in data), bounds=[[0, 0], [1, 1]]))
    assert_close(joint(model, grid(3, 2)), expected)


def test_analytic_acquisitions_in_float32_leave_the_model_whole():
    model, X = fit(DuelingGP(*duels(80), bounds=unit_box(2))), grid(3, 2)
    before = joint(model, X)
    x, _ = optimize_acqf(UpperConfidenceBound(model, 0.01), unit_box(2).float(), 1, 2, 32)
    assert hill(x) > 0.9
    assert_close(joint(model.float(), X), before)


def test_copies_pickles_and_warm_starts():
    model, X = fit(DuelingGP(*(data := duels()), bounds=unit_box(2))), grid(3, 2)
    fresh = DuelingGP(*data, bounds=unit_box(2))
    assert not torch.allclose(joint(fresh, X)[0], joint(model, X)[0])
    fresh.load_state_dict(model.state_dict())
    for twin in fresh, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert_close(joint(twin, X), joint(model, X))
    DuelingGP(*duels(41), bounds=unit_box(2)).load_state_dict(model.state_dict())
    with pytest.raises(UnsupportedError, match="use condition_on_observations"):
        model.set_train_data(X, hill(X))


def test_stock_acquisitions_and_transforms_work():
    model = fit(DuelingGP(*duels(80), bounds=unit_box(2)))
    X = torch.rand(3, 4, 2)
    flipped = model.posterior(X, posterior_transform=ScalarizedPosteriorTransform(-torch.ones(1)))
    assert_close(flipped.mean, -model.posterior(X).mean)
    x, _ = optimize_acqf(qLogExpectedImprovement(model, 0.0), unit_box(2), 1, 2, 32)
    assert hill(x) > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X1": torch.zeros(3)}, r"X1 must have shape \(n, d\), but has shape \(3,\)"),
        ({"X2": torch.zeros(2, 2)}, r"X2 must have shape \(3, 2\)"),
        ({"X2": [[0, 0], [0, torch.inf], [0, 0]]}, r"X2\[1, 1\] \(row 1.* is inf"),
        ({"Y": torch.zeros(3)}, r"Y must have shape \(3, 1\)"),
        ({"Y": [[0], [0], [torch.nan]]}, r"Y\[2, 0\] \(row 2.* is nan. Correct or remove it"),
        ({"Y": [[0], [None], [0]]}, r"Y\[1, 0\] \(row 1.*"),
        ({"Yvar": [[1], [-1], [1]]}, r"Yvar must not be negative, but Yvar\[1, 0\]"),
        ({"bounds": [[0, 1], [1, 0]]}, "bounds are reversed in column 1"),
        ({"bounds": [[0, 0], [1, torch.inf]]}, "bounds must be finite.* column 1"),
        ({"bounds": unit_box(3)}, r"bounds must have shape \(2, 2\)"),
        ({"kernel": "mattern"}, "did you mean 'matern'"),
    ],
)
def test_bad_input(change, message):
    X1, X2, Y = duels(3)
    with pytest.raises(ValueError, match=message):
        DuelingGP(**{"X1": X1, "X2": X2, "Y": Y, "bounds": unit_box(2), **change})


def test_bad_readings():
    X, Y = hill_data(10_001)
    for readings, message in [
        ([], "list of one or more tuples"),
        ((Value(X), Y), "list of one or more tuples"),
        ([(X, Y)], r"Pass for example Value\(X\)"),
        ([(Value(X), Y), (Value(Y), Y)], r"widths are \[2, 1\]"),
        ([(Value(X), Y)], "at most 10,000 distinct readings"),
    ]:
        with pytest.raises(ValueError, match=message):
            FunctionalGP(readings, bounds=unit_box(2))
