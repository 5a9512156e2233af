"""Every pair of functionals, against sums of values of the GPyTorch kernel itself."""

import numpy as np
import pytest
import torch
from gpytorch.kernels import (
    ConstantKernel,
    LCMKernel,
    Matern52KernelGrad,
    MaternKernel,
    MultitaskKernel,
    RBFKernel,
    RBFKernelGrad,
    RQKernel,
    ScaleKernel,
)
from torch.testing import assert_close

from kids_bo.models import (
    Difference,
    DirectionalDerivative,
    Gradient,
    Integral,
    Mean,
    Value,
    WeightedSum,
    stack,
)
from kids_bo.models.kernels import covariance
from kids_bo.models.kernels.covariance import Covariance


def shaken(kernel):
    """Give every hyperparameter a value of its own."""
    for parameter in kernel.parameters():
        parameter.data.uniform_(-0.5, 0.5)
    return kernel.requires_grad_(False)


def slope(x, direction, step=3e-4):
    """A central difference, as points and weights."""
    return torch.stack([x + step * direction, x - step * direction]), torch.tensor(
        [1, -1]
    ) / 2 / step


def box(lower, upper, order=24):
    ticks, weights = map(torch.tensor, np.polynomial.legendre.leggauss(order))
    unit = (torch.cartesian_prod(ticks, ticks) + 1) / 2
    return lower.lerp(upper, unit), torch.outer(weights, weights).flatten() / 4


def zoo(x, output, smooth):
    """Return one of each functional around `x`, and each component as points and weights."""
    y, v, flat = x + torch.tensor([0.5, 0.3]), torch.tensor([0.6, -1.1]), x + torch.tensor([0, 0.7])
    points, weights, on = torch.stack([x, y, flat]), torch.tensor([0.5, -2, 1]), {"output": output}
    pairs = [
        (Value(x, **on), [(x[None], torch.ones(1))]),
        (Difference(x, y, **on), [(points[:2], torch.tensor([1.0, -1.0]))]),
        (WeightedSum(points, weights, **on), [(points, weights)]),
        (Mean(x, y, **on), [box(x, y)]),
        (Mean(x, x + 1e-7, **on), [(x[None], torch.ones(1))]),
        (Integral(x, y, **on), [(box(x, y)[0], 0.15 * box(x, y)[1])]),
        (Integral(x, flat, **on), [(box(x, flat)[0], 0.7 * box(x, flat)[1])]),
        (2 * Value(y, **on) + Value(x, **on) / 4, [(points[:2], torch.tensor([0.25, 2]))]),
    ]
    if smooth:
        pairs += [
            (Gradient(x, **on), [slope(x, e) for e in torch.eye(2)]),
            (Gradient(y, [1], **on), [slope(y, torch.eye(2)[1])]),
            (DirectionalDerivative(x, v, **on), [slope(x, v)]),
        ]
    return stack(*(functional for functional, _ in pairs)), [s for _, sums in pairs for s in sums]


KERNELS = {
    "rbf": lambda: ScaleKernel(RBFKernel(ard_num_dims=2)),
    "matern": lambda: ScaleKernel(MaternKernel(ard_num_dims=2)),
    "sum": lambda: ScaleKernel(RBFKernel(active_dims=[1])) + RBFKernel() + ConstantKernel(),
    "multitask": lambda: MultitaskKernel(RBFKernel(ard_num_dims=2), 2),
    "lcm": lambda: LCMKernel([RBFKernel(), ScaleKernel(MaternKernel(ard_num_dims=2))], 2),
    "rq": lambda: ScaleKernel(RQKernel()),
    "multitask rq": lambda: MultitaskKernel(RQKernel(), 2),
}


@pytest.mark.parametrize("distance", [0.0, 0.23], ids=["coincident", "apart"])
@pytest.mark.parametrize("name", KERNELS)
def test_every_cross_covariance(name, distance):
    kernel, x = shaken(KERNELS[name]()), torch.tensor([0.1, 0.2])
    outputs, smooth = kernel.num_outputs_per_input(x[None], x[None]), "rq" not in name
    left, left_sums = zoo(x, 0, smooth)
    right, right_sums = zoo(x - distance, outputs - 1, smooth)
    expected = [
        [
            w @ kernel(X, X2).to_dense()[::outputs, outputs - 1 :: outputs] @ w2
            for X2, w2 in right_sums
        ]
        for X, w in left_sums
    ]
    prior = Covariance(kernel, x)
    assert_close(prior(left, right), torch.tensor(expected), atol=2e-5, rtol=2e-5)
    assert_close(prior(right, left), prior(left, right).T)


@pytest.mark.parametrize(
    ("plain", "grad"), [(RBFKernel, RBFKernelGrad), (MaternKernel, Matern52KernelGrad)]
)
def test_gradient_blocks_agree_with_gpytorch(plain, grad):
    kernel, twin, X = shaken(plain(ard_num_dims=3)), grad(ard_num_dims=3), torch.rand(5, 3)
    twin.lengthscale = kernel.lengthscale
    both = stack(Value(X), Gradient(X)).joined()
    assert_close(Covariance(kernel, X[0])(both, both), twin(X).to_dense(), atol=1e-6, rtol=0)


@pytest.mark.parametrize(("sides", "tolerance"), [(1, 1e-9), (2, 1e-9), (3, 1e-5), (5, 3e-3)])
def test_nodes_agree_with_the_closed_form(sides, tolerance):
    class Unknown(RBFKernel):
        pass

    X = torch.rand(3, 5)
    both = stack(Mean(X, X + (torch.arange(5) < sides)), Value(X + 0.3))
    exact, nodes = (Covariance(kernel(), X[0]).within(both) for kernel in (RBFKernel, Unknown))
    assert_close(nodes, exact, atol=tolerance, rtol=0)


@pytest.mark.parametrize("name", ["rbf", "matern", "lcm"])
def test_batches_and_pieces_change_neither_values_nor_gradients(name, monkeypatch):
    prior, X = Covariance(shaken(KERNELS[name]()), torch.zeros(2)), torch.rand(2, 3, 2)

    def both(X):
        return stack(Gradient(X), Integral(X, X + torch.tensor([0.3, 0.0])))

    def blocks(X):
        return prior.within(both(X)), prior(both(X), zoo(torch.zeros(2), 0, True)[0])

    whole = blocks(X)
    assert_close([block[1, 2] for block in whole], blocks(X[1, 2]))
    monkeypatch.setattr(covariance, "PAIRS", 2000)
    assert_close(blocks(X), whole)
    assert torch.autograd.gradcheck(lambda X: blocks(X)[1].sum(), X.requires_grad_(), atol=1e-4)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda X: Integral(X, X - 1), r"upper must not be below lower, but upper\[0, 0\]"),
        (lambda X: Gradient(X, [2]), r"columns must be integers from 0 to 1"),
        (lambda X: Gradient(X, [0, 0]), "distinct columns"),
        (
            lambda X: DirectionalDerivative(X, torch.ones(3)),
            r"direction must have shape \(\.\.\., 2\)",
        ),
        (lambda X: WeightedSum(X, torch.ones(2)), r"weights must have shape \(\.\.\., 3\)"),
        (lambda X: Value(X, output=-1), "output must be an integer of at least 0"),
        (lambda X: Value(X) + Gradient(X), "equally many components"),
        (lambda X: Value(X) + 1, "Expected one or more functionals"),
        (lambda X: Value(X) * torch.ones(2), "factor must have shape"),
        (lambda X: stack([Value(X)]), "each as an argument of its own"),
        (lambda X: stack(Value(X), Value(X[:2])), "points must have shape"),
    ],
)
def test_bad_functionals(build, message):
    with pytest.raises(ValueError, match=message):
        build(torch.rand(3, 2))
