"""What the acquisitions read from unusual models, and what they say where they cannot."""

import pytest
import torch
from botorch.acquisition import GenericMCObjective, InverseCostWeightedUtility
from botorch.acquisition.input_constructors import get_acqf_input_constructor
from botorch.exceptions import OptimizationWarning
from botorch.models import (
    AffineFidelityCostModel,
    MixedSingleTaskGP,
    MultiTaskGP,
    SingleTaskGP,
    SingleTaskMultiFidelityGP,
    SingleTaskVariationalGP,
)
from botorch.models.transforms.input import NumericToCategoricalEncoding, OneHotToNumeric, Round
from botorch.optim import optimize_acqf
from reference import hill_data, stock_gp, unit_box
from torch.nn.functional import one_hot
from torch.testing import assert_close

from kids_bo.acquisitions import DuelingIDS, KernelizedIDS, optimize_ids
from kids_bo.models.beliefs.update import semidefinite

BOX = torch.tensor([[0.0, 0.0], [1.0, 2.0]], dtype=torch.float64)

# BoTorch's advice on the odd models that these tests build on purpose.
pytestmark = pytest.mark.filterwarnings(
    "ignore:Data .(input features|outcome observations). is not",
    "ignore:Using an input transform with `SingleTaskVariationalGP`",
)


def categorical_data():
    X = torch.stack([torch.rand(15), torch.arange(15.0) % 3], dim=-1)
    return X, X[:, :1] - (X[:, 1:] - 1.3) ** 2


def fidelity_model():
    """Its kernel is indefinite, so a fit would succeed or fail by the rounding."""
    X = torch.rand(30, 3)
    Y = (5 * X[:, :1]).sin() + X[:, 1:2] * X[:, 2:]
    model = SingleTaskMultiFidelityGP(X, Y, data_fidelities=[2])
    (kernel,) = model.covar_module.base_kernel.kernels
    kernel.power, model.likelihood.noise = torch.tensor([0.5]), 1e-3
    kernel.covar_module_unbiased.lengthscale = kernel.covar_module_biased.lengthscale = 5.0
    model.covar_module.outputscale = 1.2
    return model.eval()


def test_only_an_indefinite_covariance_is_raised():
    both = torch.tensor([[[2.0, 1], [1, 2]], [[1, 3], [3, 1]]])
    assert_close(semidefinite(both), torch.tensor([[[2.0, 1], [1, 2]], [[3, 3], [3, 3]]]))


@pytest.mark.parametrize("goal", ["cumulative", "final"])
def test_batches_on_the_default_fidelity_kernel(goal):
    cost = InverseCostWeightedUtility(AffineFidelityCostModel({2: 1.0}, 1.0))
    acqf = KernelizedIDS(fidelity_model(), unit_box(3), cost_model=cost, goal=goal)
    assert acqf(torch.rand(2000, 3, 3)).isfinite().all()
    assert optimize_ids(acqf, q=4)[1].isfinite().all()


def test_a_linear_constraint_on_a_fidelity_is_refused():
    cut = torch.tensor([0, 2]), torch.tensor([-1.0, -1.0]), -1.0
    with pytest.raises(ValueError, match=r"leave out the fidelity columns, but one has \[2\]"):
        KernelizedIDS(fidelity_model(), unit_box(3), inequality_constraints=[cut])


def test_encoded_categories_and_a_variational_models_rounding_are_read():
    encoders = {1: lambda X: one_hot(X.long(), 3)}
    encoding = NumericToCategoricalEncoding(2, {1: 3}, encoders)
    for model in (
        SingleTaskGP(*categorical_data(), input_transform=encoding),
        SingleTaskVariationalGP(*categorical_data(), input_transform=Round([1], approximate=True)),
    ):
        acqf = KernelizedIDS(model, BOX)
        assert {*optimize_ids(acqf, q=3)[0][:, 1].tolist(), acqf.greedy[1].item()} <= {0, 1, 2}


def test_one_hot_columns_and_free_tasks_are_refused():
    X, Y = categorical_data()
    wide = torch.cat([X[:, :1], one_hot(X[:, 1].long())], dim=-1)
    with pytest.raises(ValueError, match="fixed_features_list"):
        KernelizedIDS(
            SingleTaskGP(wide, Y, input_transform=OneHotToNumeric(4, {1: 3})), unit_box(4)
        )
    tasks = MultiTaskGP(X, Y, task_feature=-1, output_tasks=[1])
    with pytest.raises(ValueError, match=r"fixed_features=\{1: task\}"):
        KernelizedIDS(tasks, BOX)
    assert KernelizedIDS(tasks, BOX, fixed_features={1: 1.0}).greedy[1] == 1


def test_a_continuous_search_of_categories_gets_a_warning(caplog):
    acqf = KernelizedIDS(MixedSingleTaskGP(*categorical_data(), cat_dims=[1]), BOX)
    optimize_acqf(acqf, BOX, 1, num_restarts=1, raw_samples=8, fixed_features={1: 2.0})
    assert not caplog.text
    optimize_acqf(acqf, BOX, 1, num_restarts=1, raw_samples=8)
    assert caplog.text.count("optimize_acqf_mixed") == 1


def test_an_infeasible_answer_gets_a_warning():
    acqf = KernelizedIDS(stock_gp(*hill_data()), unit_box(2), constraints=[lambda Z: Z[..., 0] + 9])
    with pytest.warns(OptimizationWarning, match="no point that is likely feasible"):
        assert acqf.greedy.shape == (2,)


def test_the_input_constructor_takes_both_forms_of_bounds():
    inputs, model = get_acqf_input_constructor(KernelizedIDS), stock_gp(*hill_data())
    for bounds in BOX, [(0, 1), (0, 2)]:
        assert_close(inputs(model=model, bounds=bounds)["bounds"], BOX)


@pytest.mark.parametrize("kind", [KernelizedIDS, DuelingIDS])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feedback": None}, "Use FunctionalIDS"),
        ({"constraints": [lambda Z: Z[..., 0] < 1]}, "gave True or False"),
        ({"objective": GenericMCObjective(lambda Z, X=None: Z @ torch.ones(1).float())}, "float64"),
    ],
)
def test_mistakes_name_their_cure(kind, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kind(stock_gp(*hill_data()), unit_box(2), **options)
