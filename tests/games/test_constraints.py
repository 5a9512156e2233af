"""Each convex set, in the estimate, the gaps and the classes, against a convex solver."""

import cvxpy as cp
import numpy as np
import pytest
import torch

from kids_bo.games import Ball, Box, LinearGame, Polytope, Simplex, classify, explain
from kids_bo.policies import IDS

NORMALS = np.array([[1, 1, 0], [-1, 0, 0], [0, -1, 0], [0, 0, 1], [1, 0, -2.0]])
FLAT = np.vstack([NORMALS, [[1, -1, 1], [-1, 1, -1]]])
SETS = {
    "ball": (Ball([1, 0, 0.5], 0.7), lambda x: [cp.norm(x - [1, 0, 0.5]) <= 0.7]),
    "box": (Box([0, -1, 2], [1, 3, 2]), lambda x: [x >= [0, -1, 2], x <= [1, 3, 2]]),
    "simplex": (Simplex(3), lambda x: [x >= 0, cp.sum(x) == 1]),
    "polytope": (Polytope(NORMALS, [1, 0, 0, 2, 1]), lambda x: [NORMALS @ x <= [1, 0, 0, 2, 1]]),
    "flat": (
        Polytope(FLAT, [1, 0, 0, 2, 1, 0.5, -0.5]),
        lambda x: [NORMALS @ x <= [1, 0, 0, 2, 1], FLAT[5] @ x == 0.5],
    ),
}


def solve(objective, limits):
    return cp.Problem(objective, limits).solve(cp.CLARABEL)


@pytest.mark.parametrize("name", SETS)
def test_support_and_prior(name):
    constraint, limits = SETS[name]
    x, inverse = cp.Variable(3), constraint.spread.pinverse().numpy()
    for direction in torch.randn(4, 3):
        largest = solve(cp.Maximize(direction.numpy() @ x), limits(x))
        assert constraint.support(direction).item() == pytest.approx(largest, abs=1e-6)
        z = inverse @ (x.value - constraint.centre.numpy())
        assert (constraint.centre + constraint.spread @ torch.tensor(z)).numpy() == pytest.approx(
            x.value, abs=1e-6
        )
        assert np.linalg.norm(z) <= constraint.reach + 1e-6


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("seed", range(3))
def test_the_estimate_and_both_gaps(name, seed):
    torch.manual_seed(seed)
    (constraint, limits), X, beta = SETS[name], torch.randn(5, 3), 50.0
    game = LinearGame(X, noise_var=0.5, constraint=constraint)
    cheap, exact = IDS(game, beta=beta), IDS(game, beta=beta, gap="exact")
    actions = torch.randint(5, (30,))
    readings = X[actions] @ (constraint.centre + constraint.spread.sum(dim=-1) * (-1) ** seed * 0.9)
    for policy in cheap, exact:
        for action, reading in zip(actions, readings, strict=True):
            policy.tell([action], [reading])
        policy.ask()
    centre, spread, X = constraint.centre.numpy(), constraint.spread.numpy(), X.numpy()
    z = cp.Variable(spread.shape[1])
    x = centre + spread @ z
    loss = cp.sum_squares(z) + cp.sum_squares(X[actions] @ x - readings.numpy()) / 0.5
    least = solve(cp.Minimize(loss), [])
    assert solve(cp.Minimize(loss), limits(x)) < least + beta
    assert cheap.estimated_rewards[0].numpy() == pytest.approx(X @ x.value, abs=1e-3)
    leads, nearest = X - X[(X @ x.value).argmax()], x.value
    up, down = (
        np.array(
            [solve(cp.Maximize(w @ x), [*limits(x), loss <= least + beta]) for w in sign * leads]
        )
        for sign in (1, -1)
    )
    assert exact.gaps[0].numpy() == pytest.approx(up.max() + down, abs=2e-3)
    rows = X[actions] @ spread
    covariance = spread @ np.linalg.inv(np.eye(z.size) + rows.T @ rows / 0.5) @ spread.T
    ellipsoid = leads @ nearest + np.sqrt(beta * np.diag(leads @ covariance @ leads.T))
    bound = np.minimum(ellipsoid, [solve(cp.Maximize(w @ x), limits(x)) for w in leads])
    assert cheap.gaps[0].numpy() == pytest.approx(bound.max() - leads @ nearest, abs=2e-3)
    assert cheap.gaps.min() >= up.max() - 2e-3


@pytest.mark.parametrize(
    ("constraint", "kind", "cells"),
    [
        (None, "hopeless", [2, 2]),
        (Box([0, 0], [1, 1]), "trivial", [2, 0]),
        (Simplex(2), "trivial", [1, -1]),
        (Ball([1, 1], 1.4), "trivial", [2, -1]),
        (Ball([1, 1], 1.42), "hopeless", [2, 2]),
        (Ball([0, 0], 1e-9), "hopeless", [2, 2]),
        (Box([1, 2], [1, 2]), "trivial", [0, -1]),
        (Polytope([[1, -1], [-1, 1], [1, 0], [-1, 0]], [0, 0, 1, 1]), "easy", [1, 1]),
        (Polytope([[1, 0], [-1, 0], [0, 1], [0, -1]], [1, -1, 2, -2]), "trivial", [0, -1]),
    ],
)
def test_examples_7_1_and_7_2(constraint, kind, cells):
    game = LinearGame([[1, 1], [-1, -1]], [[[1, 0]], [[1, 0]]], constraint=constraint)
    assert (classify(game), explain(game).cells) == (kind, cells)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Box([0, 2], [1, 1]), r"the box is empty, but upper\[1\] is 1"),
        (lambda: Ball([0, 0], -1), "radius must be a finite number above 0, but got -1"),
        (lambda: Polytope([[1, 0], [0, 1], [-1, 0]], [0, 5, -1]), r"empty: rows \[0, 2\]"),
        (lambda: Polytope([[1], [-1]], [1e-7, -2e-7]), "the set is empty"),
        (lambda: Polytope([[1, 0], [-1, 0], [0, 1]], [1, 1, 1]), r"θ\[1\] has no lower limit"),
        (lambda: Polytope(np.vstack([np.eye(20), -np.eye(20)]), np.ones(40)), "at most 100,000"),
        (lambda: LinearGame(torch.eye(2), constraint=Simplex(3)), "as many dimensions"),
        (lambda: LinearGame(torch.eye(2), constraint="simplex"), "must be a Ball, Box"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_ball_tells_its_own_radius():
    assert Ball([0.0, 1.0], 2.5).radius == 2.5
