"""What every policy promises. A policy is tested by being exported."""

import copy
import pickle

import pytest
import torch

from kids_bo import policies
from kids_bo.games import LinearGame

# Those that need a special game are tested apart.
SPECIAL = "Snapshot", "MaxInP", "ContextualIDS", "ECOLog", "EllipsoidUCB", "GLMUCB", "OFUGLB"
NAMES = [name for name in policies.__all__ if name not in SPECIAL]
pytestmark = pytest.mark.parametrize("make", [getattr(policies, name) for name in NAMES])
ARMS = [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.5, 0.5]]


def history(policy, rounds=30, scale=1.0, between=lambda: None):
    noise, played = torch.Generator().manual_seed(1), []
    rewards = policy.game.features[..., 0].expand(policy.runs, -1)
    for _ in range(rounds):
        actions = policy.ask()
        assert (actions.shape, actions.dtype) == ((policy.runs,), torch.long)
        between()
        error = 0.3 * torch.randn(policy.runs, generator=noise, dtype=torch.float64)
        policy.tell(actions, scale * (rewards[torch.arange(policy.runs), actions] + error))
        played.append(actions)
    return torch.stack(played)


def test_finds_the_best_arm_of_each_run(make):
    arms = torch.stack([torch.tensor(ARMS).roll(run, dims=0) for run in range(16)])
    policy = make(LinearGame(arms), runs=16, seed=0)
    late = history(policy, rounds=500)[-100:]
    assert torch.equal(policy.estimated_rewards.argmax(dim=-1), torch.arange(16) % 4)
    # These three keep exploring by design, for far longer.
    least = 0.4 if make in (policies.BOSE, policies.PEGE, policies.SOLID) else 0.85
    assert (late == torch.arange(16) % 4).double().mean() > least


def test_a_seed_alone_fixes_the_run(make):
    state = torch.get_rng_state()
    first = history(make(LinearGame(ARMS), 5, seed=3))
    assert torch.equal(state, torch.get_rng_state())
    torch.set_default_dtype(torch.float32)
    with torch.no_grad():
        again = history(make(LinearGame(torch.tensor(ARMS)), 5, 3), between=lambda: torch.rand(1))
    assert torch.equal(first, again)
    other = history(make(LinearGame(ARMS), 5, seed=4))
    assert torch.equal(first, other) == (make is policies.ExploreThenCommit)


@pytest.mark.parametrize("scale", [1e-12, 1e9])
def test_units_do_not_matter(make, scale):
    scaled = LinearGame(ARMS, noise_var=0.1 * scale**2, norm_bound=scale).with_drift()
    plain = LinearGame(ARMS).with_drift()
    assert torch.equal(history(make(scaled, 3, 0), scale=scale), history(make(plain, 3, 0)))


@pytest.mark.parametrize(
    "game",
    [
        pytest.param(LinearGame([[1.0, 0.0]]), id="one action"),
        pytest.param(LinearGame(ARMS + ARMS), id="duplicates"),
        pytest.param(LinearGame([[1.0, 1.0], [1.0, -1.0]]), id="tied optima"),
        pytest.param(LinearGame([[1.0, 0, 0], [0.5, 0.5, 0]]), id="no span"),
        pytest.param(LinearGame(torch.zeros(3, 2)), id="zero features"),
        pytest.param(LinearGame(ARMS, noise_var=1e-30), id="no noise"),
    ],
)
@pytest.mark.filterwarnings("ignore:noise_var is below")
def test_degenerate_games_stay_finite(make, game):
    policy = make(game, 4, 0)
    history(policy)
    assert policy.estimated_rewards.isfinite().all()
    if hasattr(policy, "gaps"):
        assert torch.stack([policy.gaps, policy.gains]).isfinite().all()
    if hasattr(policy, "distribution"):
        assert torch.allclose(policy.distribution.sum(dim=-1), torch.ones(4))


@pytest.mark.parametrize(
    ("actions", "observations", "message"),
    [
        ([0, 4], [0, 0], r"integers from 0 to 3, but actions\[1\] is 4"),
        ([-1, 0], [0, 0], "integers from 0 to 3"),
        ([0.5, 0], [0, 0], "integers from 0 to 3"),
        ([0], [0, 0], r"actions must have shape \(2,\)"),
        ([0, 0], [0, torch.nan], r"observations\[1\] is nan"),
        ([0, 0], torch.zeros(2, 2), "observations must have shape"),
    ],
)
def test_a_refused_tell_changes_nothing(make, actions, observations, message):
    policy = make(LinearGame(ARMS), 2, 0)
    with pytest.raises(ValueError, match=message):
        policy.tell(actions, observations)
    assert torch.equal(history(policy), history(make(LinearGame(ARMS), 2, 0)))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_goes_on_alike(make, duplicate):
    policy = make(LinearGame(ARMS), 3, 0)
    history(policy, 9)
    assert torch.equal(history(duplicate(policy)), history(policy))


def test_what_it_returns_is_the_callers_own(make):
    policy, weights = make(LinearGame(ARMS), 3, 0), torch.ones(4, requires_grad=True)
    policy.estimated_rewards.add_(torch.randn(4))
    weights[policy.ask().zero_()].sum().backward()
    twin = make(LinearGame(ARMS), 3, 0)
    twin.ask()
    assert torch.equal(history(policy), history(twin))


def test_bad_arguments(make):
    with pytest.raises(ValueError, match="game must be a LinearGame"):
        make(torch.eye(2))
    with pytest.raises(ValueError, match="runs must be an integer of at least 1"):
        make(LinearGame(ARMS), runs=0)
    with pytest.raises(ValueError, match="Pass runs=3"):
        make(LinearGame(torch.ones(3, 2, 2)))
