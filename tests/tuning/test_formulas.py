"""A model for each reading, and a formula of them as the objective or a limit."""

import json
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from kids_bo import Tuner
from kids_bo.checks import InputError
from kids_bo.problems.rough import ROUGH
from kids_bo.tuning import read_log
from kids_bo.tuning.model import pushing

BOX, START = {"a": (0, 1), "b": (0, 1)}, {"a": 0.1, "b": 0.9}
MISS = {"miss": "abs(u - 0.9) + abs(v - 0.19)"}  # 0 at a = 0.7 and b = 0.4.


def screen(at):
    return {"u": at["a"] + at["b"] / 2, "v": at["a"] ** 2 - 0.75 * at["b"]}


def miss(at):
    return abs(screen(at)["u"] - 0.9) + abs(screen(at)["v"] - 0.19)


def aimer(**options):
    usual = {"minimize": "miss", "formulas": MISS, "start": START, "drift": "none"}
    return Tuner(BOX, **usual | {"max_step": dict.fromkeys(BOX, 0.1)} | options)


def play(tuner, count, read=screen):
    settings = []
    for _ in range(count):
        settings.append(tuner.ask())
        tuner.tell(settings[-1], read(settings[-1]))
    return settings


def scan(read=screen, count=25):
    points = np.random.default_rng(0).random((count, 2))
    settings = [dict(zip(BOX, point, strict=True)) for point in points]
    return [each | read(each) for each in settings]


def test_pushed_moments_match_many_random_draws():
    means = {"u": torch.tensor([0.9, 1.0, 0.0]), "v": torch.tensor([0.19, 0.19, 0.5])}
    stds = {"u": torch.tensor([0.1, 0.2, 0.05]), "v": torch.tensor([0.1, 0.01, 0.3])}
    pushed = pushing.pushed(aimer()._task, "miss", 1, torch.zeros(3, 2), means, stds)
    u, v = (means[name] + stds[name] * torch.randn(200_000, 3) for name in "uv")
    draws = (u - 0.9).abs() + (v - 0.19).abs()
    mean, variance = pushed.moments()
    assert_close(mean, draws.mean(dim=0), rtol=0.06, atol=0)
    assert_close(variance.sqrt(), draws.std(dim=0), rtol=0.2, atol=0)


def test_a_linear_formula_has_its_own_slopes_and_ceiling():
    task = aimer(formulas={"miss": "3 * u - v / 2"})._task
    ones = {"u": torch.ones(1), "v": torch.ones(1)}
    pushed = pushing.pushed(task, "miss", 1, torch.zeros(1, 2), ones, ones)
    assert_close(pushed.slopes(), {"u": 3 * ones["u"], "v": -ones["v"] / 2})
    assert float(pushed.ceiling(4)) == pytest.approx(2.5 + 2 * 3.5)


@pytest.mark.parametrize("options", [{}, {"drift": "model"}, {"policy": "ei"}], ids=str)
def test_it_hits_a_sharp_target_within_the_step_limits(options):
    tuner = aimer(**options)
    settings = play(tuner, 20)
    best = tuner.recommend()
    assert miss(best.setting) < 0.003
    assert best.gain == pytest.approx(miss(START), abs=0.03)
    assert not best.warnings
    assert max(abs(p[name] - q[name]) for p, q in pairwise(settings) for name in BOX) <= 0.1
    assert tuner.history["miss"].tolist() == pytest.approx(list(map(miss, settings)))


def test_each_reading_has_its_own_drift():
    tuner, shots = aimer(drift="model"), iter(range(100))

    def drifting(at):
        return screen(at) | {"u": screen(at)["u"] + 0.002 * next(shots)}

    play(tuner, 40, drifting)
    best = tuner.recommend()
    now = drifting(best.setting)
    assert best.value == pytest.approx(abs(now["u"] - 0.9) + abs(now["v"] - 0.19), abs=0.01)
    assert best.value < 0.02


def test_a_new_target_needs_only_the_walk(tmp_path):
    aimer(data=scan(), start=None, journal=tmp_path / "run").close()
    tuner = Tuner.resume(tmp_path / "run", formulas={"miss": "abs(u - 0.6) + abs(v + 0.51)"})
    play(tuner, 10)
    assert tuner.recommend().setting == pytest.approx({"a": 0.2273, "b": 0.7454}, abs=0.01)
    assert Tuner.resume(tmp_path / "run", write=False).ask() == tuner.ask()


def test_it_walks_through_a_valley_to_a_far_goal():
    def read(at):
        return {"u": at["a"], "v": at["b"]}

    wells = {"miss": "min(0.2 + hypot(u - 0.1, v - 0.9), hypot(u - 0.9, v - 0.2))"}
    tuner = aimer(formulas=wells)
    play(tuner, 25, read)
    assert tuner.recommend().setting == pytest.approx({"a": 0.9, "b": 0.2}, abs=0.02)


@pytest.mark.parametrize(
    ("text", "roams"),
    [
        ("abs(u - 5e13) + v", True),
        ("log(hypot(u, v - a))", True),
        ("-exp(-u**2)", True),
        ("-u / v", False),
        ("-log(u) + abs(a)", False),
        ("max(u, v)", False),
        ("tanh(u)", False),
    ],
)
def test_only_a_target_sends_it_far(text, roams):
    assert aimer(formulas={"miss": text})._task.roams == roams


def test_the_walk_goes_around_what_is_forbidden():
    formulas = MISS | {"clearance": "hypot(a - 0.4, b - 0.6)"}
    tuner = aimer(formulas=formulas, constraints={"clearance": (0.25, None)})
    settings = play(tuner, 25)
    assert min(np.hypot(each["a"] - 0.4, each["b"] - 0.6) for each in settings) >= 0.25
    assert miss(tuner.recommend().setting) < 0.01


@pytest.mark.parametrize("objective", ["y", "f"])
def test_a_mixture_keeps_its_sum_exactly(objective):
    formulas = {"rest": "1 - a - b", "f": "2 * y"}
    limits = {"rest": (0, None)}
    tuner = aimer(minimize=objective, formulas=formulas, constraints=limits, start=None)
    settings = play(tuner, 25, lambda at: (at["a"] - 0.9) ** 2 + (at["b"] - 0.5) ** 2)
    best = tuner.recommend().setting
    assert all(1 - each["a"] - each["b"] >= 0 for each in [*settings, best])
    assert best == pytest.approx({"a": 0.7, "b": 0.3}, abs=0.03)


def test_a_limit_on_a_formula_of_readings_binds():
    tuner = aimer(formulas=MISS | {"sum": "u + v"}, constraints={"sum": (None, 0.8)})
    settings = play(tuner, 35)
    sums = [sum(screen(each).values()) for each in [*settings, tuner.recommend().setting]]
    assert 0.7 < sums[-1] <= 0.8
    assert sum(each > 0.81 for each in sums) <= 1


def test_readings_may_be_missing_or_wild_one_at_a_time():
    tuner, shots = aimer(), iter(range(100))

    def flaky(at):
        shot, shown = next(shots), screen(at)
        if shot % 5 == 3:
            del shown["uv"[shot % 2]]
        return shown | ({"v": 40.0} if shot == 12 else {})

    play(tuner, 30, flaky)
    assert miss(tuner.recommend().setting) < 0.01
    assert not tuner.history["failed"].any()
    assert np.flatnonzero(tuner.estimates()["outlier"]).tolist() == [12]


def test_a_monitor_that_dies_is_named():
    tuner = aimer()
    play(tuner, 6)
    play(tuner, 12, lambda at: screen(at) | {"v": None})
    assert any("lack 'v'" in warning for warning in tuner.recommend().warnings)


def test_a_misspelt_reading_is_refused():
    tuner = aimer(formulas={"miss": "abs(mu_x) + abs(mu_y)"})
    with pytest.raises(InputError, match="'mu_y'"):
        tuner.tell(START, {"mu_x": 1, "Mu_y": 2})
    assert tuner.history.empty


@pytest.mark.parametrize("kind", ["outage of 10", "frozen monitor", "failing side", "penalty"])
def test_the_rules_of_trust_hold_through_a_formula(kind):
    machine = ROUGH[kind](0)
    sense = "maximize" if "maximize" in machine.arguments else "minimize"
    tuner = Tuner(**machine.arguments | {sense: "f"}, formulas={"f": "y"})
    for _ in range(machine.shots):
        tuner.tell(*machine.read(tuner.ask()))
    verdict = machine.verdict(tuner.recommend())
    assert not verdict.bad
    assert not verdict.overstated
    assert verdict.signal > 0.8


@pytest.mark.parametrize("text", ["sqrt(v) + u", "log(u - 0.54)", "1 / (v + 0.6)", "exp(900 * u)"])
def test_a_formula_that_is_undefined_in_places_gives_finite_suggestions(text):
    tuner = aimer(formulas={"miss": text}, start={"a": 0.5, "b": 0.2})
    settings = play(tuner, 10)
    assert np.isfinite([list(each.values()) for each in settings]).all()
    assert np.isfinite(tuner.recommend().value)


def by_function(values):
    return (values["u"] - 0.9).abs() + (values["v"] - 0.19).abs()


def test_a_journal_asks_for_its_function_and_reports_without(tmp_path):
    path = tmp_path / "run"
    with aimer(formulas={"miss": by_function}, journal=path) as tuner:
        assert play(tuner, 8) == play(aimer(), 8)
    with pytest.raises(InputError, match=r"formulas=\{'miss'"):
        Tuner.resume(path)
    reader = read_log(path)
    reader.report(tmp_path / "report.html")
    assert reader.history["miss"].equals(tuner.history["miss"])
    assert "not passed again" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert Tuner.resume(path, formulas={"miss": by_function}).ask() == tuner.ask()


def test_a_log_and_a_toml_file_go_on_as_the_run_would(tmp_path):
    tuner = aimer(start=None)
    play(tuner, 6)
    play(tuner, 1, lambda at: {"u": screen(at)["u"]})
    tuner.to_csv(tmp_path / "log.csv")
    (tmp_path / "setup.toml").write_text(
        f"""minimize = "miss"
        drift = "none"
        variables = {{a = [0, 1], b = [0, 1]}}
        max_step = {{a = 0.1, b = 0.1}}
        formulas = {{miss = {json.dumps(MISS["miss"])}}}"""
    )
    assert read_log(tmp_path / "log.csv", tmp_path / "setup.toml").ask() == tuner.ask()


def test_a_misspelt_new_target_has_a_warning(tmp_path):
    aimer(journal=tmp_path / "run").close()
    with pytest.warns(UserWarning, match="'mis', and 'miss' stays"):
        Tuner.resume(tmp_path / "run", formulas={"mis": "abs(u)"})


def test_a_gain_over_an_undefined_reference_has_a_warning():
    tuner = aimer(formulas={"miss": "sqrt(v)"})
    tuner.tell(START, screen(START))
    with pytest.raises(ValueError, match="undefined"):
        tuner.recommend()
    for row in scan():
        tuner.tell({name: row[name] for name in BOX}, row["v"])
    assert any("undefined at the reference" in each for each in tuner.recommend().warnings)
