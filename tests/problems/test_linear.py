import pytest
import torch

from kids_bo.games import LinearGame
from kids_bo.problems.linear import ConfoundedProblem, two_spheres


@pytest.mark.parametrize(
    ("confounder", "expected"),
    [("none", [1, 0.5, 0.5, 1]), ("repeat", [1, -0.5, 0, 0.5]), ("drift", [1, -0.6, -0.1, 0.4])],
)
def test_the_confounders(confounder, expected):
    problem = ConfoundedProblem(1, 0, LinearGame([[1], [0.5]], noise_var=1e-20), confounder)
    readings = [problem.observe(torch.tensor([action])).item() for action in (0, 1, 1, 0)]
    assert readings == pytest.approx(expected, abs=1e-8)


def test_the_outer_sphere_is_the_better_and_the_noisier():
    problem = two_spheres(4000, 0, gap=0.2, outer_std=3)
    outer, inner = (torch.full((4000,), action) for action in (0, 12))
    first = problem.theta[:, 0]
    assert problem.regret(inner) - problem.regret(outer) == pytest.approx(0.2 * first)
    assert (problem.observe(outer)[:, 0] - first).std() == pytest.approx(3, rel=0.05)
    assert (problem.observe(inner)[:, 0] - 0.8 * first).std() == pytest.approx(1, rel=0.05)
