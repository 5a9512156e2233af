"""What every acquisition promises, under BoTorch's real optimizers."""

import copy
import math
import pickle
from functools import partial

import pytest
import torch
from botorch.acquisition import AcquisitionFunction, AnalyticAcquisitionFunction
from botorch.acquisition.objective import ScalarizedPosteriorTransform
from botorch.optim import optimize_acqf, optimize_acqf_discrete, optimize_acqf_mixed
from reference import grid, hill, hill_slope, stock_gp, unit_box
from torch.testing import assert_close

from kids_bo.acquisitions import DuelingIDS, GradientIDS, KernelizedIDS, QuadratureIDS, optimize_ids
from kids_bo.models import DuelingGP, FunctionalGP, GradientGP, QuadratureGP, Value


def noisy(Y):
    return Y + 0.1 * torch.randn(Y.shape, generator=torch.Generator().manual_seed(2), dtype=Y.dtype)


def on_values(X, unit, bounds, scale):
    model = FunctionalGP([(Value(X), scale * noisy(hill(unit)))], bounds=bounds)
    return partial(KernelizedIDS, model)


def on_stock_model(X, unit, bounds, scale):
    return partial(KernelizedIDS, stock_gp(X, scale * noisy(hill(unit)), bounds=bounds))


def on_duels(X, unit, bounds, scale):
    Y = scale * noisy(hill(unit) - hill(unit.roll(1, 0)))
    return partial(DuelingIDS, DuelingGP(X, X.roll(1, 0), Y, bounds=bounds))


def on_gradients(X, unit, bounds, scale):
    width = torch.where(bounds[1] > bounds[0], bounds[1] - bounds[0], 1)
    dY = scale * noisy(hill_slope(unit)) / width
    return partial(GradientIDS, GradientGP(X, dY, bounds=bounds))


def on_means(X, unit, bounds, scale):
    model = QuadratureGP(X, scale * noisy(hill(unit)), bounds=bounds, integrate=[1])
    return partial(QuadratureIDS, model)


CASES = [on_values, on_stock_model, on_duels, on_gradients, on_means]


@pytest.fixture(
    params=[(case, gain) for case in CASES for gain in ("logdet", "directed")],
    ids=lambda param: f"{param[0].__name__}-{param[1]}",
)
def make(request):
    """Builds an acquisition in 2-D, from the same data in any units."""
    case, gain = request.param
    data = torch.rand(15, 2)

    def build(bounds=None, scale=1.0, n=15, **options):
        bounds = unit_box(2) if bounds is None else bounds
        unit = data[:n].to(bounds)
        acquisition = case(bounds[0].lerp(bounds[1], unit), unit, bounds, scale)
        return acquisition(bounds, **{"seed": 0, "gain": gain, **options})

    build.is_stock = case is on_stock_model
    return build


def mixture_score(acqf, points, probabilities):
    gap, gain = acqf.gap(points[:, None]), acqf.information_gain(points[:, None])
    return ((probabilities @ gain) / (probabilities @ gap) ** 2).log()


def greedy_row(acqf):
    """Quadrature's greedy point has no environment, so it gets one."""
    return torch.cat([acqf.greedy, torch.tensor([0.6])])[:2]


def suggestion(acqf, q=1):
    return optimize_ids(acqf, q, torch.Generator().manual_seed(0))[0]


def test_is_a_log_acquisition_over_batches(make):
    acqf, X = make(), torch.rand(4, 5, 3, 2)
    assert isinstance(acqf, AcquisitionFunction)
    assert not isinstance(acqf, AnalyticAcquisitionFunction)
    assert acqf._log
    assert acqf.X_pending is None
    assert_close(acqf(X), -(acqf.gap(X) ** 2 / acqf.information_gain(X)).log())
    assert_close(acqf.gap(X), acqf.gap(X.unsqueeze(-2)).sum(dim=-1))
    assert_close(acqf(X)[1, 2], acqf(X[1, 2]).squeeze())
    assert (acqf.information_gain(X) >= acqf.information_gain(X[..., :2, :]) - 1e-12).all()


def test_gradients_are_right(make):
    assert torch.autograd.gradcheck(make(), torch.rand(2, 2, 2, requires_grad=True), atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"beta": 0}, {"noise": 0}])
def test_values_and_gradients_are_finite_even_at_the_greedy_point(make, options):
    acqf = make(**options)
    points = torch.cat(
        [greedy_row(acqf) + torch.tensor([[0], [1e-13], [1e-7], [1e3]]), unit_box(2)]
    )
    for pending in None, points[:2]:
        acqf.set_X_pending(pending)
        for q in 1, 2:
            X = points[:, None].repeat(1, q, 1).requires_grad_()
            assert acqf(X).isfinite().all()
            assert torch.autograd.grad(acqf(X).sum(), X)[0].isfinite().all()


def test_stock_optimizers(make):
    acqf, bounds = make(), unit_box(2)
    choices = torch.cat([grid(30, 2), greedy_row(acqf)[None]])
    best = optimize_acqf_discrete(acqf, 1, choices)[1]
    assert_close(best, acqf(choices[:, None]).max())
    assert optimize_acqf(acqf, bounds, 1, 8, 256)[1] >= best - 1e-3
    for X, value in [
        optimize_acqf(acqf, bounds, 2, 2, 32),
        optimize_acqf(acqf, bounds, 2, 2, 32, sequential=True),
        optimize_acqf_discrete(acqf, 2, choices),
        optimize_acqf_mixed(acqf, bounds, 2, 2, [{1: 0.0}, {1: 0.5}], 32),
    ]:
        assert X.shape == (2, 2)
        assert value.isfinite().all()
    assert acqf.X_pending is None


def test_our_search_is_no_worse_than_a_dense_grid(make):
    acqf, X = make(), grid(80, 2)[:, None]
    x, value = optimize_ids(acqf, method="deterministic")
    assert_close(value, acqf(x[None])[0])
    assert value >= acqf(X).max() - 1e-6
    assert acqf.gap(greedy_row(acqf)) <= acqf.gap(X).min() + 1e-9
    approximate = mixture_score(acqf, *acqf.distribution())
    assert mixture_score(acqf, *acqf.distribution("exact")) >= approximate - 1e-9
    assert approximate >= value - 1e-5


def test_pending_points_add_information_and_keep_the_mean(make):
    X, x = torch.rand(6, 1, 2), optimize_ids(make(), method="deterministic")[0]
    free, busy = make(), make(X_pending=x.repeat(3, 1))
    assert_close(busy.greedy, free.greedy)
    assert_close(busy.gap(X).diff(), free.gap(X).diff())
    assert (busy.gap(X) <= free.gap(X) + 1e-6).all()
    # Three readings leave a variance of at most a third of the noise, in each component.
    most = (2 if isinstance(free, GradientIDS) else 1) * math.log(4 / 3) / 2
    assert busy.information_gain(x[None]) < min(free.information_gain(x[None]), most)


def test_a_batch_is_drawn_with_its_own_points_pending(make):
    acqf = make(X_pending=torch.rand(1, 2))
    before = acqf.X_pending.clone(), acqf(grid(3, 2)[:, None])
    X, value = optimize_ids(acqf, 3, method="deterministic")
    assert_close((acqf.X_pending, acqf(grid(3, 2)[:, None])), before)
    assert_close(value, acqf(X[None])[0])
    assert X.shape == (3, 2)
    later = make(X_pending=torch.cat([acqf.X_pending, X[:2]]))
    assert_close(X[2:], optimize_ids(later, method="deterministic")[0])


def test_minimizing_is_maximizing_the_negative(make):
    flip, X = ScalarizedPosteriorTransform(-torch.ones(1)), torch.rand(5, 2, 2)
    flipped, plain = make(scale=-1.0, posterior_transform=flip), make()
    assert_close(flipped.greedy, plain.greedy)
    assert_close(flipped(X), plain(X))
    assert_close(make(scale=-1.0, maximize=False)(X), plain(X))
    with pytest.raises(ValueError, match="both came"):
        make(maximize=False, posterior_transform=flip)


def test_constraints_and_fixed_features(make):
    above = [(torch.tensor([0, 1]), torch.tensor([1.0, 2.0]), 2.0)]
    acqf = make(inequality_constraints=above)
    feasible = grid(60, 2)[grid(60, 2) @ above[0][1] >= 2]
    assert (suggestion(acqf, 2) @ above[0][1] >= 2 - 1e-9).all()
    assert optimize_ids(acqf, method="deterministic")[1] >= acqf(feasible[:, None]).max() - 1e-4
    both = make(inequality_constraints=above, fixed_features={1: 0.6})
    for x in greedy_row(both), *suggestion(both, 2):
        assert x[0] >= 0.8 - 1e-9
        assert x[1] == 0.6
    assert set(suggestion(make(fixed_features_list=[{1: 0}, {1: 1}]), 3)[:, 1].tolist()) <= {0, 1}
    assert suggestion(make(fixed_features={0: 0.2, 1: 0.6})).tolist() == [[0.2, 0.6]]


def test_choices(make):
    choices = torch.rand(20, 2)
    for acqf in make(choices=choices), make(choices=choices[:1]):
        assert all(x in choices.tolist() for x in suggestion(acqf, 3).tolist())
    right = [([0], [1.0], 0.6)]
    assert (suggestion(make(choices=choices, inequality_constraints=right), 3)[:, 0] >= 0.6).all()


@pytest.mark.parametrize(
    ("lower", "width", "scale"), [(0, 3e-12, 1), (2e9, 50, 1), (0, 1, 1e-12), (0, 1, 1e9)]
)
def test_units_do_not_matter(make, lower, width, scale):
    if make.is_stock and scale < 1e-8:
        scale = 1e-7  # Below 1e-8, Standardize leaves readings unscaled and the model differs.
    scaled = make(lower + torch.tensor([width, 1]) * unit_box(2), scale)
    x = (suggestion(scaled) - lower) / torch.tensor([width, 1])
    assert_close(x, suggestion(make()), atol=2e-3, rtol=0)


def test_awkward_bounds_hold_exactly(make):
    for bounds in torch.tensor([[0.1, 0.1], [0.7, 0.7]]), torch.tensor([[0.1, 0.3], [0.7, 0.3]]):
        if not (make.is_stock and bounds[0, 1] == bounds[1, 1]):  # Normalize divides by the width.
            X = suggestion(make(bounds, scale=-1.0), 3)
            assert ((bounds[0] <= X) & (bounds[1] >= X)).all()


@pytest.mark.filterwarnings("ignore:Data .outcome observations. is not standardized")
@pytest.mark.parametrize(("n", "scale"), [(0, 1.0), (1, 1.0), (15, 0.0)])
def test_no_readings_one_reading_or_equal_readings(make, n, scale):
    X, value = optimize_ids(make(n=max(n, make.is_stock), scale=scale), 4)
    assert value.isfinite()
    assert torch.pdist(X).max() > 0.01


@pytest.mark.filterwarnings("ignore:The model inputs are of type")
def test_float32_and_no_grad_give_the_same(make):
    expected = suggestion(make())
    torch.set_default_dtype(torch.float32)
    with torch.no_grad():
        assert_close(suggestion(make(unit_box(2).double())), expected, atol=1e-4, rtol=0)


def test_seeds_and_the_global_generator(make):
    state = torch.get_rng_state()
    first = suggestion(make(), 2)
    assert torch.equal(torch.get_rng_state(), state)
    unseeded = optimize_ids(make(seed=None), 2)[0]
    assert not torch.equal(torch.get_rng_state(), state)
    assert torch.equal(suggestion(make(), 2), first)
    torch.set_rng_state(state)
    assert torch.equal(optimize_ids(make(seed=None), 2)[0], unseeded)


def test_copies_and_pickles(make):
    acqf, X = make(X_pending=torch.rand(1, 2)), torch.rand(3, 1, 2)
    for twin in copy.deepcopy(acqf), pickle.loads(pickle.dumps(acqf)):
        assert_close(twin(X), acqf(X))
