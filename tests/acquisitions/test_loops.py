"""Loops like those of BoTorch's tutorials, in which only the acquisition is ours."""

import pytest
import torch
from botorch.acquisition import GenericMCObjective
from botorch.acquisition.objective import ExpectationPosteriorTransform
from botorch.acquisition.risk_measures import VaR
from botorch.exceptions import UnsupportedError
from botorch.fit import fit_gpytorch_mll
from botorch.models import (
    AffineFidelityCostModel,
    MixedSingleTaskGP,
    ModelListGP,
    PairwiseGP,
    PairwiseLaplaceMarginalLogLikelihood,
    SingleTaskGP,
    SingleTaskMultiFidelityGP,
)
from botorch.models.transforms.input import InputPerturbation
from botorch.optim import optimize_acqf, optimize_acqf_mixed
from reference import fit, hill, unit_box

from kids_bo.acquisitions import KernelizedIDS, optimize_ids

# BoTorch wants the inputs in the unit cube, which categories are not.
pytestmark = pytest.mark.filterwarnings("ignore:Data .input features. is not contained")
SEARCH = {"num_restarts": 3, "raw_samples": 64}


def noisy(Y, std=0.01):
    return Y + std * torch.randn_like(Y)


@pytest.mark.parametrize("goal", ["cumulative", "final"])
def test_constrained_batches(goal):
    """The peak is at (0.3, 0.3), and the best point with `x0 + x1 >= 1` is (0.5, 0.5)."""

    def read(X):
        return noisy(torch.cat([hill(X), 1 - X.sum(dim=-1, keepdim=True)], dim=-1))

    Y = read(X := torch.rand(10, 2))
    for _ in range(6):
        model = ModelListGP(*(fit(SingleTaskGP(X, y, 0 * y + 1e-4)) for y in Y.split(1, dim=-1)))
        acqf = KernelizedIDS(
            model,
            unit_box(2),
            objective=GenericMCObjective(lambda Z, X=None: Z[..., 0]),
            constraints=[lambda Z: Z[..., 1]],
            goal=goal,
        )
        batch, _ = optimize_acqf(acqf, unit_box(2), q=2, **SEARCH)
        X, Y = torch.cat([X, batch]), torch.cat([Y, read(batch)])
    assert acqf.greedy.sum() >= 1
    assert hill(acqf.greedy) > 0.9 * hill(torch.tensor([0.5, 0.5]))


def test_multi_fidelity():
    """The peak is at 0.3 at the top fidelity, and there is a higher one at 0.6 at the lowest."""

    def read(X):
        x, fidelity = X.split(1, dim=-1)
        return noisy(hill(x).lerp(2 * hill(x - 0.3), (1 - fidelity) ** 2))

    Y, cost = read(X := torch.rand(10, 2)), AffineFidelityCostModel({1: 1.0}, fixed_cost=0.1)
    for _ in range(8):
        # BoTorch's default kernel is indefinite, and its fit fails on readings that lie close.
        model = fit(SingleTaskMultiFidelityGP(X, Y, data_fidelities=[1], linear_truncated=False))
        acqf = KernelizedIDS(model, unit_box(2), cost_model=cost)
        x, _ = optimize_acqf(acqf, unit_box(2), q=1, **SEARCH)
        X, Y = torch.cat([X, x]), torch.cat([Y, read(x)])
    assert acqf.greedy.tolist() == pytest.approx([0.3, 1], abs=0.05)


def test_mixed_space():
    def read(X):
        return noisy(hill(X[:, :1]) * torch.tensor([0.5, 1.0, 0.7])[X[:, 1:].long()])

    bounds, X = torch.tensor([[0.0, 0], [1, 2]]), torch.rand(9, 2)
    X[:, 1] = torch.arange(9) % 3
    Y, categories = read(X), [{1: each} for each in range(3)]
    for step in range(6):
        acqf = KernelizedIDS(fit(MixedSingleTaskGP(X, Y, cat_dims=[1])), bounds)
        if step % 2:
            x, _ = optimize_acqf_mixed(acqf, bounds, 1, fixed_features_list=categories, **SEARCH)
        else:
            x, _ = optimize_ids(acqf)
        X, Y = torch.cat([X, x]), torch.cat([Y, read(x)])
    assert set(X[:, 1].tolist()) == {0, 1, 2}
    assert acqf.greedy.tolist() == pytest.approx([0.3, 1], abs=0.06)


def test_risk_aversion_is_refused_with_the_way_that_works():
    """A narrow peak at 0.8 is the highest, and a broad one at 0.3 is best on average."""
    X = torch.linspace(0, 1, 60).unsqueeze(-1)
    Y = 0.8 * (-30 * (X - 0.3) ** 2).exp() + (-600 * (X - 0.8) ** 2).exp()
    shaken = InputPerturbation(torch.linspace(-0.1, 0.1, 9).unsqueeze(-1))
    model = fit(SingleTaskGP(X, noisy(Y), input_transform=shaken))
    for options in {}, {"objective": VaR(0.8, n_w=9)}:
        with pytest.raises(UnsupportedError, match=r"ExpectationPosteriorTransform\(n_w\)"):
            KernelizedIDS(model, unit_box(1), **options)
    acqf = KernelizedIDS(model, unit_box(1), posterior_transform=ExpectationPosteriorTransform(9))
    assert acqf.greedy.item() == pytest.approx(0.3, abs=0.03)
    assert optimize_acqf(acqf, unit_box(1), q=1, **SEARCH)[0].item() == pytest.approx(0.3, abs=0.1)


@pytest.mark.parametrize("is_stock", [True, False])
def test_preferences_never_compare_a_point_with_itself(is_stock):
    def compared(X):
        return hill(X).view(-1, 2).argsort(descending=True) + torch.arange(0, len(X), 2)[:, None]

    X = torch.rand(8, 2)
    for _ in range(8):
        model = PairwiseGP(X, compared(X))
        fit_gpytorch_mll(PairwiseLaplaceMarginalLogLikelihood(model.likelihood, model))
        acqf = KernelizedIDS(model, unit_box(2))
        pair = optimize_acqf(acqf, unit_box(2), 2, **SEARCH) if is_stock else optimize_ids(acqf, 2)
        assert torch.pdist(pair[0]) > 0.02
        X = torch.cat([X, pair[0]])
    assert hill(acqf.greedy) > 0.75
