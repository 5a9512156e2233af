"""Each baseline, against a plain transcription of its rules for one run."""

import itertools
import math

import numpy as np
import pytest
import torch
from scipy import stats

from kids_bo.games import LinearGame, dueling, full_information, localized_dueling
from kids_bo.policies import BOSE, GCB, PEGE, SOLID, MaxInP, SemiTS

ARMS = np.array([[1, 0], [0.95, 0.4], [0, 1], [-0.5, 0.2]])


def norm2(x, A):
    return np.einsum("...i,ij,...j", x, np.linalg.inv(A), x)


@pytest.mark.parametrize("restart", [True, False])
def test_solid_and_its_multiplier(restart):
    rng = np.random.default_rng(0)
    game = LinearGame(X := ARMS / np.linalg.norm(ARMS, axis=1).max(), noise_var=0.1, prior_var=0.1)
    policy = SOLID(game, seed=0, beta="provable", restart=restart)
    # From 0, the bonus keeps the multiplier where it is.
    policy._multiplier = policy._multiplier + 9
    z, end, rates, moved = 30, 30, (0.5, 0.1), set()
    policy.tell([0], [0.3])
    V, response = np.eye(2) + np.outer(X[0], X[0]), 0.3 * X[0]
    omega, eta, count = policy.allocation[0].numpy(), policy._multiplier.item(), 1

    def beta(delta):
        return (math.sqrt(0.1 * (2 * math.log(1 / delta) + math.log(np.linalg.det(V)))) + 1) ** 2

    for t in range(2, 60):
        action, theta = int(policy.ask()), np.linalg.solve(V, response)
        second, first = np.argsort(X @ theta)[-2:]
        v = X[first] - X[second]
        assert (v @ theta) ** 2 / norm2(v, V) <= beta(1 / t)
        count += 1
        bonus = np.sqrt(beta(1 / count) * norm2(X, V))
        omega = omega * np.exp(rates[0] * (X @ theta + bonus + eta * bonus / 0.1))
        omega /= omega.sum()
        design = X.T @ np.diag(omega + 0.001 * (not restart)) @ X + 1e-9 * np.eye(2)
        slack = (v @ theta) ** 2 / norm2(v, design) + omega @ bonus - 1 / z
        moved.add(eta := np.clip(eta - rates[1] * slack, 0, 10))
        if count == end:
            z, end, rates = 221, end + 1632, (1632**-0.5,) * 2 if restart else (0.1, 0.5)
            omega, eta = (np.full(4, 0.25), 0) if restart else (omega, eta)
        y = X[action, 0] + 0.3 * rng.normal()
        policy.tell([action], [y])
        V, response = V + np.outer(X[action], X[action]), response + y * X[action]
        assert policy.allocation[0].numpy() == pytest.approx(omega, abs=1e-6)
        assert policy._multiplier.item() == pytest.approx(eta, abs=1e-6)
    assert len(moved) > 20


def test_bose_balances_the_plausible_arms_and_centres_its_estimate():
    X = ARMS / np.linalg.norm(ARMS, axis=1).max()
    policy, rng = BOSE(LinearGame(X, noise_var=1.0), seed=0), np.random.default_rng(0)
    G, response, sizes = np.eye(2), np.zeros(2), set()
    for t in range(1, 300):
        action, theta = int(policy.ask()), np.linalg.solve(G, response)
        assert policy.estimated_rewards[0].numpy() == pytest.approx(X @ theta)
        radius = 1 + math.sqrt(2 * math.log(1 + t / 2) + 2 * math.log(t / 0.05))
        kept = np.array([all((X - x) @ theta <= radius * norm2(X - x, G) ** 0.5) for x in X])
        pi = policy.distribution[0].numpy()
        spreads = norm2(X - pi @ X, G)
        assert pi[~kept].sum() == 0
        assert spreads[kept].max() <= 1.011 * pi @ spreads + 1e-12
        policy.tell([action], [y := X[action, 0] + math.sin(t) + rng.normal()])
        x = X[action] - pi @ X
        G, response = G + np.outer(x, x), response + y * x
        sizes.add(kept.sum())
    assert len(sizes) > 1


def test_semits():
    X = np.eye(2)
    policy = SemiTS(LinearGame(X, noise_var=1.0), seed=0, samples=20_000)
    G, response = np.eye(2), np.zeros(2)
    for _ in range(30):
        action, theta = int(policy.ask()), np.linalg.solve(G, response)
        assert policy.estimated_rewards[0].numpy() == pytest.approx(theta)
        pi, v = policy.distribution[0].numpy(), X[0] - X[1]
        assert pi[0] == pytest.approx(
            stats.norm.cdf(v @ theta / 2.716 / norm2(v, G) ** 0.5), abs=0.02
        )
        policy.tell([action], [y := 3.0 - 2 * action])
        centred = X - pi @ X
        G += np.outer(centred[action], centred[action]) + centred.T @ np.diag(pi) @ centred
        response += 2 * y * centred[action]


def noise_free(policy, theta, rounds):
    played = []
    for _ in range(rounds):
        played.append(actions := policy.ask())
        policy.tell(actions, policy.game.feedback[actions] @ torch.tensor(theta))
    return torch.stack(played).T.tolist()


# The pairs are 00, 01, 11, 12 and 22, so the observers are actions 1 and 3, and 0 is the best.
CHAIN, THETA = localized_dueling(torch.eye(3, dtype=torch.float64)), [1, 0, 0.5]


@pytest.mark.parametrize("schedule", ["worst-case", "logarithmic"])
def test_pege_follows_its_schedule(schedule):
    plan = ""
    for b in range(1, 6):
        sweeps, rest = (2, math.sqrt(b)) if schedule == "worst-case" else (b + 1, math.exp(b))
        plan += "ss" * sweeps + "g" * (math.floor(rest) + 1)
    policy = PEGE(CHAIN, 8, 0, schedule=schedule)
    runs = noise_free(policy, THETA, len(plan))
    assert {"".join("gs?s?"[a] for a in run) for run in runs} == {plan}
    assert {tuple(run[:4]) for run in runs} == {(1, 3, 1, 3), (3, 1, 3, 1)}
    rewards = policy.estimated_rewards[0]
    assert (rewards - rewards[2]).tolist() == pytest.approx([2, 1, 0, 0.5, 1])


def test_gcb_sweeps_until_the_lead_is_clear():
    plan, sweeps = "ss", 1
    while len(plan) < 200:
        level = math.log(len(plan)) + 2 * math.log(5)
        clear = math.sqrt(0.7 * level / sweeps) < 1
        plan, sweeps = plan + ("g" if clear else "ss"), sweeps + (not clear)
    (run,) = noise_free(GCB(CHAIN, seed=0, alpha=0.7), THETA, len(plan))
    assert "".join("gs?s?"[a] for a in run) == plan
    assert "gs" in plan


@pytest.mark.parametrize("make", [GCB, PEGE])
def test_sweepers_on_several_readings_and_on_none(make):
    game = full_information(torch.tensor(ARMS))
    assert (
        noise_free(make(game, seed=0, **{"alpha": 0.01} if make is GCB else {}), [0, 1.0], 4)[0][-1]
        == 2
    )
    with pytest.warns(UserWarning, match="hopeless"):
        blind = make(LinearGame(ARMS, torch.zeros(4, 1, 2)), seed=0)
    assert len(set(noise_free(blind, [0, 1.0], 9)[0])) == 1


def test_maxinp():
    game, rng = dueling(torch.tensor(ARMS)), np.random.default_rng(0)
    policy, V, response = MaxInP(game, seed=0, beta=4.0), np.eye(2), np.zeros(2)
    for _ in range(400):
        theta, action = np.linalg.solve(V, response), policy.ask()
        kept = [x for x in ARMS if all((x - ARMS) @ theta + 2 * norm2(x - ARMS, V) ** 0.5 >= 0)]
        v = np.subtract(*ARMS[game.pairs[action[0]]])
        widest = max(norm2(a - b, V) for a, b in itertools.product(kept, kept))
        assert norm2(v, V) == pytest.approx(widest)
        policy.tell(action, [y := v[0] - v[1] + 0.3 * rng.normal()])
        V, response = V + np.outer(v, v) / 0.1, response + y * v / 0.1
    assert game.pairs[action].tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("make", "game"), [(MaxInP, CHAIN), (MaxInP, LinearGame(ARMS)), (SOLID, CHAIN), (BOSE, CHAIN)]
)
def test_a_policy_that_cannot_play_says_which_can(make, game):
    with pytest.raises(ValueError, match=rf"{make.__name__} needs .* IDS, .* can play any"):
        make(game)


@pytest.mark.parametrize("make", [BOSE, SemiTS, GCB, PEGE])
def test_those_with_a_plan_refuse_other_actions(make):
    policy = make(LinearGame(ARMS), seed=0)
    with pytest.raises(ValueError, match=r"those that ask\(\) has just returned"):
        policy.tell((policy.ask() + 1) % 4, [0.0])


@pytest.mark.parametrize("make", [GCB, PEGE])
def test_sweepers_ignore_units(make):
    plain, units = LinearGame(torch.eye(2)), torch.tensor([1e6, 1e-6])
    scaled = LinearGame(0.01 * units.diag(), noise_var=1e-5)
    expected = noise_free(make(plain, 3, 0), [0.5, 1], 200)
    assert noise_free(make(scaled, 3, 0), [0.5e-6, 1e6], 200) == expected
