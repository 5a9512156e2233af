"""Outside problems and acquisitions, the models that policies get, and what results hold."""

from functools import partial

import pytest
import torch
from botorch.acquisition import LogExpectedImprovement, PosteriorMean, UpperConfidenceBound
from botorch.acquisition.logei import qLogNoisyExpectedImprovement
from botorch.test_functions.synthetic import AckleyMixed
from torch.testing import assert_close

from kids_bo.acquisitions import KernelizedIDS
from kids_bo.experiments import compare, from_acquisition, list_problems
from kids_bo.policies import IDS, MaxInP
from kids_bo.problems import Problem, get, with_drift

run = partial(compare, progress=False, runs=1)
UCB = from_acquisition(lambda model, box: UpperConfidenceBound(model, 2.0))


class Parabola(Problem):
    bounds = torch.tensor([[0], [1]])

    def __init__(self, runs=1, seed=0, peak=0.3):
        super().__init__(runs, seed)
        self.peak = peak

    def observe(self, actions):
        return -self.regret(actions).unsqueeze(-1) + 0.001 * self.normal(1)

    def regret(self, actions):
        return (actions[:, 0] - self.peak) ** 2


def test_every_problem_has_ucb_and_ei():
    assert all({"ids", "ucb", "ei"} <= set(names) for names in list_problems().values())


def test_an_outside_acquisition_plays_exactly_as_ours():
    outside = {"ucb": UCB, "ei": from_acquisition(LogExpectedImprovement)}
    outside["ids"] = from_acquisition(KernelizedIDS)
    theirs, ours = (run("branin", each, rounds=7).regret for each in (outside, list(outside)))
    assert theirs.equals(ours)


@pytest.mark.parametrize(
    ("name", "rounds", "model"),
    [
        ("camelback-drift-fitted", 6, "DriftGP"),
        ("laser-continuous", 8, "FunctionalGP"),
        ("gradient-peaks", 6, "GradientGP"),
        ("quadrature", 8, "QuadratureGP"),
        ("ares-finite", 13, "SingleTaskGP"),
    ],
)
def test_any_acquisition_plays_any_continuous_problem_on_our_model(name, rounds, model):
    results = run(name, {"nei": from_acquisition(qLogNoisyExpectedImprovement)}, rounds=rounds)
    assert results.models == {"nei": model}
    assert model in str(results)
    assert (results.simple_regret["regret"] >= 0).all()


def test_an_acquisition_keeps_a_machines_start_and_steps():
    problem = get("beamline")
    results = run(problem, {"a": UCB}, rounds=14, record=True)
    assert results.models == {"a": "DriftGP"}
    (settings,), steps = results.actions["a"], torch.tensor([*problem.max_step.values()])
    assert settings[0].tolist() == pytest.approx([*problem.start.values()])
    assert (settings.diff(dim=0).abs() <= steps).all()


def test_an_outside_policy_gets_our_drift_model_unless_it_refuses():
    results = run("camelback-drift", {"a": "ids", "b": IDS, "c": "ucb"}, rounds=30)
    assert results.summary.loc["a", "regret"] == results.summary.loc["b", "regret"]
    assert [*results.models.values()] == ["LinearGame with drift"] * 2 + ["LinearGame"]
    assert run(with_drift("dueling"), {"m": MaxInP}, rounds=3).models == {"m": "DuelingGame"}


@pytest.mark.parametrize("name", ["random-arms", "random-contexts"])
def test_ours_model_a_drift_that_was_added(name):
    regrets = run(with_drift(name), "ids,ucb", rounds=300, runs=10).summary["regret"]
    assert regrets["ids"] < regrets["ucb"] / 2


def test_an_own_problem_with_its_settings_and_a_drift():
    stock = from_acquisition(PosteriorMean, model="stock")
    results = run(
        with_drift(Parabola(peak=0.8), lambda t: -0.01 * t),
        {"ids": "ids", "mean": stock},
        rounds=12,
        runs=2,
        record=True,
    )
    assert results.models == {"ids": "DriftGP", "mean": "SingleTaskGP"}
    assert results.simple_regret.query("policy == 'ids' and round == 12")["regret"].max() < 0.01
    regrets = (results.actions["ids"][..., 0] - 0.8) ** 2
    table = results.regret.query("policy == 'ids'")["regret"]
    assert_close(regrets.cumsum(dim=-1).flatten(), torch.tensor(table.to_numpy()))
    drift = 0.01 * torch.arange(1, 13)
    assert_close(results.readings["ids"][..., 0], -regrets - drift, atol=0.005, rtol=0)
    assert run(Parabola, "ei", rounds=2).actions == {}


def test_simple_regret_is_that_of_the_best_estimate():
    results = run("end-of-optimism", "ucb", rounds=20, runs=8, record=True)
    game, replayed = get("end-of-optimism").game, []
    for actions, readings in zip(results.actions["ucb"], results.readings["ucb"], strict=True):
        A, prior = game.features[actions], game.prior()[1]
        theta = (A.T @ A / 0.1 + prior.inverse()).inverse() @ A.T @ readings / 0.1
        replayed.append(1 - game.features[(game.features @ theta).argmax(), 0].item())
    assert results.simple_regret.query("round == 20")["regret"].tolist() == pytest.approx(replayed)
    assert results.simple_regret.iloc[:, :3].equals(results.regret.iloc[:, :3])


def test_bad_input():
    class Flat(Parabola):
        def observe(self, actions):
            return self.regret(actions)

    class Unseeded(Parabola):
        def __init__(self):
            super().__init__()

    changed = Parabola()
    changed.peak = 0.9
    for attempt, message in [
        (lambda: run(Flat), r"Flat.observe must return a tensor of shape \(2, 1\)"),
        (lambda: run(Unseeded()), "must take runs and seed"),
        (lambda: run(changed), "'peak' has changed"),
        (lambda: run("camelback", {"a": UCB}), "needs a continuous problem"),
        (lambda: run("branin", {"a": lambda model, bounds: 0}), "from_acquisition"),
        (lambda: run("branin", {"a": from_acquisition(lambda m, b: 0)}), "must return an Acq"),
        (lambda: from_acquisition(UpperConfidenceBound), "needs 'beta'"),
        (lambda: run("dueling", rounds=10**8, record=True), "With record"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"context": lambda self: (torch.zeros(2),)}, "bounds and a context"),
        ({"regret": lambda self, actions: -actions[:, 0]}, "at least 0"),
        ({"game": get("random-arms").game, "regret": lambda self, a: a[:, None]}, r"shape \(2,\)"),
    ],
)
def test_mistakes_in_a_problem_are_named(members, message):
    with pytest.raises(ValueError, match=message):
        run(type("Flawed", (Parabola,), members), rounds=2)


def test_changed_bounds_are_not_lost_in_silence():
    problem = Parabola()
    problem.bounds = 2 * problem.bounds
    with pytest.raises(ValueError, match="'bounds' has changed"):
        run(problem, rounds=2)


def test_readings_in_float32_and_whole_numbers_play(tmp_path):
    class Single(Parabola):
        def observe(self, actions):
            return super().observe(actions).float()

    for problem in Single, AckleyMixed(dim=4):
        assert len(run(problem, "ids", rounds=4, out=tmp_path).regret) == 4


def test_an_unlabelled_or_failing_acquisition_gets_a_cure():
    for policies in UCB, ["ids", UCB]:
        with pytest.raises(ValueError, match="Pass a dict"):
            run("branin", policies)
    failing = from_acquisition(lambda model, bounds: model.missing)
    with pytest.raises(ValueError, match=r"failed on a SingleTaskGP.*model="):
        run("branin", {"mine": failing}, rounds=6)
