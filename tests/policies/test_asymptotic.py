"""Algorithm 5, against dense least squares and a convex solver."""

import math

import cvxpy as cp
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from kids_bo.games import LinearGame, transductive
from kids_bo.policies import AsymptoticIDS
from kids_bo.policies.alternatives import least_norm_point

K, D = 5, 3


def nearest(V, mean, normals):
    """The nearest parameter with `normals @ nu >= 0`."""
    nu = cp.Variable(D)
    cp.Problem(
        cp.Minimize(cp.norm(np.linalg.cholesky(V).T @ (nu - mean))), [normals @ nu >= 0]
    ).solve(cp.CLARABEL)
    return nu.value - mean


@pytest.mark.parametrize("m", [None, 2])
@pytest.mark.parametrize("gain", ["a", "a-ucb", "a-cell", "a-ucb-cell"])
def test_gaps_and_gains(gain, m):
    game = LinearGame(torch.randn(K, D), m and torch.randn(K, m, D), 0.5 + torch.rand(K))
    policy = AsymptoticIDS(game, beta=30.0, gain=gain, eta=0.7)
    X, M, noise_var = game.features.numpy(), game.feedback.numpy(), game.noise_var.numpy()
    V, response = np.eye(D), np.zeros(D)
    for a in torch.randint(K, (9,)).tolist():
        y = torch.randn(m or 1).numpy()
        policy.tell([a], y[None])
        V, response = V + M[a].T @ M[a] / noise_var[a], response + M[a].T @ y / noise_var[a]
    policy.ask()
    mean, C = np.linalg.solve(V, response), np.linalg.inv(V)
    g = (X @ mean).argmax()
    shifts = [
        nearest(V, mean, X[c] - (np.delete(X, c, 0) if "cell" in gain else X[[g]]))
        for c in range(K)
        if c != g
    ]
    q = np.exp([-0.7 / 2 * shift @ V @ shift for shift in shifts])
    W = X if m is None else X - X[g]
    bounds = X @ mean + np.sqrt(30 * np.diag(W @ C @ W.T))
    bonus = np.sqrt([30 * np.linalg.norm(each @ C @ each.T, 2) for each in M])
    if "ucb" in gain:
        chosen = bounds.argmax()
        if m is not None:
            w = W[max(set(range(K)) - {g}, key=bounds.__getitem__)]
            after = [np.linalg.inv(V + M[a].T @ M[a] / noise_var[a]) for a in range(K)]
            chosen = np.argmin([w @ each @ w for each in after])
        bonus *= np.arange(K) == chosen
    terms = [(np.linalg.norm(M @ shift, axis=-1) + bonus) ** 2 for shift in shifts]
    assert policy.gaps[0].numpy() == pytest.approx(bounds.max() - X @ mean)
    assert policy.gains[0].numpy() == pytest.approx(q @ terms / q.sum() / 2 / noise_var, rel=1e-3)


def test_least_norm_points_of_random_and_degenerate_polyhedra():
    normals = torch.nn.functional.normalize(torch.randn(30, 9, D), dim=-1)
    normals[:10, 1] = normals[:10, 0]
    # All planes meet in one point, as those of a cell do in the origin.
    room = (normals @ torch.randn(30, D, 1)).squeeze(-1) + torch.rand(30, 9) * (
        torch.rand(30, 1) > 0.5
    )
    for A, b, found in zip(normals, room, least_norm_point(normals, room), strict=True):
        z = cp.Variable(D)
        cp.Problem(cp.Minimize(cp.sum_squares(z)), [A.numpy() @ z <= b.numpy()]).solve(cp.CLARABEL)
        assert found.numpy() == pytest.approx(z.value, abs=1e-3)


def test_it_exploits_and_discards_readings_until_the_radius_has_grown():
    policy = AsymptoticIDS(LinearGame([[1.0], [-1.0]], noise_var=1.0), seed=0)
    policy.tell([0], [4.0])
    # The alternative 0 lies at the squared distance 2² · 2, which `2 log t` passes at `t = e⁴`.
    while policy.explorations == 1:
        assert policy.estimated_rewards[0, 0] == pytest.approx(2)
        policy.tell(policy.ask(), [-100.0])
    assert policy._round - 1 == math.ceil(math.exp(4))


def test_the_default_rate_is_algorithm_5s():
    policy = AsymptoticIDS(LinearGame([[1.0], [-1.0], [0.5]], noise_var=1.0), beta=100)
    for reading in 4.0, -3.0:
        policy.tell([0], [reading])
    policy.ask()
    assert policy._rate().item() == pytest.approx(math.log(3) / math.sqrt(8 / 2))


def test_it_pays_for_probes_when_the_targets_read_nothing():
    game, theta = transductive(torch.eye(2), torch.eye(2)), torch.tensor([0.5, 1.0])
    policy = AsymptoticIDS(game, 20, 0)
    for _ in range(300):
        actions = policy.ask()
        policy.tell(actions, game.feedback[actions] @ theta + 0.3 * torch.randn(20, 1))
    assert_close(policy.ask().mode().values, torch.tensor(1))
    assert (policy.estimated_rewards.argmax(dim=-1) == 1).all()
