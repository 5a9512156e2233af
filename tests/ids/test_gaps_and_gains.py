import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from reference import entropy_drop, slow_gaps
from torch.testing import assert_close

from kids_bo.ids import directed_gain, logdet_gain, relaxed_gaps


def random_belief(d):
    root = torch.randn(d, d)
    return torch.randn(d), root @ root.T + 0.01 * torch.eye(d)


def test_gaps_match_the_definition():
    mean, covariance = random_belief(6)
    differences = torch.eye(6) - torch.eye(6)[mean.argmax()]
    variance = (differences @ covariance @ differences.T).diag()
    assert_close(relaxed_gaps(mean, variance, 3.0), slow_gaps(mean, covariance, 3.0))


def test_gaps_have_a_finite_gradient_at_variance_zero():
    variance = torch.tensor([0.0, -1e-18, 1.0], requires_grad=True)
    relaxed_gaps(torch.tensor([5.0, 0.0, 0.0]), variance, 4.0).sum().backward()
    assert variance.grad.tolist() == [0, 0, 0]


@given(st.integers(0, 10**6), st.integers(1, 4))
def test_gains_are_entropy_drops_and_directed_is_the_smaller(seed, m):
    torch.manual_seed(seed)
    _, prior = random_belief(5)
    maps, noise, targets = torch.randn(3, m, 5), 0.1 + torch.rand(3, m), torch.randn(2, 5)
    covariance = maps @ prior @ maps.mT
    logdet = logdet_gain(covariance, noise)
    variance = (targets @ prior @ targets.T).diag()
    directed = directed_gain(covariance, noise, maps @ prior @ targets.T, variance)
    for a in range(3):
        assert_close(logdet[a], entropy_drop(prior, maps[a], noise[a]))
        assert_close(directed[a, 1], entropy_drop(prior, maps[a], noise[a], targets[1]))
    assert (directed <= logdet[:, None] + 1e-12).all()


@pytest.mark.parametrize("m", [1, 2])
def test_no_feedback_and_known_targets_give_no_gain(m):
    none, noise = torch.zeros(m, m), torch.ones(m)
    assert logdet_gain(none, noise) == 0
    assert directed_gain(none, noise, torch.zeros(m, 1), torch.ones(1)) == 0
    assert directed_gain(torch.eye(m), noise, torch.zeros(m, 1), torch.zeros(1)) == 0


@pytest.mark.parametrize("noise_var", [1.0, 1e-18])
def test_a_variance_that_rounding_made_negative_gives_no_gain(noise_var):
    assert logdet_gain(torch.tensor([[-1e-16]]), torch.tensor([noise_var])) == 0


def test_an_exact_reading_of_the_target_has_a_finite_gain():
    one = torch.ones(1, 1)
    assert 15 < directed_gain(one, torch.tensor([1e-30]), one, one[0]) < 20
