"""Objectives, constraints, discrete columns, costs and goals, against slow references."""

import pytest
import torch
from botorch.acquisition import FixedFeatureAcquisitionFunction, GenericMCObjective
from botorch.acquisition.input_constructors import get_acqf_input_constructor
from botorch.acquisition.objective import LinearMCObjective, ScalarizedPosteriorTransform
from botorch.models import MixedSingleTaskGP, ModelListGP, SingleTaskGP, SingleTaskMultiFidelityGP
from botorch.models.transforms.input import ChainedInputTransform, Normalize, Round
from reference import fit, grid, hill, hill_data, stock_gp, unit_box
from torch.testing import assert_close

from kids_bo.acquisitions import DuelingIDS, KernelizedIDS, Measurement, optimize_ids
from kids_bo.models import Value

FIRST = GenericMCObjective(lambda Z, X=None: Z[..., 0])


@pytest.fixture
def model():
    return stock_gp(*hill_data())


@pytest.fixture
def two_outcomes():
    X = grid(7, 2)
    return ModelListGP(*(stock_gp(X, y, 0 * y + 1e-3) for y in (hill(X), X.sum(-1, keepdim=True))))


def test_a_linear_objective_is_its_posterior_transform(two_outcomes):
    weights, X, choices = torch.tensor([2.0, -0.5]), torch.rand(5, 2, 2), grid(9, 2)
    own, reference = (
        KernelizedIDS(two_outcomes, choices=choices, **options)
        for options in (
            {"objective": LinearMCObjective(weights)},
            {"posterior_transform": ScalarizedPosteriorTransform(weights)},
        )
    )
    assert_close(own(X), reference(X), atol=1e-5, rtol=1e-5)


def test_a_nonlinear_objective_has_the_mean_of_many_draws(two_outcomes):
    def formula(Z, X=None):
        return -(Z[..., 0] - 0.5).abs() - (Z[..., 1] - 1).square()

    X = grid(15, 2).unsqueeze(-2)
    acqf = KernelizedIDS(two_outcomes, choices=X[:, 0], objective=GenericMCObjective(formula))
    means = formula(two_outcomes.posterior(X).sample(torch.Size([4000]))).mean(dim=0)[:, 0]
    assert_close(acqf.gap(X) - acqf.gap(X).min(), means.max() - means, atol=0.005, rtol=0)


@pytest.mark.parametrize("maximize", [True, False])
def test_greedy_is_the_best_point_that_is_likely_feasible(two_outcomes, maximize):
    sign = 1 if maximize else -1
    acqf = KernelizedIDS(
        two_outcomes,
        unit_box(2),
        objective=GenericMCObjective(lambda Z, X=None: sign * Z[..., 0]),
        constraints=[lambda Z: 1 - Z[..., 1]],
        maximize=maximize,
    )
    assert 1 < acqf.greedy.sum() < 1.1
    assert acqf.greedy.diff().abs() < 0.05
    assert torch.autograd.gradcheck(acqf, torch.rand(2, 2, 2, requires_grad=True), atol=1e-3)


def test_with_nothing_feasible_yet_it_looks_where_the_constraint_may_hold():
    X = 0.4 * torch.rand(12, 2)
    both = ModelListGP(fit(SingleTaskGP(X, hill(X))), fit(SingleTaskGP(X, X[:, :1].clone())))
    acqf = KernelizedIDS(
        both, unit_box(2), objective=FIRST, constraints=[lambda Z: 0.7 - Z[..., 1]]
    )
    assert optimize_ids(acqf)[0][0, 0] > 0.65


def test_a_failed_point_is_left(model):
    best = KernelizedIDS(model, unit_box(2)).greedy[None]
    acqf = KernelizedIDS(model, unit_box(2), X_failed=best)
    assert (torch.cat([acqf.greedy[None], optimize_ids(acqf, 2)[0]]) - best).norm(
        dim=-1
    ).min() > 0.02


def test_equality_constraints(model):
    line = [(torch.tensor([0, 1]), torch.tensor([1.0, 2.0]), 1.5)]
    acqf = KernelizedIDS(model, unit_box(2), equality_constraints=line)
    points = torch.cat([acqf.greedy[None], optimize_ids(acqf, 3)[0]])
    assert_close(points @ line[0][1], torch.full((4,), 1.5))
    along = torch.linspace(0, 1, 500)
    means = model.posterior(torch.stack([along, (1.5 - along) / 2], dim=-1)).mean
    assert model.posterior(points[:1]).mean >= means.max() - 1e-5


@pytest.mark.parametrize("columns", [[0], [0, 1, 2], [0, 1, 2, 3]])
def test_discrete_columns_against_all_their_settings(columns):
    model, values = stock_gp(*hill_data(60, 4)), torch.linspace(0, 1, 5)
    acqf = KernelizedIDS(model, unit_box(4), discrete=dict.fromkeys(columns, values.tolist()))
    points = torch.cat([acqf.greedy[None], optimize_ids(acqf, 2)[0]])
    assert torch.isin(points[:, columns], values).all()
    axes = (values if column in columns else torch.linspace(0, 1, 11) for column in range(4))
    everything = torch.cartesian_prod(*axes).unsqueeze(-2)
    assert model.posterior(points[:1]).mean >= model.posterior(everything).mean.max() - 1e-6


@pytest.mark.filterwarnings("ignore:Data")
def test_categories_and_rounding_are_read_from_the_model():
    bounds, X = torch.tensor([[0.0, 0], [1, 3]]), torch.rand(16, 2)
    X[:, 1] = torch.arange(16) % 4
    Y, scaled = hill(X[:, :1]) + (X[:, 1:] == 2), Normalize(2, bounds=bounds)
    rounded = ChainedInputTransform(first=Round([1]), then=scaled)
    for each in MixedSingleTaskGP(X, Y, [-1]), SingleTaskGP(X, Y, input_transform=rounded):
        acqf = KernelizedIDS(fit(each), bounds)
        assert acqf.greedy[1] == 2
        assert set(optimize_ids(acqf, 4)[0][:, 1].tolist()) <= {0, 1, 2, 3}
    late = ChainedInputTransform(first=Normalize(2, bounds=unit_box(2)), then=Round([1]))
    with pytest.raises(ValueError, match=r"discrete=\{1: \[...\]\}"):
        KernelizedIDS(SingleTaskGP(X, Y, input_transform=late), bounds)
    with pytest.warns(Warning, match="pass all as discrete="):
        KernelizedIDS(MixedSingleTaskGP(X, Y, [1]), 2 * bounds)


def test_the_reward_is_that_of_the_target_fidelity():
    X = grid(8, 2)
    model = fit(
        SingleTaskMultiFidelityGP(
            X, (2 - X[:, 1:]) * hill(X[:, :1] - 0.3 + 0.3 * X[:, 1:]), data_fidelities=[-1]
        )
    )
    top = KernelizedIDS(model, unit_box(2))
    assert top.greedy.tolist() == pytest.approx([0.3, 1], abs=0.02)
    assert_close(*top.gap(torch.tensor([[[0.5, 0.1]], [[0.5, 0.9]]])))
    middle = KernelizedIDS(model, unit_box(2), target_fidelities={1: 0.5})
    assert middle.greedy.tolist() == pytest.approx([0.45, 0.5], abs=0.02)


def test_gains_count_for_each_unit_of_cost(model):
    def cost(X):
        return 0.1 + X[..., 0]

    choices, X = grid(6, 2), torch.rand(4, 2, 2)
    free, dear = (KernelizedIDS(model, choices=choices, cost_model=each) for each in (None, cost))
    assert_close(dear(X), free(X) - cost(X).sum(dim=-1).log())
    # Over draws, the regret for each unit spent, squared, over the gain for each unit spent.
    gaps, gains, costs = (
        free.gap(choices[:, None]),
        free.information_gain(choices[:, None]),
        cost(choices),
    )
    shares = torch.linspace(0, 1, 201)[:, None, None]
    regret, gain, spent = (t[:, None].lerp(t, shares) for t in (gaps * costs, gains, costs))
    points, chances = dear.distribution("exact")
    own = chances @ (free.gap(points[:, None]) * cost(points))
    own = own**2 / (chances @ free.information_gain(points[:, None])) / (chances @ cost(points))
    assert own.item() == pytest.approx((regret**2 / gain / spent).min().item(), rel=1e-3)


@pytest.mark.parametrize("method", ["approximate", "exact", "deterministic"])
def test_batches_without_repeats(method):
    X = grid(9, 1)
    model = stock_gp(X, X.clone(), torch.full_like(X, 1e-4))
    finite = KernelizedIDS(model, choices=X[3:], X_pending=X[3:4])
    assert len(optimize_ids(finite, 5, method=method)[0].unique()) < 5
    batch, _ = optimize_ids(finite, 5, method=method, unique=True)
    assert_close(batch.sort(dim=0).values, X[4:])
    with pytest.raises(ValueError, match="Lower q"):
        optimize_ids(finite, 6, method=method, unique=True)
    batch, _ = optimize_ids(KernelizedIDS(model, unit_box(1)), 5, method=method, unique=True)
    assert torch.pdist(batch).min() > 1e-3


def test_pending_points_pass_through_a_wrapper_that_assigns_them(model):
    pending, X = torch.tensor([[0.3, 0.4]]), torch.rand(5, 1, 2)
    wrapped = FixedFeatureAcquisitionFunction(
        KernelizedIDS(model, unit_box(2), seed=0), 2, [1], [0.4]
    )
    wrapped.set_X_pending(pending[:, :1])
    assert_close(
        wrapped.acq_func(X), KernelizedIDS(model, unit_box(2), seed=0, X_pending=pending)(X)
    )


def test_for_the_final_goal_it_reads_the_flanks_of_a_known_peak():
    X = torch.cat([grid(11, 1), torch.full((30, 1), 0.3)])
    model = stock_gp(X, hill(X), torch.full_like(X, 0.01))
    acqf = KernelizedIDS(model, unit_box(1), goal="final", seed=0)
    # The reference is the knowledge gradient, by quadrature on a grid.
    points, z = grid(201, 1), torch.special.ndtri(torch.linspace(0.001, 0.999, 500))
    posterior = model.posterior(points).distribution
    covariance = posterior.covariance_matrix
    moves = covariance / (covariance.diag() + 0.01).sqrt().unsqueeze(-1)
    gradient = (posterior.mean + z[:, None, None] * moves).amax(dim=-1).mean(dim=0)
    gradient = gradient - posterior.mean.max()
    chosen = (points - optimize_ids(acqf)[0]).abs().argmin()
    assert gradient[chosen] > 0.8 * gradient.max()
    assert gradient[60] < 0.2 * gradient.max()


def test_botorchs_input_constructor(model):
    construct = get_acqf_input_constructor(KernelizedIDS)
    inputs = construct(model=model, bounds=[(0, 1), (0.5, 1)], training_data=None, goal="final")
    assert KernelizedIDS(**inputs).greedy[1] == 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": None}, "KernelizedIDS takes no sampler=. Leave it out"),
        ({"X_baseline": None, "best_f": 1}, "no X_baseline=.*no best_f="),
        ({"cost_aware_utility": None}, "cost_model="),
        ({"discret": {}}, "Did you mean discrete="),
        ({"goal": "simple"}, "cumulative, final"),
        ({"objective": abs}, "GenericMCObjective"),
        ({"constraints": [([0], [1.0], 0.5)]}, "inequality_constraints"),
        ({"constraints": [lambda Z: Z[..., 1]]}, r"constraints\[0\] cannot take"),
        ({"constraints": [lambda Z: Z]}, "one value for each draw"),
        ({"discrete": {0: [2, 3]}}, "within the bounds"),
        ({"discrete": {2: [0, 1]}}, "key of discrete"),
        ({"equality_constraints": [([0], [1.0], 2.0)]}, "equality_constraints"),
        ({"cost_model": 3}, "a function of the points"),
        ({"cost_model": lambda X: X[..., 0] - 1}, "must be positive"),
        ({"target_fidelities": [1.0]}, "map columns"),
    ],
)
def test_bad_input(model, options, message):
    with pytest.raises(ValueError, match=message):
        optimize_ids(KernelizedIDS(model, unit_box(2), **options))


def test_errors_name_the_users_own_call(model, two_outcomes):
    with pytest.raises(TypeError, match="DuelingIDS takes no sampler"):
        DuelingIDS(model, unit_box(2), sampler=None)
    with pytest.raises(ValueError, match="objective=GenericMCObjective"):
        KernelizedIDS(two_outcomes, unit_box(2), constraints=[lambda Z: Z[..., 1]])
    with pytest.raises(ValueError, match="cost_model="):
        Measurement(Value, cost=abs)
