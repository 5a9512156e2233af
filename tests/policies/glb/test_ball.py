import math

import pytest
import torch
from torch.testing import assert_close

from kids_bo.experiments import compare
from kids_bo.games import GLBGame
from kids_bo.policies import IDS, OFUGLB, ECOLog
from kids_bo.problems import get


@pytest.mark.parametrize("kind", [IDS, OFUGLB, ECOLog])
@pytest.mark.parametrize("d", [1, 3])
def test_the_direction_is_learned(kind, d):
    problem = get("logistic-ball", runs=3, d=d, link="poisson", norm=1.5, bound=2)
    policy = kind(problem.game, 3, 0)
    for _ in range(60):
        arms = policy.ask()
        assert (arms.norm(dim=-1) <= 1 + 1e-12).all()
        policy.tell(arms, problem.observe(arms))
    assert ((policy.recommend() * problem.theta(1)).sum(dim=-1) > 0.9 * 1.5).all()


def test_the_optimistic_arm_is_nearly_the_best_of_a_dense_circle():
    problem, turns = get("logistic-ball", runs=4, d=2), torch.linspace(0, 2 * math.pi, 360)
    policy, circle = OFUGLB(problem.game, 4, 0), torch.stack([turns.cos(), turns.sin()], dim=-1)
    for _ in range(40):
        policy.tell(arms := policy.ask(), problem.observe(arms))
    own = policy.optimistic_values(policy.ask().unsqueeze(-2))[:, 0]
    assert_close(own, policy.optimistic_values(circle).amax(dim=-1), atol=0, rtol=0.02)


def test_a_users_ball_and_bad_input():
    game = GLBGame.unit_ball(2)
    results = compare(game, {"a": IDS}, theta=[0, 2], rounds=3, runs=1, record=True, progress=False)
    means = (2 * results.actions["a"][0, :, 1]).sigmoid()
    expected = (torch.tensor(2.0).sigmoid() - means).sum().item()
    assert results.summary.loc["a", "regret"] == pytest.approx(expected)
    for attempt, message in [
        (lambda: IDS(game).tell([[1.0, 1.0]], [1]), "at most 1"),
        (lambda: IDS(game).tell([0], [1]), r"shape \(1, 2\)"),
        (lambda: IDS(game).ask(torch.eye(2)), "unit ball"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()
