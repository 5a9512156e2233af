"""Each policy's decision, against one dense posterior over the parameter and every round's bias."""

import itertools
import math
from functools import partial

import pytest
import torch
from reference import conditioned, entropy_drop, least_ratio, slow_gaps
from scipy import integrate, stats
from torch.testing import assert_close

from kids_bo.games import LinearGame
from kids_bo.policies import EI, IDS, UCB, BayesianIDS, OnePointIDS, ThompsonSampling, TwoPointIDS

K, D, ROUNDS = 6, 3, 8


def random_game(m=None, drift_var=None):
    feedback = None if m is None else torch.randn(K, m, D)
    game = LinearGame(torch.randn(K, D), feedback, 0.5 + torch.rand(K), norm_bound=1.5)
    return game if drift_var is None else game.with_drift(drift_var)


def teach(policy):
    """Return the belief after random readings, and the rewards and next feedback as maps of it."""
    game, m = policy.game, policy.game.feedback.shape[1]
    times = torch.arange(ROUNDS + 1.0)
    walk = torch.zeros(ROUNDS + 1, ROUNDS + 1)
    if game.drift_var is not None:
        walk = game.reading_var + game.drift_var * torch.minimum(times, times[:, None])
    prior = torch.block_diag(1.5**2 * torch.eye(D), walk)
    maps = [torch.cat([game.feedback, at.expand(K, m, -1)], -1) for at in torch.eye(ROUNDS + 1)]
    actions, readings = torch.randint(K, (ROUNDS,)), 0.3 * torch.randn(ROUNDS, m)
    for action, reading in zip(actions, readings, strict=True):
        policy.tell(action[None], reading[None])
    seen = torch.cat([maps[t][action] for t, action in enumerate(actions)])
    noise = game.noise_var[actions].repeat_interleave(m)
    belief = conditioned(torch.zeros(len(prior)), prior, seen, noise, readings.flatten())
    return *belief, torch.cat([game.features, torch.zeros(K, ROUNDS + 1)], -1), maps[-1]


def target_of(mean, covariance, rewards, beta):
    differences = rewards - rewards[(rewards @ mean).argmax()]
    rivals = [w for w in differences if w.any()]
    return max(rivals, key=lambda w: w @ mean + (beta * w @ covariance @ w).sqrt())


@pytest.mark.parametrize("drift_var", [None, 0.2])
@pytest.mark.parametrize("m", [None, 1, 3])
@pytest.mark.parametrize("gain", ["logdet", "directed"])
def test_ids(gain, m, drift_var):
    game = random_game(m, drift_var)
    policy = IDS(game, beta=3.0, gain=gain, method="exact")
    mean, covariance, rewards, feedback = teach(policy)
    policy.ask()
    target = target_of(mean, covariance, rewards, 3.0) if gain == "directed" else None
    noise = game.noise_var[:, None].expand(K, m or 1)
    gains = torch.stack([entropy_drop(covariance, feedback[a], noise[a], target) for a in range(K)])
    gaps = slow_gaps(rewards @ mean, rewards @ covariance @ rewards.T, 3.0)
    assert_close(policy.estimated_rewards[0], rewards @ mean)
    assert_close(policy.gaps[0], gaps)
    assert_close(policy.gains[0], gains)
    played = policy.distribution[0]
    assert (played @ gaps) ** 2 / (played @ gains) == pytest.approx(least_ratio(gaps, gains), 1e-4)


@pytest.mark.parametrize("exponent", [1.2, 8.0])
def test_the_exponent_is_the_power_of_the_gap_in_the_ratio(exponent):
    """The best action teaches little, so it is mixed with one that costs and teaches more."""
    game = LinearGame(torch.eye(2), torch.eye(2)[:, None], torch.tensor([1.0, 1e-3]))
    policy = IDS(game, beta=1.2, gain="logdet", method="exact", exponent=exponent)
    for _ in range(100):
        policy.tell(torch.tensor([0]), torch.tensor([[1.0]]))
    policy.ask()
    gaps, gains, played = policy.gaps[0], policy.gains[0], policy.distribution[0]
    least = least_ratio(gaps, gains, exponent)
    assert (played @ gaps) ** exponent / (played @ gains) / least == pytest.approx(1, 1e-3)


@pytest.mark.parametrize("drift_var", [None, 0.2])
@pytest.mark.parametrize("seed", range(5))
def test_ucb_and_ei_use_the_variance_of_the_reading(seed, drift_var):
    torch.manual_seed(seed)
    game = random_game(drift_var=drift_var)
    for policy in UCB(game, beta=2.0), EI(game):
        mean, covariance, rewards, feedback = teach(policy)
        means, stds = rewards @ mean, (feedback @ covariance @ feedback.mT).flatten().sqrt()
        scores = means + math.sqrt(2) * stds
        if isinstance(policy, EI):
            excesses = stats.norm(means - means.max(), stds)
            scores = integrate.quad_vec(lambda y, p=excesses: y * p.pdf(y), 0, 30)[0]
        assert policy.ask() == scores.argmax()


@pytest.mark.parametrize("gap", ["pairwise", "interval", "gap-dependent"])
@pytest.mark.parametrize("beta", [0.01, 3.0])
def test_the_other_gaps(gap, beta):
    policy = IDS(random_game(), beta=beta, gap=gap)
    mean, covariance, rewards, _ = teach(policy)
    policy.ask()

    def upper(w):
        return w @ mean + (beta * w @ covariance @ w).sqrt()

    expected = [max(upper(b) for b in rewards) + upper(-a) for a in rewards]
    if gap == "pairwise":
        expected = [max(upper(b - a) for b in rewards) for a in rewards]
    elif gap == "gap-dependent":
        g = int((rewards @ mean).argmax())
        clear = all(upper(rewards[b]) < -upper(-rewards[g]) for b in range(K) if b != g)
        assert clear == (beta < 1)
        expected[g] *= not clear
    assert_close(policy.gaps[0], torch.stack(expected))


@pytest.mark.parametrize("m", [None, 2])
@pytest.mark.parametrize("gain", ["ucb", "plausible"])
def test_the_other_directions(gain, m):
    game = random_game(m)
    policy = IDS(game, beta=3.0, gain=gain)
    mean, covariance, rewards, feedback = teach(policy)
    policy.ask()

    def upper(w):
        return w @ mean + (3 * w @ covariance @ w).sqrt()

    plausible = [a for a in rewards if all(upper(a - b) >= 0 for b in rewards)]
    differences = [a - b for a, b in itertools.product(plausible, plausible)]
    target = max(differences, key=lambda w: w @ covariance @ w)
    target = max(rewards, key=upper) if gain == "ucb" else target
    noise = game.noise_var[:, None].expand(K, m or 1)
    gains = [entropy_drop(covariance, feedback[a], noise[a], target) for a in range(K)]
    assert_close(policy.gains[0], torch.stack(gains))


def test_a_gain_of_ones_own_is_used_and_checked():
    game = random_game()
    policy = IDS(game, 2, gain=lambda now: now.reward_variance)
    policy.ask()
    assert_close(policy.gains[1], 1.5**2 * game.features.square().sum(dim=-1))
    with pytest.raises(ValueError, match=r"gain\(snapshot\) must not be negative"):
        IDS(game, gain=lambda now: -now.reward_variance).ask()
    with pytest.raises(ValueError, match=r"gap\(snapshot\) must have shape \(1, 6\)"):
        IDS(game, gap=lambda now: now.reward_variance[0]).ask()


@pytest.mark.parametrize("weighted", [True, False])
def test_the_provable_radius_is_lemma_3_2(weighted):
    X, noise_var, actions = torch.randn(K, D), 0.5 + torch.rand(K), torch.randint(K, (9,))
    game = LinearGame(X, noise_var=noise_var, norm_bound=2.0, prior_var=1 / 3)
    policy = UCB(game, beta="provable", delta=0.1, weighted=weighted)
    for action in actions:
        policy.tell([action], [0.0])
    weights = 1 / (noise_var if weighted else noise_var.max().expand(K))[actions]
    W = 3 * torch.eye(D) + X[actions].T @ (weights[:, None] * X[actions])
    root = (2 * math.log(10) + W.logdet() - D * math.log(3)).sqrt() + math.sqrt(3) * 2
    assert policy._beta().item() == pytest.approx(root**2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beta": "provible"}, "did you mean 'provable'"),
        ({"beta": -1}, "beta must be a finite number"),
        ({"delta": 0.1}, "Pass beta='provable'"),
        ({"beta": "provable", "delta": 2}, "delta must be a probability"),
        ({"gain": "log-det"}, "did you mean 'logdet'"),
        ({"gap": "relax"}, "did you mean 'relaxed'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        IDS(random_game(), **options)


def test_thompson_sampling_plays_each_action_as_often_as_it_is_optimal():
    policy = ThompsonSampling(LinearGame(torch.eye(2), noise_var=[1.0, 0.25]), 20_000, 0)
    for action in 0, 1:
        policy.tell(torch.full((20_000,), action), torch.ones(20_000))
    chance = stats.norm.cdf((0.8 - 0.5) / math.sqrt(0.5 + 0.2))
    assert policy.ask().double().mean() == pytest.approx(chance, abs=0.01)


@pytest.mark.parametrize("m", [None, 2])
def test_bayesian_ids_has_the_variance_gain(m):
    game = random_game(m)
    policy = BayesianIDS(game, seed=0, samples=200_000)
    mean, covariance, *_ = teach(policy)
    policy.ask()
    thetas = torch.distributions.MultivariateNormal(mean[:D], covariance[:D, :D]).sample([200_000])
    best, winners = (thetas @ game.features.T).max(dim=-1)
    gains = sum(
        (winners == c).double().mean()
        * (game.feedback @ (thetas[winners == c].mean(dim=0) - mean[:D])).square().sum(dim=-1)
        for c in winners.unique()
    )
    assert_close(policy.gaps[0], best.mean() - game.features @ mean[:D], atol=0.01, rtol=0.01)
    assert_close(policy.gains[0], gains / game.noise_var, atol=0.002, rtol=0.04)


def test_ids_draws_from_its_distribution():
    game = LinearGame([[1.0], [-1.0]], feedback=[[[0.0]], [[1.0]]], noise_var=1.0)
    policy = IDS(game, runs=4000, seed=0)
    policy.tell(torch.ones(4000), torch.full((4000,), 2.4))
    share = policy.ask().double().mean()
    assert 0.05 < policy.distribution[0, 1] < 0.95
    assert share == pytest.approx(float(policy.distribution[0, 1]), abs=0.02)


def test_rows_that_read_nothing_say_nothing_of_the_bias():
    padded = torch.tensor([[[1.0, 0.0], [0.0, 0.0]], [[0.0, 1.0], [0.0, 0.0]]])
    plain = IDS(LinearGame(torch.eye(2)).with_drift())
    policy = IDS(LinearGame(torch.eye(2), padded).with_drift())
    plain.tell([0], [1.0])
    policy.tell([0], [[1.0, 0.0]])
    assert_close(policy.estimated_rewards, plain.estimated_rewards)


def test_beta_may_follow_a_schedule():
    rounds = []
    policy = UCB(random_game(), beta=lambda t: rounds.append(t) or 1.0)
    for _ in range(3):
        policy.tell(policy.ask(), [0.0])
    assert rounds[-3:] == [1, 2, 3]


def test_a_nearly_flat_prior_works_and_a_flatter_one_warns():
    policy = UCB(LinearGame(torch.eye(2), noise_var=0.1, norm_bound=1e5))
    for reading in 1.0, 2.0, 6.0:
        policy.tell([0], [reading])
    assert policy.estimated_rewards[0, 0] == pytest.approx(3, rel=1e-4)
    with pytest.warns(UserWarning, match="Lower norm_bound"):
        UCB(LinearGame(torch.eye(2), noise_var=0.1, norm_bound=1e8))


def test_the_estimate_stays_exact_in_a_long_run():
    game = LinearGame(torch.randn(K, D), noise_var=0.1)
    policy, actions, readings = UCB(game), torch.randint(2, (5000,)), torch.randn(5000)
    for action, reading in zip(actions, readings, strict=True):
        policy.tell(action[None], reading[None])
    X = game.features[actions]
    solved = torch.linalg.solve(X.T @ X + 0.1 * torch.eye(D), X.T @ readings)
    assert_close(policy.estimated_rewards[0], game.features @ solved)


@pytest.mark.parametrize("gain", ["logdet", "directed"])
def test_two_point_ids_is_algorithm_9(gain):
    game = random_game()
    policy = TwoPointIDS(game, beta=4.0, gain=gain, bias_step=0.5)
    first, second = torch.randint(K, (2, 10))
    readings = 0.3 * torch.randn(10, 2) + 100 * torch.randn(10, 1)
    for action, reading in zip(
        torch.stack([first, second], 1).flatten(), readings.flatten(), strict=True
    ):
        policy.tell(action[None], reading[None])
    policy.ask()
    arms, noise = game.features, game.noise_var[:, None] + game.noise_var + 0.25
    duels, outcomes = arms[first] - arms[second], readings[:, 0] - readings[:, 1]
    mean, covariance = conditioned(
        torch.zeros(D), 1.5**2 * torch.eye(D), duels, noise[first, second], outcomes
    )
    gaps, g = slow_gaps(arms @ mean, arms @ covariance @ arms.T, 4.0), (arms @ mean).argmax()
    target = target_of(mean, covariance, arms, 4.0) if gain == "directed" else None
    gains = [
        entropy_drop(covariance, arms[g] - arms[c, None], noise[g, c, None], target)
        for c in range(K)
    ]
    assert_close(policy.gaps[0], gaps[g] + gaps)
    assert_close(policy.gains[0], torch.stack(gains))
    c = policy.distribution[0].index_fill(0, g, 0).argmax()
    assert policy.distribution[0, c] == pytest.approx(min(2 * gaps[g] / (gaps[c] - gaps[g]), 1))


@pytest.mark.parametrize(
    ("make", "biases"), [(TwoPointIDS, [5.0, 8.0]), (partial(OnePointIDS, bias_bound=3.0), [2.0])]
)
def test_reductions_cancel_the_bias_on_average(make, biases):
    # With a flat prior and two arms, the first duel's estimate is the difference that it saw.
    policy = make(LinearGame(torch.eye(2), norm_bound=1e3), 20_000, 0)
    for bias in biases:
        actions = policy.ask()
        policy.tell(actions, torch.tensor([1.0, 0.3])[actions] + bias)
    difference = policy.estimated_rewards @ torch.tensor([1.0, -1.0])
    assert difference.std() > 2
    assert difference.mean() == pytest.approx(0.7, abs=0.1)


def test_reductions_refuse_what_they_cannot_use():
    with pytest.raises(ValueError, match=r"has feedback maps\. IDS, .* can play any"):
        TwoPointIDS(random_game(m=2))
    policy = OnePointIDS(random_game())
    with pytest.raises(ValueError, match=r"those that ask\(\) has just returned"):
        policy.tell((policy.ask() + 1) % K, [0.0])


@pytest.mark.parametrize(("make", "m"), [(IDS, 1), (TwoPointIDS, None)])
def test_gaps_that_need_the_rewards_level_are_refused_without_it(make, m):
    with pytest.raises(ValueError, match="Use 'relaxed'"):
        make(random_game(m), gap="interval")


def test_draws_are_independent_of_a_simulation_with_the_same_seed():
    actions = UCB(LinearGame(torch.eye(2)), 4000, seed=0).ask()
    noise = torch.rand(4000, generator=torch.Generator().manual_seed(0))
    assert torch.corrcoef(torch.stack([actions, noise]))[0, 1].abs() < 0.06
