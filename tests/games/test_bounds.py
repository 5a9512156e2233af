"""The lower bound and its solvers, against closed forms and a convex solver."""

import math

import cvxpy as cp
import numpy as np
import pytest
import torch
from scipy.linalg import null_space

from kids_bo import games
from kids_bo.games import LinearGame, lower_bound, optimal_allocation, oracle_ids, primal_dual


def semidefinite(game, theta):
    """Eq. 5.1 as linear matrix inequalities, in which the optimal action is free."""
    X, M, noise_var = (each.numpy() for each in (game.features, game.feedback, game.noise_var))
    gaps, alpha = (X @ theta).max() - X @ theta, cp.Variable(len(X), nonneg=True)
    V = sum(alpha[a] * (M[a].T @ M[a]) / noise_var[a] for a in range(len(X)))
    unknown = null_space(M[gaps.argmin()])
    targets = (X[gaps.argmin()] - X)[gaps > 0] / gaps[gaps > 0, None]
    demands = [unknown.T @ (V - 2 * np.outer(w, w)) @ unknown >> 0 for w in targets]
    return cp.Problem(cp.Minimize(gaps @ alpha), demands).solve(cp.CLARABEL)


@pytest.mark.parametrize("m", [None, 1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_lower_bound_matches_a_convex_solver(seed, m):
    torch.manual_seed(seed)
    game = LinearGame(torch.randn(7, 4), m and torch.randn(7, m, 4), 0.5 + torch.rand(7))
    theta = torch.randn(4).numpy()
    assert lower_bound(game, theta) == pytest.approx(semidefinite(game, theta), rel=0.01)


@pytest.mark.parametrize("tiny", [1e-2, 1e-5, 1e-9])
def test_independent_arms_have_the_bound_of_lai_and_robbins(tiny):
    gaps, noise_var = torch.tensor([0, tiny, 0.3, 1]), torch.tensor([1, 0.5, 2, 0.1])
    game = LinearGame(torch.eye(4), noise_var=noise_var)
    plays = 2 * noise_var / gaps**2
    assert lower_bound(game, 1 - gaps) == pytest.approx(float(plays[1:] @ gaps[1:]), rel=2e-3)
    assert optimal_allocation(game, 1 - gaps).tolist() == pytest.approx(plays.tolist(), rel=0.01)


@pytest.mark.parametrize("epsilon", [1e-2, 1e-4, 1e-7])
@pytest.mark.parametrize("s", [2, 4, 8])
def test_the_end_of_optimism(s, epsilon):
    game = LinearGame([[1, 0], [1 - epsilon, s * epsilon], [0, 1]])
    # The second arm's own plays are the cheaper ones only if `s² ε > 1`.
    assert lower_bound(game, [1, 0]) == pytest.approx(0.2 * min(s**2, 1 / epsilon), rel=2e-3)


@pytest.mark.parametrize(
    ("game", "expected"),
    [
        pytest.param(LinearGame([[1, 0]]), 0, id="one action"),
        pytest.param(LinearGame([[1, 0], [0, 1], [0, 1], [1, 0]]), 0.2, id="duplicates"),
        pytest.param(LinearGame([[1, 1], [1, -1], [0, 1]]), 0, id="tied optima"),
        pytest.param(LinearGame([[1, 0], [0.5, 0]]), 0, id="no span"),
        pytest.param(games.full_information(torch.eye(2)), 0, id="full information"),
        pytest.param(LinearGame(torch.eye(2), torch.zeros(2, 1, 2)), math.inf, id="no feedback"),
    ],
)
def test_degenerate_games(game, expected):
    assert lower_bound(game, [1, 0]) == pytest.approx(expected, rel=2e-3)


def covering():
    game, theta = LinearGame(torch.eye(4), noise_var=0.5), torch.tensor([1, 0.6, 0.3, 0])
    alternatives = torch.cat([torch.ones(12, 1), 1.5 * torch.rand(12, 3)], dim=-1)
    rivals = alternatives[alternatives.argmax(dim=-1) > 0]
    evidence, gaps = (rivals - theta).square().numpy(), (1 - theta).numpy()
    alpha = cp.Variable(4, nonneg=True)
    least = cp.Problem(cp.Minimize(gaps @ alpha), [evidence @ alpha >= 1]).solve()
    return (game, theta, alternatives), evidence, gaps, least


@pytest.mark.parametrize(("rate", "excess"), [(100, 0.3), (3000, 0.05)])
def test_primal_dual_tends_to_the_covering_programme(rate, excess):
    arguments, evidence, gaps, least = covering()
    plays = primal_dual(*arguments, rate).numpy()
    assert (evidence @ plays >= rate).all()
    assert 1 <= gaps @ plays / (rate * least) <= 1 + excess


def test_oracle_ids_gathers_the_evidence_at_nearly_the_least_cost():
    arguments, evidence, gaps, least = covering()
    plays = oracle_ids(*arguments, rate=200, horizon=10**9, error=lambda t: 0.1).numpy()
    assert plays.sum() == pytest.approx(10**9)
    assert (evidence @ plays >= 200).all()
    assert 1 <= gaps @ plays / (200 * least) <= 1.3


def test_bad_input():
    with pytest.raises(ValueError, match=r"theta must have shape \(2,\)"):
        lower_bound(LinearGame(torch.eye(2)), [1, 0, 0])
    with pytest.raises(ValueError, match="a set for each run"):
        lower_bound(LinearGame(torch.ones(3, 2, 2)), [1, 0])
    with pytest.raises(ValueError, match="lower bound is infinite"):
        primal_dual(LinearGame(torch.eye(2), torch.zeros(2, 1, 2)), [1, 0], [[0, 1]], 5)


def test_order_and_units_do_not_matter():
    eye = torch.eye(3)
    for order in [0, 1, 2], [1, 0, 2]:
        game = LinearGame(eye[order], (eye * torch.tensor([1, 0, 1]))[order, None])
        assert lower_bound(game, [1, 1, 0.5]) == pytest.approx(0.4, rel=1e-3)
    items, theta, units = torch.randn(8, 3), torch.randn(3), torch.tensor([1e7, 1, 1e-7])
    plain = lower_bound(games.dueling(items), theta)
    assert lower_bound(games.dueling(items * units), theta / units) == pytest.approx(
        plain, rel=1e-3
    )


def test_alternatives_on_the_border_count():
    plays = primal_dual(LinearGame(torch.eye(3)), [1, 0.5, 0], [[1, 1, 0], [1, 0.5, 1]], 1000)
    assert plays.tolist() == pytest.approx([0, 800, 200], rel=0.05)
