"""Any reward and feedback, kinds of measurement, gradients and quadrature."""

import pytest
import torch
from botorch.exceptions import UnsupportedError
from botorch.optim import optimize_acqf_mixed
from gpytorch.kernels import MultitaskKernel, RBFKernel
from reference import (
    conditioned,
    entropy_drop,
    fit,
    grid,
    hill,
    hill_data,
    hill_slope,
    least_ratio,
    slow_gaps,
    stock_gp,
    unit_box,
)
from torch.testing import assert_close

from kids_bo.acquisitions import (
    FunctionalIDS,
    GradientIDS,
    KernelizedIDS,
    Measurement,
    QuadratureIDS,
    optimize_ids,
)
from kids_bo.models import (
    FunctionalGP,
    Gradient,
    GradientGP,
    Mean,
    QuadratureGP,
    Value,
    stack,
)


def window(X):
    return Mean(X - 0.1, X + 0.1)


KINDS = [Measurement(window, 0.5, cost=0.2), Measurement(Gradient, [0.1, 0.3], 0.05, earns=False)]


@pytest.fixture
def model():
    X, Y = hill_data(6)
    return FunctionalGP([(Value(X), 2 + Y)], bounds=unit_box(2), objective=window)


@pytest.mark.parametrize("pending", [[], [[2, 1], [3, 0]]])
def test_costs_and_gains_of_each_kind_match_dense_algebra(model, pending):
    choices = torch.rand(7, 2)

    def rows(actions):
        return torch.tensor([[*choices[c], kind] for c, kind in actions]).reshape(-1, 3)

    def readings(actions):
        index = [i for c, kind in actions for i in ([3 * c + 1, 3 * c + 2] if kind else [3 * c])]
        return torch.eye(21)[index], torch.tensor([0.5, 0.1, 0.3]).repeat(7)[index]

    mean, covariance = model.predict(stack(window(choices), Gradient(choices)).joined())
    maps, noise = readings(pending)
    covariance = conditioned(mean, covariance, maps, noise, maps @ mean)[1]
    gaps = slow_gaps(mean[::3], covariance[::3, ::3], 4)
    acqf = FunctionalIDS(
        model, choices=choices, feedback=KINDS, gain="logdet", X_pending=rows(pending)
    )
    # The best action earns the upper bound and pays 0.2. The second kind earns 0 and pays 0.05.
    blocked = gaps[0] + mean[0] - 0.2 + 0.05
    assert_close(acqf.gap(rows([(c, 0) for c in range(7)])[:, None]), gaps)
    assert_close(acqf.gap(rows([(1, 0), (5, 1)])[None])[0], gaps[1] + blocked)
    batches = [(1, 0), (5, 1)], [(4, 1), (4, 1)], [(0, 0), (6, 0)]
    expected = torch.stack([entropy_drop(covariance, *readings(batch)) for batch in batches])
    assert_close(acqf.information_gain(torch.stack([rows(batch) for batch in batches])), expected)


@pytest.mark.parametrize("gain", ["logdet", "directed"])
def test_the_search_over_kinds_matches_a_grid_and_the_mixed_optimizer(model, gain):
    acqf = FunctionalIDS(model, unit_box(2), feedback=KINDS, gain=gain)
    points = torch.cat([acqf.greedy[None], grid(40, 2)])
    X = torch.cat([torch.cat([points, 0 * points[:, :1] + kind], 1) for kind in (0, 1)])[:, None]
    support, shares = acqf.distribution()
    found = (shares @ acqf.gap(support[:, None])) ** 2 / (
        shares @ acqf.information_gain(support[:, None])
    )
    assert 0.95 < found / least_ratio(acqf.gap(X), acqf.information_gain(X), first=0) < 1.001
    stock = optimize_acqf_mixed(acqf, unit_box(3), 1, 4, [{2: 0.0}, {2: 1.0}], 64)[1]
    assert optimize_ids(acqf, method="deterministic")[1] >= stock - 1e-5
    assert set(optimize_ids(acqf, 3)[0][:, 2].tolist()) <= {0, 1}


def test_a_sensor_is_chosen_while_it_is_cheap():
    X, Y = hill_data(12)
    readings = [(Value(X), Y), (Value(X, output=1), 5 * hill(X))]
    model = fit(FunctionalGP(readings, bounds=unit_box(2), kernel=MultitaskKernel(RBFKernel(), 2)))
    for cost, chosen in (0.0, 1), (50.0, 0):
        sensor = Measurement(lambda X: Value(X, output=1), noise=0.1, cost=cost)
        acqf = FunctionalIDS(model, unit_box(2), feedback=[Measurement(Value, cost=1.0), sensor])
        assert optimize_ids(acqf, method="deterministic")[0][0, -1] == chosen


def test_gradient_ids_expects_what_the_model_reads():
    X, test = torch.rand(5, 2), torch.rand(2)
    options = {"columns": [1], "Y": hill(X), "Yvar": 0.01, "bounds": unit_box(2)}
    model = GradientGP(X, hill_slope(X)[:, 1:], 0.2, **options)
    covariance = model.predict(stack(Gradient(test, [1]), Value(test)))[1]
    expected = entropy_drop(covariance, torch.eye(2), torch.tensor([0.2, 0.01]))
    assert_close(GradientIDS(model, unit_box(2), gain="logdet").information_gain(test), expected)


def test_a_gradient_loop_leaves_the_lower_peak():
    def slope(X):
        return hill_slope(2 * X) + 2 * hill_slope(2 * X - 1.3)

    X = torch.tensor([[0.1], [0.15], [0.25]])
    for _ in range(15):
        acqf = GradientIDS(fit(GradientGP(X, slope(X), bounds=unit_box(1))), unit_box(1))
        X = torch.cat([X, optimize_ids(acqf)[0]])
    assert acqf.greedy == pytest.approx(0.8, abs=0.02)


def test_quadrature_reads_the_environment_that_it_knows_least():
    XZ = grid(6, 2) * torch.tensor([0.4, 1.0])
    model = QuadratureGP(XZ, hill(XZ[:, 1:]), 1e-3, bounds=unit_box(2), integrate=[0])
    acqf = QuadratureIDS(model, unit_box(2))
    assert acqf.greedy.tolist() == [pytest.approx(0.3, abs=0.05)]
    assert (acqf.distribution()[0][:, 0] > 0.6).all()
    assert_close(*acqf.gap(torch.tensor([[[0.1, 0.7]], [[0.9, 0.7]]])))
    X = grid(30, 1)
    assert_close(acqf.gap(X.repeat(1, 2)[:, None]).diff(), -model.posterior(X).mean[:, 0].diff())


def test_a_stock_model_serves_means_and_gradients():
    X, Y = hill_data()
    model, test = stock_gp(X, Y), torch.rand(4, 1, 2)
    general = type("Subclass", (type(model),), {})(X, Y)
    general.load_state_dict(model.state_dict())
    cached, slow = (
        FunctionalIDS(m, choices=X, reward=window, feedback=Value) for m in (model, general)
    )
    assert_close(cached(test), slow(test))
    assert GradientIDS(model, unit_box(2), noise=0.1)(test).isfinite().all()
    with pytest.raises(UnsupportedError, match="Gradients and further outputs need a FunctionalGP"):
        GradientIDS(general, unit_box(2), noise=0.1)


@pytest.mark.parametrize("gain", ["logdet", "directed"])
@pytest.mark.parametrize(
    "feedback",
    [lambda X: 0 * Value(X), lambda X: Value(0 * X + 50), lambda X: Gradient(X, [0])],
    ids=["nothing", "far away", "one column"],
)
def test_feedback_that_cannot_identify_the_best_point_stays_finite(model, feedback, gain):
    acqf = FunctionalIDS(model, unit_box(2), feedback=feedback, noise=0.1, gain=gain)
    X = grid(4, 2)[:, None].requires_grad_()
    assert torch.autograd.grad(acqf(X).sum(), X)[0].isfinite().all()
    assert all(part.isfinite().all() for part in (acqf(X), *optimize_ids(acqf, 2)))


def test_bad_input(model):
    box, X = unit_box(2), torch.rand(3, 2)
    quadrature = QuadratureGP(X, hill(X), bounds=box, integrate=[1])
    for call, message in [
        (lambda: Measurement(Value, cost=-1), "cost must be a finite number of at least 0"),
        (lambda: Measurement(Value, noise=-1), "noise must not be negative"),
        (lambda: FunctionalIDS(model, box, feedback=Gradient), "noise is needed"),
        (lambda: KernelizedIDS(GradientGP(X, X, bounds=box), box), "noise is needed"),
        (
            lambda: FunctionalIDS(model, box, feedback=Gradient, noise=[1, 1, 1]),
            "noise must have shape",
        ),
        (lambda: FunctionalIDS(model, box, feedback=Value(X)), "feedback must be a function"),
        (lambda: FunctionalIDS(model, box, feedback=lambda X: X), "we got a Tensor"),
        (lambda: FunctionalIDS(model, box, feedback=[Value]), "one or more Measurements"),
        (
            lambda: FunctionalIDS(model, box, feedback=Value, reward=Gradient),
            "reward must have one component",
        ),
        (lambda: FunctionalIDS(model, box, feedback=KINDS)(X), r"shape \(\.\.\., q, 3\)"),
        (lambda: FunctionalIDS(model, box, feedback=KINDS)(torch.rand(3)), "kind of measurement"),
        (lambda: QuadratureIDS(model, box), "model must be a QuadratureGP"),
        (lambda: QuadratureIDS(quadrature, unit_box(1)), "must have all 2 columns"),
    ]:
        with pytest.raises((ValueError, UnsupportedError), match=message):
            call()
