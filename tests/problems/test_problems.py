import math

import pytest
import torch
from botorch.test_functions import Branin, Cosine8, Michalewicz
from botorch.test_functions.synthetic import AckleyMixed, ConstrainedGramacy
from torch.testing import assert_close

from kids_bo.experiments.catalogue.index import PROBLEMS
from kids_bo.experiments.running.pieces import Piece
from kids_bo.problems.biases import Calibration, Drift
from kids_bo.problems.camelback import camelback
from kids_bo.problems.functions import FunctionProblem


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_problem_is_seeded_and_playable_by_all_its_policies(name):
    entry = PROBLEMS[name]
    assert "ids" in entry.policies
    for player in entry.policies:
        (problem, policy), (twin, _) = (
            Piece(entry._replace(runs=1), player, 0).set_up() for _ in "ab"
        )
        for _ in range(8):
            actions = policy.ask(*problem.context())
            assert problem.regret(actions).shape == (1,)
            assert (problem.regret(actions) >= 0).all()
            observations = problem.observe(actions)
            assert torch.equal(observations, twin.observe(actions))
            policy.tell(actions, observations)
        assert_close(twin.context(), problem.context())
        if player != "gradient-ascent":
            assert problem.regret(policy.recommend(*problem.context())) >= 0


def test_camelback_is_the_clipped_camel_with_noise_variance_a_tenth():
    def camel(a, b):
        return -min(a**2 * (4 - 2.1 * a**2 + a**4 / 3) + a * b + b**2 * (4 * b**2 - 4), 2.5)

    f = torch.tensor([camel(4 * i / 29 - 2, 2 * j / 29 - 1) for i in range(30) for j in range(30)])
    problem, actions = camelback(900, 0), torch.arange(900)
    assert_close(problem.regret(actions), f.max() - f)
    noise = torch.cat([problem.observe(actions)[:, 0] - f for _ in range(10)])
    assert noise.square().mean() == pytest.approx(0.1, rel=0.05)
    first, neighbour = problem.game.norm_bound * problem.game.features[[100, 101]]
    assert first @ neighbour == pytest.approx(2.25 * math.exp(-((1 / 29 / 0.15) ** 2) / 2), 1e-4)


def test_the_noise_does_not_depend_on_the_actions():
    noises = []
    for action in 0, 444:
        problem, actions = camelback(3, 5), torch.full((3,), action)
        noises.append([problem.observe(actions)[:, 0] + problem.regret(actions) for _ in range(4)])
    assert_close(*noises)


def test_drift():
    drift = Drift()
    biases = [drift(torch.zeros(1, 1)).item() for _ in range(50)]
    assert biases[0] == pytest.approx(math.sin(0.2) - 0.1)
    assert biases[49] == pytest.approx(math.sin(10) - 5)


def test_calibration_acts_only_when_the_mean_leaves_the_band():
    sensor = Calibration()
    readings = [sensor(torch.tensor([[0.05], [2.0], [-2.0]])).flatten() for _ in range(12)]
    assert_close(readings[9], torch.tensor([0.05, 2.0, -2.0]))
    assert_close(readings[10], torch.tensor([0.05, 0.1, -0.1]))
    assert_close(readings[11], readings[10])


@pytest.mark.parametrize("function", [Branin(), Branin(negate=True), Cosine8(), AckleyMixed(5)])
def test_a_test_function_is_maximized_whatever_its_sign(function):
    problem = FunctionProblem(2, 0, function)
    points = torch.stack(
        [function.optimizers[0], function.bounds[0].lerp(function.bounds[1], 0.83)]
    )
    regret, readings = problem.regret(points), problem.observe(points)[:, 0]
    assert regret[0] == pytest.approx(0, abs=1e-5)
    assert regret[1] > 0.1
    assert readings[0] - readings[1] == pytest.approx(float(regret[1]), abs=1e-5)


@pytest.mark.parametrize(
    ("function", "message"),
    [(ConstrainedGramacy(), "outcome constraints"), (Michalewicz(3), "optimal_value")],
)
def test_unplayable_functions_are_refused(function, message):
    with pytest.raises(ValueError, match=message):
        FunctionProblem(1, 0, function)
