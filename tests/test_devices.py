"""No GPU is needed: a simulated device finds the tensors that would be left on the CPU."""

import copy

import pytest
import torch
from botorch.models import SingleTaskGP
from elsewhere import DEVICE, Elsewhere, is_there, put_there
from gpytorch.mlls import ExactMarginalLogLikelihood

from kids_bo.acquisitions import DuelingIDS, GradientIDS, KernelizedIDS, QuadratureIDS, optimize_ids
from kids_bo.experiments import compare
from kids_bo.experiments.catalogue.index import PROBLEMS
from kids_bo.experiments.running.loop import play
from kids_bo.experiments.running.pieces import Piece
from kids_bo.models import DuelingGP, GradientGP, QuadratureGP

GAMES = [name for name, entry in PROBLEMS.items() if entry.batch > 1]


def moved(value):
    if isinstance(value, torch.Tensor):
        put_there(value)
    for part in getattr(value, "__dict__", {}).values():
        moved(part)
    return value


def test_the_simulated_device_refuses_what_cuda_does():
    with Elsewhere():
        there = 2 * torch.ones(2, device=DEVICE)[torch.tensor([1, 0])]
        assert there.cpu().numpy().tolist() == [2, 2]
        for mistake in lambda: there + torch.ones(2), lambda: torch.ones(2)[there > 0], there.numpy:
            with pytest.raises(RuntimeError, match="device"):
                mistake()


@pytest.mark.parametrize("name", GAMES)
def test_policies_stay_on_their_games_device(name):
    entry = PROBLEMS[name]._replace(runs=2, rounds=4)
    for player in entry.policies:
        problem = Piece(entry, player, 0).problem()
        told = copy.copy(problem)
        told.game = moved(copy.deepcopy(problem.game))
        with Elsewhere():
            play(problem, policy := entry.policies[player](told, 0), 4)
            assert is_there(policy.ask(*problem.context()))


@pytest.mark.parametrize(
    "build",
    [
        lambda X, Y, box: KernelizedIDS(SingleTaskGP(X, Y), box),
        lambda X, Y, box: KernelizedIDS(SingleTaskGP(X, Y), choices=X, X_pending=X[:2]),
        lambda X, Y, box: KernelizedIDS(
            SingleTaskGP(X, Y), box, inequality_constraints=[(box[:, 0].long(), -box[1], -0.5)]
        ),
        lambda X, Y, box: DuelingIDS(DuelingGP(X, 1 - X, Y, bounds=box), box),
        lambda X, Y, box: GradientIDS(GradientGP(X, X.sin(), bounds=box), box),
        lambda X, Y, box: QuadratureIDS(QuadratureGP(X, Y, bounds=box, integrate=[1]), box),
    ],
)
def test_models_and_acquisitions_follow_their_tensors(build):
    inputs = torch.rand(8, 2), torch.randn(8, 1), torch.tensor([[0.0, 0], [1, 1]])
    with Elsewhere():
        acqf = build(*map(moved, inputs))
        assert all(map(is_there, optimize_ids(acqf)))
        model = acqf.model.train()
        mll = ExactMarginalLogLikelihood(model.likelihood, model)
        assert is_there(mll(model(*model.train_inputs), model.train_targets))


def test_compare_moves_the_game_and_refuses_a_problem_without_one():
    size = {"rounds": 5, "runs": 2, "progress": False}
    for name in "dynamic-pricing", "logistic", "air-quality", "camelback-drift":
        assert compare(name, **size, device="cpu:0").regret.equals(compare(name, **size).regret)
    with pytest.raises(ValueError, match="needs a problem with a game"):
        compare("branin", **size, device="cpu:0")
