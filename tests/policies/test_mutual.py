import math

import pytest
import torch
from scipy import stats
from scipy.integrate import quad

from kids_bo.games import LinearGame
from kids_bo.policies import AsymptoticIDS, BayesianIDS
from kids_bo.problems import get


def information_about_a_sign(noise_var):
    """What a standard normal number, read with noise, tells of its sign."""

    def entropy(z):
        return stats.norm.pdf(z) * stats.bernoulli.entropy(stats.norm.cdf(z / noise_var**0.5))

    return math.log(2) - quad(entropy, -8, 8)[0]


@pytest.mark.parametrize("noise_var", [0.1, 1.0, 30.0])
@pytest.mark.parametrize("copies", [1, 2])
def test_the_mutual_information_against_quadrature(noise_var, copies):
    """The best action is given by the sign of `θ[0]`. Only the first action reads that."""
    feedback = torch.eye(2)[:, None].repeat(1, copies, 1)
    game = LinearGame([[1.0, 0], [-1, 0]], feedback, copies * noise_var, prior_var=1.0)
    policy = BayesianIDS(game, seed=0, samples=40_000, gain="mutual")
    policy.ask()
    assert policy.gains[0, 0].item() == pytest.approx(information_about_a_sign(noise_var), rel=0.06)
    assert policy.gains[0, 1] < 1e-3


def test_laplaces_form_for_two_arms():
    game = LinearGame([[1.0], [-1.0]], noise_var=0.5, prior_var=1.0)
    policy = AsymptoticIDS(game, gain="mutual-cell")
    policy.tell([0], [1.0])
    policy.ask()
    mean, variance = 2 / 3, 1 / 3
    other = 1 / (1 + math.exp(mean**2 / variance / 2))
    expected = other * mean**2 / 0.5 * math.log((1 - other) / other) / 2
    assert policy.gains[0].tolist() == pytest.approx([expected] * 2, rel=1e-4)


@pytest.mark.parametrize(
    ("kind", "gain"), [(BayesianIDS, "mutual"), (AsymptoticIDS, "mutual-cell")]
)
def test_they_learn_by_an_action_that_earns_nothing(kind, gain):
    problem = get("localized-dueling", runs=4)
    policy = kind(problem.game, 4, 0, gain=gain)
    for _ in range(100):
        policy.tell(actions := policy.ask(), problem.observe(actions))
    assert problem.regret(policy.recommend()).max() < 0.25
