"""The truths behind the laser, the peaks and the quadrature problem."""

import math

import pytest
import torch
from reference import grid, unit_box
from scipy.integrate import dblquad
from torch.testing import assert_close

from kids_bo.experiments import compare
from kids_bo.policies.ascent import GradientAscent
from kids_bo.problems.laser import SHIFTS, ContinuousLaser, laser
from kids_bo.problems.peaks import Peaks
from kids_bo.problems.quadrature import Quadrature


def intensity(x, y, centre):
    return math.exp(-((x - centre[0]) ** 2) - (y - centre[1]) ** 2)


def power(x, y, centre):
    return dblquad(lambda v, u: intensity(u, v, centre), x - 0.5, x + 0.5, y - 0.5, y + 0.5)[0]


def mean_and_std(problem, actions, repeats=2000):
    readings = torch.stack([problem.observe(actions) for _ in range(repeats)])
    return readings.mean(dim=0), readings.std(dim=0)


@pytest.mark.parametrize("plate_reads", [True, False])
def test_the_laser(plate_reads):
    problem, actions, centre = (
        laser(18, 0, (0.35, -0.2), plate_reads),
        torch.arange(18),
        (0.35, -0.2),
    )
    rewards = torch.tensor([power(x, y, centre) for x, y in SHIFTS.tolist()] + [0] * 9)
    assert_close(problem.regret(actions), rewards.max() - rewards)
    mean, std = mean_and_std(problem, actions)
    thirds = -1 / 3, 0, 1 / 3
    pixels = [intensity(0.5 + u, 0.5 + v, centre) for u in thirds for v in thirds]
    assert_close(mean[17], torch.tensor(pixels), atol=0.01, rtol=0)
    assert_close(mean[:9, 0], plate_reads * rewards[:9], atol=0.08, rtol=0)
    assert_close(std[[0, 17], 0], torch.tensor([1, 0.1]), atol=0, rtol=0.06)
    first, last = problem.game.feedback[17, [0, 8]]
    assert first @ last == pytest.approx(math.exp(-8 / 9 / (2 * 0.7**2)))
    assert problem.game.feedback[:9].any() == plate_reads


def test_only_ids_uses_the_screen_to_learn():
    regret = compare("laser-transductive", rounds=200, runs=5, progress=False).summary["regret"]
    assert regret[["ids", "ids-logdet"]].max() < regret[["ucb", "ei"]].min() / 10


def test_the_continuous_laser():
    problem, actions = ContinuousLaser(2, 0), torch.tensor([[0.2, -0.6, 0], [0.2, -0.6, 1]])
    first, second = problem.centres[:, 0].tolist()
    best, earned = power(0, 0, (0, 0)), power(0.2, -0.6, first)
    assert problem.regret(actions).tolist() == pytest.approx([best - earned, best], abs=1e-4)
    mean, _ = mean_and_std(problem, actions)
    assert mean[0, 0] == pytest.approx(earned, abs=0.08)
    assert mean[1, 4] == pytest.approx(intensity(0.2, -0.6, second), abs=0.01)


def test_peaks_show_their_slope():
    problem, X = Peaks(5, 0), torch.rand(5, 2)
    slope = [
        (problem.regret(X - step) - problem.regret(X + step)) / 2e-5 for step in 1e-5 * torch.eye(2)
    ]
    assert_close(mean_and_std(problem, X)[0], torch.stack(slope, 1), atol=0.03, rtol=0)
    assert (problem.regret(problem.centres[:, 0]) < 0.01).all()
    assert (problem.regret(problem.centres[:, 1]) > 0.25).all()


def test_the_quadrature_reward_is_the_mean_reading():
    problem, X = Quadrature(3, 0), torch.rand(3, 2)
    readings = [problem.observe(torch.cat([X, z.expand(3, 1)], 1)) for z in grid(3000, 1)]
    assert_close(torch.stack(readings).mean(dim=0), problem.rewards(X[:, None]), atol=0.01, rtol=0)


def test_gradient_ascent_climbs_and_restarts():
    policy, visited = GradientAscent(10 * unit_box(2), 4, 0, step=0.3, period=40), []
    for _ in range(41):
        visited.append(policy.ask())
        policy.tell(visited[-1], 3 - visited[-1])
    assert (visited[39] - 3).abs().max() < 0.1
    assert (visited[40] - 3).abs().max() > 1
