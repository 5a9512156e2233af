"""`compare` on a user's own game, and with their own policies."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from kids_bo.experiments import compare
from kids_bo.games import Ball, Box, ContextualGame, GLBGame, LinearGame, Simplex, apple_tasting
from kids_bo.policies import IDS

ARMS, THETA = [[1.0, 0.0], [0.0, 1.0]], [1.0, 0.25]
run = partial(compare, rounds=10, progress=False)


class Second:
    def __init__(self, game, runs, seed):
        self.ask = lambda *context: torch.ones(runs, dtype=torch.long)
        self.tell = lambda actions, observations: None


@pytest.mark.parametrize(
    ("game", "theta", "gap"),
    [
        (LinearGame(ARMS), THETA, 0.75),
        (LinearGame([ARMS] * 3), THETA, 0.75),
        (LinearGame(ARMS, constraint=Ball([0, 0], 2)), THETA, 0.75),
        (ContextualGame([ARMS, ARMS]), THETA, 0.75),
        (apple_tasting(), [0.2, 0.8], 0.6),
        (GLBGame(ARMS), THETA, 0.7310586 - 0.5621765),
        (GLBGame(ARMS, "poisson"), THETA, 2.7182818 - 1.2840254),
    ],
)
def test_each_kind_of_game(game, theta, gap):
    own = run(game, {"second": Second}, theta=theta)
    assert own.summary.loc["second", "regret"] == pytest.approx(10 * gap, abs=1e-5)
    assert run(game, "ids", theta=theta, rounds=100).summary.loc["ids", "regret"] < 40 * gap


def test_an_own_policy_meets_the_same_noise_and_its_name_stays_text(tmp_path):
    results = run("two-spheres", {r"a $\nope$": IDS}, runs=3, out=tmp_path)
    assert results.regret["regret"].equals(run("two-spheres", "ids", runs=3).regret["regret"])
    assert {path.name for path in tmp_path.iterdir()} == {"regret.png", "results.csv"}


def test_an_interrupted_own_policy_is_not_mixed_with_its_next_version(tmp_path):
    def stop(game, runs, seed):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("end-of-optimism", {"a": IDS, "b": stop}, out=tmp_path)
    again = run("end-of-optimism", {"a": Second, "b": Second}, out=tmp_path)
    assert again.summary["regret"].tolist() == pytest.approx([0.1, 0.1])


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (LinearGame(ARMS), {}, "Pass theta="),
        (LinearGame(ARMS), {"theta": [1.0]}, r"theta must have shape \(2,\)"),
        (LinearGame([ARMS] * 3), {"theta": THETA, "runs": 2}, "actions for 3 runs"),
        (LinearGame([ARMS] * 3), {"theta": THETA, "runs": 6}, "actions for 3 runs"),
        (LinearGame(ARMS).with_drift(), {"theta": THETA}, "has drift"),
        (GLBGame(ARMS, "identity"), {"theta": THETA}, "link is Identity"),
        (apple_tasting(), {"theta": THETA}, "sum to 1"),
        ("camelback", {"theta": THETA}, "theta belongs to a game"),
        ("branin", {"policies": {"a": IDS}}, "continuous"),
        ("dueling", {"policies": {"=A1": IDS}}, "start with a letter"),
        ("dueling", {"policies": {"a": IDS(LinearGame(ARMS))}}, "classes or functions"),
    ],
)
def test_bad_input(problem, options, message):
    with pytest.raises(ValueError, match=message):
        run(problem, **options)


@pytest.mark.parametrize("actions", [[-1, 0], [0], [0.5, 1], [0, 2], [[0], [1]], 1])
def test_an_own_policys_actions_are_checked(actions):
    def policy(game, runs, seed):
        return SimpleNamespace(ask=lambda: np.array(actions), tell=None)

    with pytest.raises(ValueError, match="The actions of 'mine' must"):
        run(LinearGame(ARMS), {"mine": policy}, theta=THETA, runs=2)


def test_a_label_may_stand_for_a_name():
    labelled, named = (run("end-of-optimism", each).regret for each in ({"a": "ucb"}, "ucb"))
    assert labelled["regret"].equals(named["regret"])


def test_a_truth_that_the_game_rules_out():
    with pytest.warns(UserWarning, match="Raise norm_bound"):
        run(LinearGame(ARMS), "ids", theta=[10, 11])
    for constraint in Box([0, 0], [1, 0.1]), Box([0, 0], [1, 0]), Simplex(2):
        with pytest.raises(ValueError, match="must lie in the game's constraint"):
            run(LinearGame(ARMS, constraint=constraint), theta=THETA)
