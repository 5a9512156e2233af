import cvxpy as cp
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from reference import conditioned, entropy_drop, slow_gaps
from torch.testing import assert_close

from kids_bo import policies
from kids_bo.experiments import compare
from kids_bo.games import Box, ContextualGame, LinearGame
from kids_bo.ids import contextual_distribution
from kids_bo.policies import IDS, ContextualIDS

CHANCES = torch.tensor([0.5, 0.3, 0.2], dtype=torch.float64)
entries = st.integers(1, 3).map(float) | st.floats(0.05, 5)


def ratio(gaps, gains, marginals):
    assert_close(marginals.sum(dim=-1), torch.ones(3))
    return float((CHANCES @ (marginals * gaps)).sum() ** 2 / (CHANCES @ (marginals * gains)).sum())


@given(st.lists(entries, min_size=24, max_size=24), st.booleans())
def test_the_exact_solver_matches_a_convex_one(numbers, blind):
    gaps, gains = torch.tensor(numbers).view(2, 3, 4)
    gains = gains**2 * torch.tensor([[not blind], [1], [1]])
    p = cp.Variable((3, 4), nonneg=True)
    gap, gain = (
        cp.sum(cp.multiply(p, (CHANCES[:, None] * each).numpy())) for each in (gaps, gains)
    )
    least = cp.Problem(cp.Minimize(cp.quad_over_lin(gap, gain)), [cp.sum(p, 1) == 1]).solve()
    assert ratio(gaps, gains, contextual_distribution(gaps, gains, CHANCES)) == pytest.approx(
        least, rel=1e-4
    )


def test_frank_wolfe_approaches_it_from_above():
    gaps = 0.05 + torch.rand(5, 3, 30)
    gains = gaps**3 * torch.rand(5, 3, 30)
    exact, near = (
        contextual_distribution(gaps, gains, CHANCES, m) for m in ("exact", "frank-wolfe")
    )
    assert ((exact > 0).sum(dim=(1, 2)) <= 4).all()
    for row in zip(gaps, gains, exact, near, strict=True):
        assert 1 <= ratio(*row[:2], row[3]) / ratio(*row[:3]) <= 1.02


def test_without_gain_or_gap_or_chance_the_greedy_action_is_played():
    gaps, gains = torch.tensor([[[0.5, 1], [2, 1]], [[0, 9], [9, 0]]])
    greedy = [[1, 0], [0, 1]]
    assert contextual_distribution(gaps, 0 * gains, [0.5, 0.5]).tolist() == greedy
    assert contextual_distribution(gaps - gaps.amin(-1, True), gains, [0.5, 0.5]).tolist() == greedy
    assert contextual_distribution(gaps, gains, [1, 0]).tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize("gain", ["logdet", "directed"])
def test_gaps_and_gains_match_one_dense_posterior(gain):
    X, M, noise = torch.randn(3, 4, 3), torch.randn(3, 4, 2, 3), 0.5 + torch.rand(3, 4)
    game = ContextualGame(X, M, noise, probabilities=CHANCES)
    joint, conditional = ContextualIDS(game, 2, gain=gain), IDS(game, 2, gain=gain)
    z, a, y = torch.randint(3, (7,)), torch.randint(4, (7,)), torch.randn(7, 2)
    for policy in joint, conditional:
        for context, action, reading in zip(z, a, y, strict=True):
            policy.tell([0, action], [0 * reading, reading], [0, context])
        policy.ask([0, 2])
    seen = M[z, a].flatten(0, 1), noise[z, a].repeat_interleave(2), y.flatten()
    mean, C = conditioned(torch.zeros(3), torch.eye(3), *seen)
    gaps = torch.stack([slow_gaps(own @ mean, own @ C @ own.T, 4) for own in X])

    def gains_about(own):
        leads = [w for w in own - own[(own @ mean).argmax()] if w.any()]
        target = max(leads, key=lambda w: w @ mean + 2 * (w @ C @ w).sqrt())
        pairs = zip(M.flatten(0, 1), noise.flatten(), strict=True)
        drops = [
            entropy_drop(C, maps, v.expand(2), target if gain == "directed" else None)
            for maps, v in pairs
        ]
        return torch.stack(drops).view(3, 4)

    stakes, gains = CHANCES * gaps.amin(dim=-1), torch.stack([gains_about(own) for own in X])
    assert_close(joint.estimated_rewards[1], X @ mean)
    assert_close(joint.gaps[1], gaps)
    assert_close(joint.gains[1], (stakes[:, None, None] * gains).sum(dim=0) / stakes.sum())
    assert_close((conditional.gaps[1], conditional.gains[1]), (gaps[2], gains[2, 2]))


@pytest.mark.parametrize("constraint", [None, Box([-1, -1], [1, 1])])
@pytest.mark.parametrize(
    "name", ["ContextualIDS", "IDS", "BayesianIDS", "UCB", "EI", "ThompsonSampling", "Greedy"]
)
def test_each_context_gets_its_own_best_action(name, constraint):
    X = torch.stack(
        [torch.tensor([[1.0, 0], [-1, 0.3], [-0.5, -0.5]]).roll(z, 0) for z in range(3)]
    )
    policy = getattr(policies, name)(ContextualGame(X, noise_var=0.01, constraint=constraint), 6, 0)
    for _ in range(40):
        actions = policy.ask(context := torch.randint(3, (6,)))
        policy.tell(actions, X[context, actions, 0])
    assert torch.equal(actions, context)


def test_only_contextual_ids_learns_from_another_context():
    regret = compare("other-context", "ids,ids-conditional", rounds=400, progress=False).summary
    assert regret["regret"]["ids"] < 15 < 80 < regret["regret"]["ids-conditional"]


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda game: ContextualGame(torch.ones(2, 2, 2), probabilities=[0.5, 0.6]), "sum to 1.1"),
        (lambda game: ContextualGame(torch.ones(2, 2, 2), probabilities=[2, -1]), r"\[1\] is -1"),
        (lambda game: IDS(game).ask(), r"Call ask\(context\)"),
        (lambda game: IDS(game).tell([0], [0]), "needs a context"),
        (lambda game: IDS(game).ask(2), "context must be integers from 0 to 1, but it is 2"),
        (lambda game: IDS(game).tell([3], [0], 0), "actions must be integers from 0 to 2"),
        (lambda game: IDS(LinearGame(torch.eye(2))).ask(0), "Leave it out"),
        (lambda game: ContextualIDS(LinearGame(torch.eye(2))), "needs a ContextualGame"),
        (lambda game: policies.SOLID(game), "takes no contexts. ContextualIDS, IDS"),
    ],
)
def test_bad_input(act, message):
    with pytest.raises(ValueError, match=message):
        act(ContextualGame(torch.rand(2, 3, 2)))
