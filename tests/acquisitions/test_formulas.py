"""Gaps, gains and draws, against dense algebra on `model.posterior`."""

import pytest
import torch
from reference import (
    conditioned,
    entropy_drop,
    grid,
    hill,
    hill_data,
    joint,
    least_ratio,
    slow_gaps,
    slow_rivals,
    stock_gp,
    unit_box,
)
from torch.testing import assert_close

from kids_bo.acquisitions import DuelingIDS, KernelizedIDS, optimize_ids
from kids_bo.models import DuelingGP, FunctionalGP, Value


def varying(X):
    return 0.01 + X[..., 0]


@pytest.mark.parametrize("pending", [[], [3, 7]])
@pytest.mark.parametrize("gain", ["logdet", "directed"])
@pytest.mark.parametrize("acquisition", [KernelizedIDS, DuelingIDS])
def test_gaps_and_gains(acquisition, gain, pending):
    model, choices, eye = stock_gp(*hill_data(8)), torch.rand(30, 2), torch.eye(30)
    acqf = acquisition(
        model, choices=choices, beta=3, gain=gain, noise=varying, X_pending=choices[pending]
    )
    mean, covariance = joint(model, choices)
    g, noise = mean.argmax(), varying(choices)
    maps = eye if acquisition is KernelizedIDS else eye[g] - eye
    covariance = conditioned(mean, covariance, maps[pending], noise[pending], mean[pending])[1]
    gaps = slow_gaps(mean, covariance, 3)
    gaps = gaps if acquisition is KernelizedIDS else gaps + gaps[g]
    leads = eye[slow_rivals(mean, covariance, 3)] - eye[g]
    assert torch.equal(acqf.greedy, choices[g])
    assert_close(acqf.gap(choices[:, None]), gaps)
    for batch in [0], [3], [int(g)], [1, 2, 2]:
        expected = entropy_drop(covariance, maps[batch], noise[batch])
        if gain == "directed":
            each = [entropy_drop(covariance, maps[batch], noise[batch], lead) for lead in leads]
            expected = sum(each) / len(each)
        assert_close(acqf.information_gain(choices[None, batch])[0], expected)


def test_the_final_gain_is_the_weighted_share_of_each_leads_variance():
    model, choices, eye = stock_gp(*hill_data(8)), torch.rand(30, 2), torch.eye(30)
    acqf = KernelizedIDS(model, choices=choices, beta=3, noise=varying, goal="final")
    mean, covariance = joint(model, choices)
    g, noise, batch = mean.argmax(), varying(choices), [1, 2]
    leads = eye[slow_rivals(mean, covariance, 3, (4, 1, 0.25, 0.04), 4)] - eye[g]
    after = conditioned(mean, covariance, eye[batch], noise[batch], mean[batch])[1]
    before, after = ((leads @ each @ leads.T).diag() for each in (covariance, after))
    z = torch.linspace(-10, 10, 200_001)[:, None]
    stakes = ((leads @ mean + before.sqrt() * z).relu() * (-z.square() / 2).exp()).sum(dim=0)
    expected = (1 - after / before) @ stakes / stakes.sum()
    assert_close(acqf.information_gain(choices[None, batch])[0], expected, rtol=1e-5, atol=0)
    assert_close(acqf.gap(choices[:, None]), slow_gaps(mean, covariance, 3)[g].expand(30))


@pytest.mark.parametrize("constraints", [None, [([0, 1], [1.0, 1.0], 1.0)]])
def test_the_continuous_searches_match_a_dense_grid(constraints):
    model, X = stock_gp(*hill_data()), grid(50, 2)
    X = X[X.sum(dim=-1) >= 1 - 1e-9] if constraints else X
    acqf = KernelizedIDS(model, unit_box(2), beta=4, inequality_constraints=constraints)
    X = torch.cat([acqf.greedy[None], X])
    mean, covariance = joint(model, X)
    assert mean.argmax() == 0
    assert acqf.greedy.sum() >= 1 - 1e-9 or not constraints
    excess = acqf.gap(X[:, None]) - slow_gaps(mean, covariance, 4)
    assert -1e-6 < excess.min() <= excess.max() < 3e-3


@pytest.mark.filterwarnings("error")
def test_opposed_inequalities_make_a_line_that_is_searched_whole():
    line = [([0, 1], [1.0, 1.0], 1.0), ([0, 1], [-1.0, -1.0], -1.0)]
    X = torch.cat([grid(200, 1), 1 - grid(200, 1)], dim=-1)
    model = stock_gp(X[::8], (20 * X[::8, :1]).sin() * X[::8, :1])
    acqf = KernelizedIDS(model, unit_box(2), inequality_constraints=line)
    x, value = optimize_ids(acqf, method="deterministic")
    assert x.sum() == pytest.approx(1, abs=1e-9)
    assert acqf.gap(acqf.greedy) <= acqf.gap(X[:, None]).min() + 1e-6
    assert value >= acqf(X[:, None]).max() - 1e-4


def test_inference_mode_and_numpy_points():
    model, X = stock_gp(*hill_data()), torch.rand(3, 1, 2)
    expected = KernelizedIDS(model, unit_box(2), seed=0)
    with torch.inference_mode():
        acqf = KernelizedIDS(model, unit_box(2), seed=0)
        assert_close(acqf.distribution(), expected.distribution())
    assert_close(acqf(X.numpy()), expected(X))


def test_many_columns():
    X = torch.rand(40, 25)
    model = stock_gp(X, X.sum(dim=-1, keepdim=True))
    acqf = KernelizedIDS(model, unit_box(25))
    assert model.posterior(acqf.greedy[None]).mean > model.posterior(X).mean.max()
    assert optimize_ids(acqf, method="deterministic")[1] > acqf(torch.rand(2000, 1, 25)).max()


@pytest.fixture
def nearly_settled():
    """Few duels are worth their cost here, so that Algorithm 9 has to randomize."""
    X1, X2 = torch.tensor([[0.0], [1.0]]).repeat(1, 4)[..., None]
    return DuelingGP(X1, X2, torch.ones(4, 1), 1.0, bounds=unit_box(1))


def test_draws_follow_algorithm_9(nearly_settled):
    choices = torch.tensor([[0.0], [1.0]])
    mean, covariance = joint(nearly_settled, choices)
    gaps = slow_gaps(mean, covariance, 4)
    share = 2 * gaps[0] / (gaps[1] - gaps[0])
    acqf = DuelingIDS(nearly_settled, choices=choices, beta=4)
    assert 0.1 < share < 0.9
    assert_close(acqf.distribution()[1], torch.stack([1 - share, share]))
    draws = torch.cat([optimize_ids(acqf)[0] for _ in range(400)])
    assert draws.mean() == pytest.approx(float(share), abs=0.07)


def test_a_continuous_mixture_matches_brute_force():
    X = torch.tensor([[0.2]] * 30 + [[0.1], [0.3], [0.5], [0.8]])
    model = stock_gp(X, hill(X + 0.1), torch.full((34, 1), 0.02))
    # Only the far end can be read well, so IDS mixes it in now and then.
    acqf = KernelizedIDS(model, unit_box(1), noise=lambda X: 1e-3 + 50 * (1 - X[..., 0]) ** 2)
    points, probabilities = acqf.distribution()
    assert len(points) == 2
    gap, gain = acqf.gap(points[:, None]), acqf.information_gain(points[:, None])
    X = torch.cat([acqf.greedy[None], grid(500, 1)])[:, None]
    least = least_ratio(acqf.gap(X), acqf.information_gain(X), first=0)
    assert (probabilities @ gap) ** 2 / (probabilities @ gain) == pytest.approx(least, rel=1e-3)


def test_a_duel_on_a_model_of_values_has_twice_the_noise():
    X, Y = hill_data()
    model, test = stock_gp(X, Y, torch.full_like(Y, 0.02)), torch.rand(4, 1, 2)
    default, stated = (DuelingIDS(model, unit_box(2), seed=0, noise=n) for n in (None, 0.04))
    assert_close(default(test), stated(test))


def test_a_large_offset_does_not_matter():
    X, Y = hill_data()
    for build in stock_gp, lambda X, Y: FunctionalGP([(Value(X), Y)], bounds=unit_box(2)):
        plain, shifted = (KernelizedIDS(build(X, Y + c), unit_box(2), seed=0) for c in (0, 1e9))
        assert_close(shifted.distribution(), plain.distribution(), atol=1e-4, rtol=0)


def test_a_dueling_loop_finds_the_peak():
    X1, X2 = torch.rand(2, 3, 2)
    for _ in range(20):
        acqf = DuelingIDS(DuelingGP(X1, X2, hill(X1) - hill(X2), bounds=unit_box(2)), unit_box(2))
        X1, X2 = torch.cat([X1, acqf.greedy[None]]), torch.cat([X2, optimize_ids(acqf)[0]])
    assert hill(acqf.greedy) > 0.98


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": None}, "bounds and choices are both missing"),
        ({"bounds": [[0, 1], [1, 0]]}, "bounds are reversed in column 1"),
        ({"bounds": [[0, torch.nan], [1, 1]]}, "bounds must be finite.* column 1"),
        ({"bounds": unit_box(3)}, "takes points of 2 columns, but got 3. .* bounds"),
        ({"choices": torch.ones(4, 3)}, r"choices must have shape \(k, 2\)"),
        ({"choices": torch.ones(0, 2)}, "number of choices"),
        ({"choices": [[0, 0], [torch.nan, 0]]}, r"choices\[1, 0\] \(row 1.* is nan"),
        ({"choices": [[5, 5]]}, "No choice meets the bounds"),
        ({"bounds": torch.rand(5, 2)}, "pass a set of points as choices="),
        ({"fixed_features_list": {0: 0.5}}, "fixed_features_list a list"),
        ({"inequality_constraints": [([[0, 0]], [1.0], 0.0)]}, "across a batch are not supported"),
        ({"beta": -1}, "beta must be a finite number of at least 0"),
        ({"gain": "log-det"}, "did you mean 'logdet'"),
        ({"noise": -1.0}, "noise must not be negative"),
        ({"noise": lambda X: -X[..., 0]}, r"noise\(X\) must not be negative"),
        ({"noise": lambda X: X}, r"noise\(X\) must have shape"),
        ({"X_pending": torch.ones(2)}, r"X_pending must have shape \(n, 2\)"),
        ({"seed": "one"}, "seed must be an integer"),
        ({"fixed_features": {2: 0.0}}, "key of fixed_features must be an integer from -2 to 1"),
        ({"inequality_constraints": [([0], [1.0], 2.0)]}, "No point meets the bounds"),
        ({"inequality_constraints": [([5], [1.0], 0.0)]}, r"constraints\[0\]'s indices"),
        ({"inequality_constraints": [([0], [1.0])]}, r"must be a tuple \(indices"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        KernelizedIDS(stock_gp(*hill_data()), **{"bounds": unit_box(2), **options})


def test_bad_calls():
    acqf = KernelizedIDS(stock_gp(*hill_data()), unit_box(2))
    for call, message in [
        (lambda: acqf(torch.ones(3, 1, 5)), r"X must have shape \(\.\.\., q, 2\)"),
        (lambda: acqf.gap(torch.full((3, 1, 2), torch.nan)), "X must be finite"),
        (lambda: optimize_ids(acqf, q=0), "q must be an integer of at least 1"),
        (lambda: optimize_ids(acqf, generator=0), "generator must be a torch.Generator"),
        (lambda: optimize_ids(acqf.model), "acqf must be an IDS acquisition"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
