"""Models of gradients, of means, and of several outputs."""

import pytest
import torch
from botorch.exceptions import InputDataWarning, UnsupportedError
from botorch.utils.sampling import sample_hypersphere
from gpytorch.kernels import (
    LCMKernel,
    MaternKernel,
    MultitaskKernel,
    RBFKernel,
    RBFKernelGrad,
    RQKernel,
)
from reference import conditioned, fit, grid, hill, hill_slope, joint, unit_box
from torch.testing import assert_close

from kids_bo.models import (
    DirectionalDerivative,
    FunctionalGP,
    Gradient,
    GradientGP,
    Integral,
    QuadratureGP,
    Value,
    one_point_gradient,
    stack,
)


def error_up_to_a_constant(model):
    return (model.posterior(grid(10, 2)).mean - hill(grid(10, 2))).std()


def test_gradient_posterior_matches_gpytorchs_derivative_kernel():
    widths, unit, dY = torch.tensor([2.0, 50.0]), torch.rand(9, 2), torch.randn(6, 2)
    noise = torch.tensor([0.1, 0.001])
    model = GradientGP(widths * unit[:6], dY, noise, bounds=widths * unit_box(2))
    twin = RBFKernelGrad(ard_num_dims=2)
    twin.lengthscale = widths * model.covar_module.base_kernel.lengthscale
    prior = model.data.units.scale**2 * twin(widths * unit).to_dense().detach()
    rows = torch.eye(27).reshape(9, 3, 27)
    mean, covariance = conditioned(
        torch.zeros(27), prior, rows[:6, 1:].flatten(0, 1), noise.repeat(6), dY.flatten()
    )
    assert_close(joint(model, widths * unit[6:]), (mean[18::3], covariance[18::3, 18::3]))
    assert_close(model.predict(Gradient(widths * unit[8]))[0], mean[-2:])


@pytest.mark.parametrize("kernel", ["rbf", "matern"])
def test_gradients_alone_give_the_function_and_each_columns_noise(kernel):
    X, noise_std = torch.rand(80, 2), torch.tensor([0.05, 0.4])
    dY = hill_slope(X) + noise_std * torch.randn(80, 2)
    model = fit(GradientGP(X, dY, bounds=unit_box(2), kernel=kernel))
    assert error_up_to_a_constant(model) < hill(grid(10, 2)).std() / 8
    assert_close(model.belief().noise_var(Gradient(X)).sqrt(), noise_std, rtol=0.35, atol=0)


def test_values_with_one_partial_derivative_fix_the_level_and_beat_values_alone():
    X, test = torch.rand(14, 2), grid(10, 2)
    both = GradientGP(X, hill_slope(X)[:, 1:], columns=[1], Y=5 + hill(X), bounds=unit_box(2))
    alone = FunctionalGP([(Value(X), 5 + hill(X))], bounds=unit_box(2))
    errors = [(fit(m).posterior(test).mean - 5 - hill(test)).abs().mean() for m in (both, alone)]
    assert errors[0] < min(0.03, errors[1])


def test_integrals_alone_fit_the_function():
    lower = 0.8 * torch.rand(50, 2) - 0.05
    Y = 0.09 * hill(lower[:, None] + 0.3 * (29 * grid(30, 2) + 0.5) / 30).mean(dim=1)
    model = fit(FunctionalGP([(Integral(lower, lower + 0.3), Y)], bounds=unit_box(2)))
    assert_close(model.posterior(grid(5, 2) * 0.8).mean, hill(grid(5, 2) * 0.8), atol=0.05, rtol=0)


@pytest.mark.parametrize("kernel", ["rbf", "matern"])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_quadrature_posterior_is_the_mean_of_the_full_one(kernel, weighted):
    bounds = torch.tensor([[0.0, -2.0, 0.0], [1.0, 6.0, 1.0]])
    XZ, Y, X = bounds[0].lerp(bounds[1], torch.rand(15, 3)), torch.randn(15, 1), torch.rand(2, 2)
    nodes, weights = -2 + (torch.arange(400.0) + 0.5) / 50, torch.ones(400)
    options = {"bounds": bounds, "kernel": kernel}
    full = FunctionalGP([(Value(XZ), Y)], **options)
    if weighted:
        nodes, weights = torch.tensor([0.0, 5.0, 7.0]), torch.tensor([2.0, 0.0, 6.0])
        options |= {"nodes": nodes[:, None], "weights": weights}
    model = QuadratureGP(XZ, Y, integrate=[1], **options)
    mean, covariance = joint(full, torch.tensor([[a, z, b] for a, b in X for z in nodes]))
    maps = torch.block_diag(weights, weights) / weights.sum()
    assert_close(joint(model, X), (maps @ mean, maps @ covariance @ maps.T), atol=2e-5, rtol=0)


@pytest.mark.parametrize(
    "kernel",
    [lambda: MultitaskKernel(RBFKernel(), 2), lambda: LCMKernel([RBFKernel(), MaternKernel()], 2)],
)
def test_a_correlated_sensor_in_other_units_teaches_the_objective(kernel):
    X, dense = torch.rand(6, 2), torch.rand(50, 2)
    X[0] = 0.35
    readings = [(Value(X), hill(X)), (Value(dense, output=1), 1e4 - 3e-3 * hill(dense))]
    helped = fit(FunctionalGP(readings, bounds=unit_box(2), kernel=kernel()))
    alone = fit(FunctionalGP(readings[:1], bounds=unit_box(2)))
    assert error_up_to_a_constant(helped) < error_up_to_a_constant(alone) / 3
    assert_close(helped.predict(Value(dense, output=1))[0], readings[1][1], atol=1e-4, rtol=0)


def test_one_reading_of_the_objective_leaves_it_uncertain_and_warns():
    X = torch.rand(30, 2)
    readings = [(Value(X[:1]), hill(X[:1])), (Value(X, output=1), 0.01 * hill(X))]
    with pytest.warns(InputDataWarning, match="Output 0 has 1 readings"):
        model = fit(
            FunctionalGP(readings, bounds=unit_box(2), kernel=MultitaskKernel(RBFKernel(), 2))
        )
    assert model.posterior(X).variance.max().sqrt() > model.data.units.scale[0] / 10
    with pytest.raises(UnsupportedError, match=r"use model\.predict"):
        model.posterior(X, output_indices=[1])


def test_each_kind_of_reading_keeps_its_own_noise():
    X, pair = torch.rand(4, 2), stack(Value(torch.rand(4, 2)), Value(torch.rand(4, 2)))
    readings = [(Gradient(X), X, 7.0), (Value(X), hill(X), 1.0), (pair, X, 1e-4)]
    model = FunctionalGP(readings, bounds=unit_box(2))
    assert model.belief().noise_var(Value(X)).tolist() == pytest.approx([1])
    assert model.belief().noise_var(pair).tolist() == pytest.approx([1e-4, 1e-4])
    assert_close(joint(model, X, observation_noise=True)[1] - joint(model, X)[1], torch.eye(4))
    earlier = fit(FunctionalGP([(Gradient(X), X)], bounds=unit_box(2)))
    model.load_state_dict(earlier.state_dict())
    assert model.likelihood.noise[1] == earlier.likelihood.noise[1]


def test_directional_derivatives_in_ranges_a_million_apart():
    X, V = torch.rand(30, 2), torch.eye(2).repeat(15, 1)
    for width in torch.ones(2), torch.tensor([1e-3, 1e3]):
        Y, Yvar = (hill_slope(X) * V / width).sum(1, True), 1e-4 * (V / width).square().sum(1, True)
        model = fit(
            FunctionalGP(
                [(DirectionalDerivative(X * width, V), Y, Yvar)], bounds=width * unit_box(2)
            )
        )
        error = width * model.predict(Gradient(X * width))[0] - hill_slope(X)
        assert error.abs().mean() < hill_slope(X).abs().mean() / 10


def test_one_point_estimates_are_unbiased_under_drift():
    slope, radius, n = torch.tensor([2.0, -300.0]), torch.tensor([0.5, 0.002]), 200_000
    directions = sample_hypersphere(2, n, seed=0, dtype=torch.float64)
    Y = (radius * directions) @ slope + torch.arange(n).sin() + 0.5
    assert_close(
        one_point_gradient(Y[:, None], directions, radius).mean(dim=0), slope, rtol=0.02, atol=0
    )


def test_one_point_estimates_find_the_peak_under_unbounded_drift():
    X, directions = grid(6, 2).repeat_interleave(20, 0), sample_hypersphere(2, 720, seed=0)
    Y = hill(X + 0.15 * directions) - 0.1 * torch.arange(720.0)[:, None]
    dY = one_point_gradient(Y.diff(dim=0), directions[1:], 0.15)
    model = fit(GradientGP(X[1:], dY, bounds=unit_box(2)))
    assert hill(grid(20, 2)[model.posterior(grid(20, 2)).mean.argmax()]) > 0.9


X, Y = torch.linspace(0, 1, 6).reshape(3, 2), torch.zeros(3, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dY": Y}, r"dY must have shape \(3, 2\), but has shape \(3, 1\)"),
        ({"columns": [1]}, r"dY must have shape \(3, 1\)"),
        ({"dYvar": -1}, "dYvar must not be negative"),
        ({"kernel": MaternKernel(0.5)}, r"MaternKernel\(nu=0.5\) is too rough"),
        ({"kernel": MultitaskKernel(MaternKernel(1.5), 2)}, r"MaternKernel\(nu=1.5\) is too rough"),
        ({"kernel": RQKernel()}, "RQKernel has none"),
        ({"kernel": RBFKernel(ard_num_dims=3)}, "lengthscale must have shape"),
        ({"kernel": RBFKernel(active_dims=[5])}, "active_dims must be integers from -2 to 1"),
        ({"kernel": RBFKernelGrad()}, "pass the plain kernel"),
    ],
)
def test_bad_gradient_input(change, message):
    with pytest.raises((ValueError, UnsupportedError), match=message):
        GradientGP(**{"X": X, "dY": X, "bounds": unit_box(2), **change})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"integrate": [2]}, r"integrate must be integers from 0 to 1, but integrate\[0\] is 2"),
        ({"integrate": [0, 1]}, "integrate must leave at least one design column"),
        ({"integrate": []}, "integrate must list one or more distinct columns"),
        ({"weights": [1]}, "weights came without nodes"),
        ({"nodes": X}, r"nodes must have shape \(j, 1\)"),
        ({"nodes": Y, "weights": [1, -1, 1]}, r"weights must not be negative, but weights\[1\]"),
        ({"nodes": Y, "weights": [0, 0, 0]}, "sum of the weights"),
        ({"nodes": torch.zeros(2000, 1)}, "number of nodes must be an integer from 1 to 1024"),
    ],
)
def test_bad_quadrature_input(change, message):
    with pytest.raises(ValueError, match=message):
        QuadratureGP(X, Y, **{"bounds": unit_box(2), "integrate": [1], **change})


def test_other_bad_input():
    for call, message in [
        (
            lambda: QuadratureGP(X, Y, bounds=unit_box(2), integrate=[1]).posterior(X),
            "design columns",
        ),
        (
            lambda: FunctionalGP([(Value(X, output=1), Y)], bounds=unit_box(2)),
            "output must be below 1",
        ),
        (
            lambda: FunctionalGP([(Value(X), Y)], bounds=unit_box(2), objective=Gradient).posterior(
                X
            ),
            "objective must have one component",
        ),
        (lambda: one_point_gradient(Y, X, 0.1), "lengths must be 1"),
        (lambda: one_point_gradient(Y[:2], torch.eye(2), 0), "radius must be positive"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
