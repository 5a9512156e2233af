import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from reference import least_ratio
from scipy.optimize import minimize
from torch.testing import assert_close

from kids_bo.ids import ids_distribution, information_ratio
from kids_bo.ids.distribution import best_mixture

METHODS = ["exact", "approximate", "deterministic"]
# Small whole numbers make ties, zeros and collinear points common.
entries = st.integers(0, 4).map(float) | st.floats(0.01, 10)
actions = st.lists(st.tuples(entries, entries), min_size=1, max_size=9)


def ratio(gaps, gains, method, exponent=2.0):
    distribution = ids_distribution(gaps, gains, method, exponent=exponent)
    assert distribution.min() >= 0
    assert distribution.sum() == pytest.approx(1)
    assert (distribution > 0).sum() <= 2
    return float(information_ratio(distribution @ gaps, distribution @ gains, exponent))


@given(actions, st.sampled_from([1.5, 2.0, 3.0]))
def test_each_rule_matches_brute_force(pairs, exponent):
    gaps, gains = torch.tensor(pairs).T
    greedy = min(range(len(pairs)), key=lambda a: (gaps[a], -gains[a]))
    expected = {
        "exact": least_ratio(gaps, gains, exponent),
        "approximate": least_ratio(gaps, gains, exponent, first=greedy),
        "deterministic": (gaps**exponent / gains).nan_to_num(nan=0, posinf=torch.inf).min(),
    }
    for method, least in expected.items():
        assert ratio(gaps, gains, method, exponent) == pytest.approx(float(least), rel=1e-4)


def test_no_distribution_on_more_actions_is_better():
    gaps = 0.2 + torch.rand(12)
    gains = gaps**3 * torch.rand(12)
    solved = minimize(
        lambda p: (p @ gaps.numpy()) ** 2 / (p @ gains.numpy()),
        torch.full((12,), 1 / 12).numpy(),
        bounds=[(0, 1)] * 12,
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
        tol=1e-12,
    )
    assert ratio(gaps, gains, "exact") == pytest.approx(solved.fun, rel=1e-6)


def test_exact_rule_on_a_long_hull():
    gains = torch.rand(20, 150) * 10
    gaps = 0.5 + gains**1.5 * torch.rand(20, 1)
    distribution = ids_distribution(gaps, gains)
    found = (distribution * gaps).sum(-1) ** 2 / (distribution * gains).sum(-1)
    for row in range(3):
        assert found[row] == pytest.approx(least_ratio(gaps[row], gains[row]), rel=1e-6)


@given(actions)
def test_approximate_is_within_four_thirds(pairs):
    gaps, gains = torch.tensor(pairs).T
    assert ratio(gaps, gains, "approximate") <= 4 / 3 * ratio(gaps, gains, "exact") * (1 + 1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("gaps", "gains", "expected"),
    [
        pytest.param([1, 0, 2], [5, 0, 9], [0, 1, 0], id="zero gap"),
        pytest.param([0, 0, 2], [1, 2, 9], [0, 1, 0], id="two zero gaps"),
        pytest.param([3, 1, 2], [0, 0, 0], [0, 1, 0], id="no gain"),
        pytest.param([1, 1, 1], [1, 3, 2], [0, 1, 0], id="tied gaps"),
        pytest.param([3, 1, 2], [2, 2, 2], [0, 1, 0], id="tied gains"),
        pytest.param([2], [0], [1], id="one action"),
    ],
)
def test_edge_cases(method, gaps, gains, expected):
    assert ids_distribution(gaps, gains, method).tolist() == expected


@pytest.mark.parametrize("method", METHODS)
def test_batches_scales_and_order_do_not_matter(method):
    gaps = 0.05 + torch.rand(3, 4, 7)
    gains = gaps**3 * torch.rand(3, 4, 7)
    result, order = ids_distribution(gaps, gains, method), torch.randperm(7)
    assert_close(result[2, 1], ids_distribution(gaps[2, 1], gains[2, 1], method))
    assert_close(result, ids_distribution(gaps * 1e-200, gains * 1e150, method))
    assert_close(result[..., order], ids_distribution(gaps[..., order], gains[..., order], method))
    assert_close(result.float(), ids_distribution(gaps.float(), gains.float(), method))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_a_high_power_of_a_policys_gaps_stays_in_range(method, unit):
    gaps, gains = torch.tensor([[1, 1.01, 1.02], [1e-3, 1, 1e3]])
    mixture = best_mixture(unit * gaps, gains, method, 40.0, None)
    assert_close(mixture.probabilities(3), ids_distribution(gaps, gains, method, exponent=40))


@pytest.mark.parametrize("method", METHODS)
def test_a_generator_breaks_ties_evenly(method):
    ones = torch.ones(3000, 3)
    shares = ids_distribution(ones, ones, method, generator=torch.Generator()).mean(dim=0)
    assert_close(shares, torch.full((3,), 1 / 3), atol=0.03, rtol=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"gaps": [1, -1]}, r"gaps must not be negative, but gaps\[1\] is -1"),
        ({"gains": [torch.nan, 1]}, r"gains must be finite, but gains\[0\] is nan"),
        ({"gains": [1, 2, 3]}, r"gains must have shape \(\.\.\., 2\)"),
        ({"gaps": torch.ones(2, 2), "gains": torch.ones(3, 2)}, "gains must have shape"),
        ({"gaps": [], "gains": []}, "number of actions"),
        ({"method": "exakt"}, "did you mean 'exact'"),
        ({"exponent": 1}, "exponent must be a finite number above 1"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        ids_distribution(**{"gaps": [1, 2], "gains": [1, 2], **arguments})
