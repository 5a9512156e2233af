import pytest
import torch
from reference import conditioned, entropy_drop
from torch.testing import assert_close

from kids_bo import games, policies
from kids_bo.experiments.running.loop import play
from kids_bo.games import FiniteGame
from kids_bo.games.classics import blind_choice
from kids_bo.policies import IDS, ExploreThenCommit, Greedy
from kids_bo.problems.outcomes import OutcomeProblem


def test_the_belief_is_that_of_one_hot_readings_on_the_simplex():
    signals = torch.tensor([[5, -1, 9, 9], [0, 0, 1, 1], [3, 3, 3, 3]])
    game, S = (
        FiniteGame(torch.rand(3, 4), signals),
        signals[:, None] == torch.arange(-1, 10)[:, None],
    )
    # No signal tells the last two outcomes apart.
    with pytest.warns(UserWarning, match="hopeless"):
        policy = IDS(game, gain="logdet")
    plays = [(a, x) for a in range(3) for x in (0, 1, 2, 3, 3)]
    for a, x in plays:
        policy.tell([a], [signals[a, x]])
    policy.ask()
    maps, seen = torch.cat([S[a] for a, _ in plays]), torch.cat([S[a, :, x] for a, x in plays])
    prior = torch.full((4,), 0.25), 0.75 * (torch.eye(4) - 0.25)
    mean, covariance = conditioned(*prior, maps.double(), torch.full((165,), 0.5), seen.double())
    gains = [entropy_drop(covariance, own.double(), torch.full((11,), 0.5)) for own in S]
    assert_close(policy.estimated_rewards[0], game.rewards @ mean, atol=1e-5, rtol=0)
    assert_close(policy.gains[0], torch.stack(gains))


@pytest.mark.parametrize(
    "name", ["IDS", "AsymptoticIDS", "BayesianIDS", "GCB", "PEGE", "ExploreThenCommit"]
)
def test_the_best_price_is_found(name):
    game = games.dynamic_pricing(3)
    policy = getattr(policies, name)(game, 9, 0)
    play(OutcomeProblem(9, 0, game, 0.1 + torch.eye(3).repeat(3, 1)), policy, 300)
    assert policy.estimated_rewards.argmax(dim=-1).tolist() == [0, 1, 2] * 3


@pytest.mark.parametrize(
    "game", [blind_choice(), games.label_efficient(0), FiniteGame([[1], [0]], [[0], [0]])]
)
def test_a_trivial_game_costs_nothing(game):
    assert not play(OutcomeProblem(20, 0, game), IDS(game, 20, 0), 100).regret.any()


def test_a_hopeless_game_can_be_played_with_a_warning():
    game = FiniteGame(torch.eye(2), torch.zeros(2, 2))
    with pytest.warns(UserWarning, match="hopeless: no feedback tells actions 0 and 1 apart"):
        policy = IDS(game, 3, 0)
    assert play(OutcomeProblem(3, 0, game), policy, 10).regret.isfinite().all()


def test_a_hopeless_linear_game_warns_too():
    with pytest.warns(UserWarning, match="hopeless"):
        IDS(games.LinearGame(torch.eye(2), torch.zeros(2, 1, 2)))


def test_the_rewards_level_changes_nothing_and_the_estimate_stays_a_distribution():
    theta, played = torch.eye(8)[3], []
    for level in 0, 1e9:
        game = FiniteGame(torch.eye(8) + level, torch.ones(8, 8).triu())
        policy, problem = IDS(game, 10, 0), OutcomeProblem(10, 0, game, theta)
        for _ in range(20):
            played.append(actions := policy.ask())
            policy.tell(actions, problem.observe(actions))
            assert policy.estimated_rewards.min() >= level
    assert_close(played[:20], played[20:])


def test_an_impossible_signal_is_named_and_changes_nothing():
    policy = IDS(games.apple_tasting(), 2, 0)
    with pytest.raises(ValueError, match=r"Action 0 gives the signals \[0\], but run 1 has 1"):
        policy.tell([1, 0], [1, 1])
    assert (policy.estimated_rewards == -0.5).all()


def test_explore_then_commit_and_greedy():
    game = games.dynamic_pricing(3)
    committed, greedy, played = ExploreThenCommit(game, explore=5), Greedy(game), []
    for round_ in range(30):
        played.append(action := int(committed.ask()))
        committed.tell([action], [game.signals[action, 2 * (round_ < 5)]])
    assert played == [1, 2, 1, 2, 1] + [2] * 25
    for _ in range(9):
        greedy.tell([1], [0])
    assert greedy.ask() == 0


def test_outcomes_follow_their_distribution():
    problem = OutcomeProblem(4000, 0, games.dynamic_pricing(3), torch.tensor([0.2, 0.5, 0.3]))
    assert problem.observe(torch.full((4000,), 1)).double().mean() == pytest.approx(0.8, abs=0.02)
    assert problem.regret(torch.full((4000,), 2))[0] == pytest.approx(1.4 - 0.7)
