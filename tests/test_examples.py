"""Runs the Python examples of each page, and checks what they are meant to show.

A page's examples run in order, as one script. Its check gets the variables that they leave behind.
"""

import re
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import pytest
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from gpytorch.mlls import ExactMarginalLogLikelihood

from kids_bo import Tuner
from kids_bo.games import classify, lower_bound

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def a_botorch_loop():
    """Return what the README takes its reader to have."""
    bounds = torch.tensor([[0.0], [1.0]], dtype=torch.float64)
    X = torch.linspace(0, 1, 8, dtype=torch.float64)[:, None]
    model = SingleTaskGP(X, -(X - 0.3).square())
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return {"model": model, "bounds": bounds}


def final_regrets(results):
    regret = results.regret
    return regret[regret["round"] == regret["round"].max()].groupby("policy")["regret"].mean()


def regret_of_the_answer(policy, rewards):
    """Return the mean regret of `recommend`, as a share of that of a random action."""
    return (rewards.max() - rewards[policy.recommend()]).mean() / (rewards.max() - rewards.mean())


def check_readme(left):
    assert left.best.setting["q1"] == pytest.approx(19, abs=1)
    assert left.best.gain > left.best.gain_std
    assert left.acqf.greedy.item() == pytest.approx(0.3, abs=0.1)


def check_first_run(left):
    best, history = left.best, left.tuner.history
    assert 15.5 < best.setting["q1"] <= 17
    assert best.setting["steerer"] == pytest.approx(2, abs=0.7)
    true_gain = left.true_size(best.reference) - left.true_size(best.setting)
    assert best.gain == pytest.approx(true_gain, abs=0.08)
    assert best.gain > 2 * best.gain_std
    assert not best.warnings
    # The resumed tuner has every reading, those of the finish too.
    assert len(history) == next(left.count) > 40
    assert history["q1"].diff().abs().max() <= 3
    assert Path("first-run.png").stat().st_size
    assert "steerer" in Path("report.html").read_text(encoding="utf-8")


def check_tuning(left):
    def miss(recommendation, position):
        reading = left.screen(recommendation.setting)
        return abs(reading["position"] - position) + abs(reading["size"] - 0.15)

    assert len({tuple(setting.values()) for setting in left.running}) == 4
    assert left.flux(left.brightest.setting) > left.flux(left.brightest.reference)
    assert left.brightest.setting["harmonic"] in range(1, 8)
    assert left.when_warm.setting["phase"] == pytest.approx(1, abs=1.5)
    # The start misses the first target by 0.85, and that target misses the second by 1.1.
    assert miss(left.on_target, 0.9) < 0.1
    assert miss(left.on_new_target, -0.2) < 0.2
    assert 0 <= left.mixture.history["acetone"].item() <= 0.5
    assert left.learned["mean"]["kick"] == pytest.approx(0.3, abs=0.03)
    assert left.learned["mean"]["focus"] == pytest.approx(19, abs=1)
    assert left.unbiased.setting["phase"] == pytest.approx(0.4, abs=0.09)
    corrected = left.tuner.history
    assert corrected.index[corrected["discarded"]].tolist() == [12, 13]
    assert (corrected["q4"] == 2.5).all()


def check_control(left):
    assert left.X.data["q1"].iloc[0] == 10
    assert left.X.data["q1"].diff().abs().max() <= 3
    assert 13 < left.best.setting["q1"] <= 17
    assert Path("report.html").stat().st_size


def check_botorch(left):
    assert left.answer.tolist() == pytest.approx([0.3, 0.3], abs=0.1)
    assert left.batch.shape == (3, 2)
    assert (left.batch.sum(dim=-1) >= 0.8 - 1e-6).all()
    assert left.constrained.greedy[0] == pytest.approx(0.7, abs=0.2)
    assert left.constrained.greedy.square().sum() <= 0.65
    assert left.point.shape == (2,)
    assert left.kind in (0, 1)
    assert left.despite_drift.tolist() == pytest.approx([0.3, 0.3], abs=0.15)
    assert left.duel.greedy.tolist() == pytest.approx([0.3, 0.3], abs=0.2)
    assert torch.cosine_similarity(left.slopes.ravel(), (0.3 - left.X1).ravel(), dim=0) > 0.7
    assert left.cheap_or_exact[0, -1] == 1
    trials = left.client.summarize()
    assert len(trials) == 6
    assert trials["generation_node"].iloc[-1] == "IDS"
    assert left.study.sampler.recommend(left.study)["x"] == pytest.approx(2, abs=0.3)


def check_comparisons(left):
    under_drift = final_regrets(left.results)
    assert under_drift["ids"] < under_drift["ucb"] / 2
    assert Path("results/results.csv").stat().st_size
    for results, policies in [
        (left.on_levy, {"ids", "ucb", "ei"}),
        (left.with_mine, {"ids", "mine", "stock ei"}),
        (left.on_my_game, {"ids", "ts", "ucb", "ei"}),
        (left.with_my_policy, {"log-det", "ucb"}),
    ]:
        regrets = final_regrets(results)
        assert set(regrets.index) == policies
        assert (regrets > 0).all()


def check_games(left):
    assert regret_of_the_answer(left.linear, left.features @ left.theta) < 0.1
    assert (left.with_own_gain.gains > 0).any()
    assert classify(left.duels) == "hard"
    assert lower_bound(left.duels, theta=[1, 0, 0.9]) > 0
    assert classify(left.blind) == "trivial"
    assert classify(left.apples) == "easy"
    # Nine of ten outcomes are the second, under which the first action is better.
    assert (left.taster.recommend() == 0).float().mean() > 0.8
    rewards = left.by_context @ left.theta
    assert (
        left.contextual.estimated_rewards.argmax(dim=-1) == rewards.argmax(dim=-1)
    ).float().mean() > 0.5
    assert regret_of_the_answer(left.logistic, left.success) < 0.5
    assert left.vectors.shape == (2, 3)
    assert (left.vectors.norm(dim=-1) <= 1 + 1e-6).all()
    assert left.online.estimate.norm() > 0


def check_problems(left):
    assert left.camel.item() == pytest.approx(-1.03, abs=0.5)
    assert left.problem.game.features.shape == (3, 20, 2)
    assert left.drifting.regret(left.actions).equal(left.problem.regret(left.actions))
    regrets = final_regrets(left.on_parabola)
    assert set(regrets.index) == {"ids", "ucb", "ei"}
    assert regrets.between(0, 5, inclusive="neither").all()


def check_maths(left):
    assert left.chances.tolist() == pytest.approx([8 / 9, 1 / 9, 0])


CHECKS = {
    "README.md": check_readme,
    "first-run.md": check_first_run,
    "tuning.md": check_tuning,
    "control.md": check_control,
    "botorch.md": check_botorch,
    "comparisons.md": check_comparisons,
    "games.md": check_games,
    "problems.md": check_problems,
    "maths.md": check_maths,
}


@pytest.fixture
def variables(monkeypatch, tmp_path):
    """Give an empty namespace, in an empty folder and with torch's default dtype, as a user has."""
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    torch.set_default_dtype(torch.float32)
    namespace = {}
    yield namespace
    for value in namespace.values():
        if isinstance(value, Tuner):
            value.close()


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_show_what_they_are_meant_to(page, variables):
    if page.name == "README.md":
        variables.update(a_botorch_loop())
    exec("\n".join(examples(page)), variables)
    CHECKS[page.name](SimpleNamespace(**variables))
