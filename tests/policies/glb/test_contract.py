"""What every policy on a `GLBGame` promises."""

import pickle
from functools import partial

import pytest
import torch
from torch.testing import assert_close

from kids_bo.games import GLBGame, LinearGame
from kids_bo.policies import GLMUCB, IDS, OFUGLB, UCB, ECOLog, EllipsoidUCB

POLICIES = {
    "ids": IDS,
    "ofuglb": OFUGLB,
    "likelihood-ratio": partial(OFUGLB, confidence="likelihood-ratio"),
    "glm-ucb": GLMUCB,
    "provable": partial(GLMUCB, beta="provable"),
    "ellipsoid": EllipsoidUCB,
    "ecolog": ECOLog,
    "thompson": partial(ECOLog, thompson=True),
}
each_policy = pytest.mark.parametrize("make", POLICIES.values(), ids=POLICIES)
ARMS = torch.tensor([[1.0, 0.0], [0.1, 0.8], [-0.9, 0.1], [0.3, -0.5]], dtype=torch.float64)


def history(policy, rounds=15, reward=lambda arms: (3 * arms[:, 0]).sigmoid(), context=None):
    played = []
    for _ in range(rounds):
        played.append(actions := policy.ask(context))
        policy.tell(actions, reward(ARMS[actions]))
    return torch.stack(played)


@each_policy
def test_it_learns_and_a_seed_fixes_the_run(make):
    state, policy = torch.get_rng_state(), make(GLBGame(ARMS), 3, 0)
    first = history(policy, 30)
    assert torch.equal(state, torch.get_rng_state())
    assert (policy.estimated_rewards.argmax(dim=-1) == 0).all()
    assert torch.equal(history(pickle.loads(pickle.dumps(policy)), 3), history(policy, 3))
    torch.set_default_dtype(torch.float32)
    assert torch.equal(
        first, history(make(GLBGame(ARMS * 2.0**30, norm_bound=5 / 2**30), 3, 0), 30)
    )


@each_policy
def test_the_same_arms_as_contexts_give_the_same_belief(make):
    fixed, changing = (make(GLBGame(ARMS), 2, 0, discount=0.3) for _ in range(2))
    for actions in history(fixed, 20):
        changing.tell(3 - actions, (3 * ARMS[actions, 0]).sigmoid(), ARMS.flip(0))
    assert_close(changing.estimate, fixed.estimate, atol=1e-4, rtol=0)
    assert changing._loss.counts.shape[-1] <= 4 + 12
    assert changing.ask(torch.rand(2, 9, 2)).shape == (2,)


@each_policy
@pytest.mark.parametrize("link", ["logistic", "poisson"])
@pytest.mark.parametrize(
    ("arms", "bound", "reward"),
    [
        pytest.param(ARMS, 30, lambda arms: arms[:, 0] > 0, id="separable"),
        pytest.param(ARMS, 30, lambda arms: 0 * arms[:, 0], id="all zero"),
        pytest.param(
            ARMS * torch.tensor([[0], [1], [1], [1]]), 5, lambda a: a[:, 0] > 0, id="zero arm"
        ),
        pytest.param(0 * ARMS[:1], 5, lambda arms: arms[:, 0] > 0, id="one zero arm"),
        pytest.param(100 * ARMS, 30, lambda arms: arms[:, 1] > 0, id="long arms"),
        pytest.param(ARMS, 1e-3, lambda arms: arms[:, 0] > 0, id="small bound"),
    ],
)
def test_hard_inputs_stay_finite(make, link, arms, bound, reward):
    policy = make(GLBGame(arms, link, bound), 2, 0)
    history(policy, 10, reward)
    assert policy.estimated_rewards.isfinite().all()
    assert (policy.estimate.norm(dim=-1) <= bound * (1 + 1e-9)).all()
    if hasattr(policy, "optimistic_values"):
        assert (policy.optimistic_values() >= policy.estimate @ arms.T - 1e-9).all()
    if hasattr(policy, "gains"):
        assert torch.stack([policy.gaps, policy.gains]).isfinite().all()


@each_policy
def test_counts_far_beyond_the_norm_bound(make):
    policy = make(GLBGame(ARMS, "poisson", 2), 2, 0)
    history(policy, 10, lambda arms: 1e9 * arms[:, 0].abs())
    assert_close(policy.estimate.norm(dim=-1), torch.full((2,), 2.0))


@each_policy
@pytest.mark.parametrize(
    ("link", "actions", "rewards", "message"),
    [
        ("logistic", [0, 1], [1, 1.5], r"lie in \[0, 1\] .* rewards\[1\] is 1.5"),
        ("poisson", [0, 1], [-2, 1], r"at least 0 .* rewards\[0\] is -2"),
        ("identity", [0, 1], [0, torch.nan], r"rewards\[1\] is nan"),
        ("poisson", [0, 4], [0, 0], r"actions\[1\] is 4"),
    ],
)
def test_a_refused_tell_changes_nothing(make, link, actions, rewards, message):
    policy, twin = (make(GLBGame(ARMS, link), 2, 0) for _ in range(2))
    with pytest.raises(ValueError, match=message):
        policy.tell(actions, rewards)
    assert torch.equal(history(policy, 4), history(twin, 4))


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: GLBGame(ARMS, "logit"), "Unknown link 'logit'; did you mean 'logistic'"),
        (lambda: UCB(GLBGame(ARMS)), "IDS, OFUGLB, .* can play a GLBGame"),
        (lambda: OFUGLB(LinearGame(ARMS)), "needs a GLBGame"),
        (lambda: IDS(GLBGame(ARMS), discount=0), "discount must be"),
        (lambda: IDS(GLBGame(ARMS)).ask(torch.ones(3, 3)), "context must have shape"),
        (lambda: ECOLog(GLBGame(ARMS, "poisson"), restricted=True), "need the logistic link"),
    ],
)
def test_bad_arguments(act, message):
    with pytest.raises(ValueError, match=message):
        act()


@pytest.mark.parametrize("bound", [5, 30])
def test_restricted_ecolog_learns_under_a_wide_bound(bound):
    policy = ECOLog(GLBGame(torch.eye(2), norm_bound=bound), restricted=True)
    for round_ in range(20):
        policy.tell([round_ % 2], [round_ % 2])
    assert policy.estimated_rewards[0, 0] < 0.3 < 0.7 < policy.estimated_rewards[0, 1]


@pytest.mark.parametrize("link", ["logistic", "poisson"])
def test_an_arm_that_gives_only_zeros_is_dropped_under_a_wide_bound(link):
    policy, played = OFUGLB(GLBGame([[1, 0], [0, 0.9]], link, 30), seed=0), []
    for _ in range(100):
        policy.tell(action := policy.ask(), action)
        played.append(int(action))
    assert played.count(0) < 20


def test_changing_arms_are_never_mistaken_for_the_games_own():
    game, arms = GLBGame(torch.eye(2)), [[0, 1], [0, -1]]
    policy = IDS(game, seed=0)
    assert isinstance(policy, IDS)
    policy.tell(action := policy.ask(arms), [1])
    with pytest.raises(ValueError, match="as context="):
        policy.tell(action, [1])
    policy.tell(action, [1], context=arms)
    assert policy.estimate[0, 0] == 0
    policy = OFUGLB(game, confidence="variance-sensitive")
    with pytest.raises(ValueError, match="not convex"):
        policy.ask(arms)
    policy.tell([0], [1])
    assert policy.estimate[0, 1] == 0


@pytest.mark.parametrize("bound", [1e-200, 1e200])
@pytest.mark.parametrize("kind", [IDS, OFUGLB, ECOLog])
def test_extreme_bounds_do_not_raise(kind, bound):
    policy = kind(GLBGame(torch.eye(2), norm_bound=bound), seed=0)
    for _ in range(5):
        policy.tell(action := policy.ask(), action)
    assert policy.estimate.isfinite().all()


def test_refusals_name_the_digits_and_the_keywords():
    with pytest.raises(ValueError, match=r"is 1\.0000001\."):
        IDS(GLBGame(torch.eye(2))).tell([0], [1.0000001])
    with pytest.raises(ValueError, match="unknown name 'beta'"):
        IDS(GLBGame(torch.eye(2)), beta=2)
