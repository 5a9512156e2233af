"""That the Tuner finds good settings, keeps its limits and accounts for its gain."""

import copy
import math
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from simulated import BOX, MIDDLE, as_array, bowl, play, played, reading, tuner

from kids_bo import Tuner

CORNER, STEPS = {"a": 0.1, "b": 0.9}, {"a": 0.1, "b": 0.1}


@pytest.mark.parametrize("policy", ["ids", "ucb", "ei"])
@pytest.mark.parametrize(("drift", "size"), [("model", 0.5), ("paired", 0.5), ("none", 0)])
def test_it_walks_to_the_optimum_and_knows_its_gain(policy, drift, size):
    options = {"drift": drift, "policy": policy, "start": CORNER, "max_step": STEPS}
    result = played(60, partial(reading, drift=size), **options)
    best = result.recommend()
    assert bowl(best.setting) > -0.08
    assert best.gain == pytest.approx(bowl(best.setting) - bowl(CORNER), abs=3 * best.gain_std)
    assert best.gain_std < 0.8
    assert result.history[["a", "b"]].diff().abs().max().max() <= 0.1


def test_minimizing_mirrors_maximizing():
    up = played(20, start=MIDDLE)
    down = played(20, lambda *args: -reading(*args), maximize=None, minimize="y", start=MIDDLE)
    assert up.recommend() == replace(down.recommend(), value=-down.recommend().value)
    assert down.recommend().gain > 0.2


def test_the_reference_is_the_start_or_else_the_first_success():
    result = tuner()
    result.tell(MIDDLE, None)
    result.tell(CORNER, bowl(CORNER))
    play(result, 20)
    best = result.recommend()
    assert best.reference == CORNER
    assert best.gain == pytest.approx(-bowl(CORNER), abs=0.3)


def test_pairs_withstand_any_jump_between_them():
    def jumpy(setting, count):
        return reading(setting, count) + 1e4 * np.random.default_rng((count + 1) // 2).normal()

    assert bowl(played(61, jumpy, drift="paired").recommend().setting) > -0.05


def test_a_reading_in_between_is_used_and_breaks_no_pair():
    result = played(10, drift="paired")
    second = result.ask()
    result.tell(CORNER, bowl(CORNER))
    assert result.ask() == second
    result.tell(second, bowl(second))
    stretch = result._session.beliefs().objective.series.stretch
    assert stretch[-4] < stretch[-3] == stretch[-2] == stretch[-1]


def test_a_pair_that_cannot_be_reached_is_given_up():
    result = played(10, drift="paired")
    second = result.ask()
    for _ in range(4):
        result.tell(CORNER, bowl(CORNER))
    assert result.ask() != second


@pytest.mark.parametrize("drift", [0, 0.5])
def test_noise_and_drift_alone_are_no_gain(drift):
    def advice(seed):
        def flat(setting, count):
            return reading(MIDDLE, count + 100 * seed, drift) + np.random.default_rng(
                [seed, count]
            ).normal(0, 0.1)

        variables, steps = dict.fromkeys("abcd", (0, 1)), dict.fromkeys("abcd", 0.15)
        return played(30, flat, variables=variables, seed=seed, max_step=steps).recommend()

    assert sum(abs(best.gain) <= 2 * best.gain_std for best in map(advice, range(8))) >= 7


def test_the_estimated_drift_is_the_true_one():
    table = played(60, partial(reading, drift=0.5), start=MIDDLE).estimates()
    truth = 0.5 * (np.sin(table["time"] / 5) - table["time"] / 10)
    assert ((table["drift"] - truth).abs() <= 3 * table["drift_std"]).all()
    assert table["drift_std"].max() < 0.3
    assert table["corrected"].to_numpy() == pytest.approx(table["reading"] - table["drift"])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_constraint_that_binds_is_kept(sign):
    def read(setting, count):
        loss = setting["a"] + 0.005 * np.random.default_rng([count, 1]).normal()
        return {"y": reading(setting, count), "loss": sign * loss}

    limits = (None, 0.5) if sign > 0 else (-0.5, None)
    result = played(50, read, constraints={"loss": limits}, start=CORNER, max_step=STEPS)
    assert (result.history["a"] > 0.5).sum() <= 2
    assert result.recommend().setting == pytest.approx({"a": 0.48, "b": 0.3}, abs=0.06)
    assert result.recommend().setting["a"] <= 0.5


def test_it_leaves_a_start_that_breaks_a_constraint():
    def read(setting, count):
        return {"y": reading(setting, count), "loss": setting["b"]}

    result = played(1, read, constraints={"loss": (None, 0.4)}, start=CORNER, max_step=STEPS)
    with pytest.raises(ValueError, match="keeps the constraints"):
        result.recommend()
    play(result, 40, read)
    assert (result.history["b"][-15:] <= 0.4).all()


def test_it_walks_back_after_the_machine_was_moved():
    result = played(30, start=MIDDLE, max_step=STEPS)
    result.tell({"a": 0, "b": 1}, bowl({"a": 0, "b": 1}))
    assert bowl(play(result, 12)[-1]) > -0.2


def test_known_noise_discounts_a_reading():
    gains = []
    for variance in 1e-4, 1e4:
        result = tuner(drift="none", start=MIDDLE)
        for setting, y in (MIDDLE, 0.0), ({"a": 0.9, "b": 0.1}, -1.0):
            result.tell(setting, {"y": y, "y_var": 1e-4})
        result.tell(CORNER, {"y": 1.0, "y_var": variance})
        gains.append(result.recommend().gain)
    assert gains[0] == pytest.approx(1, abs=0.2)
    assert gains[1] < 0.2


def test_earlier_data_is_as_good_as_telling_it():
    old = played(25)
    assert tuner(data=old.history).ask() == old.ask()
    assert tuner(data=old.history.to_dict("records")).recommend() == old.recommend()
    restarted = tuner(data=old.history, start=CORNER, max_step=STEPS)
    assert play(restarted, 2)[0] == CORNER
    assert restarted.history["b"].iloc[-1] < 0.9


def test_the_history_has_all_that_was_told():
    result = Tuner({"time": (0, 1)}, minimize="error", constraints={"loss": (0, 1)})
    result.tell({"time": 0.5}, {"error": 2, "loss": 0.1, "error_var": 0.5, "note": "hi"}, 7)
    result.tell({"time": 0.6}, None, 9, error="tripped")
    table = result.history
    expected = {"time": [0.5, 0.6], "error": [2, None], "loss": [0.1, None]}
    expected |= {"error_var": [0.5, None], "note": ["hi", None], "time_": [7.0, 9.0]}
    expected |= {"failed": [False, True], "error_": [None, "tripped"], "discarded": False}
    pd.testing.assert_frame_equal(table.drop(columns="logged"), pd.DataFrame(expected))
    assert abs(table["logged"][0] - pd.Timestamp.now("UTC")) < pd.Timedelta(minutes=5)
    assert list(tuner().history) == [
        "a",
        "b",
        "y",
        "time",
        "failed",
        "error",
        "logged",
        "discarded",
    ]


@pytest.mark.parametrize("drift", ["model", "paired"])
def test_looking_changes_nothing(drift):
    plain, watched = played(8, drift=drift), tuner(drift=drift)
    for count in range(8):
        watched.ask()["a"] = 5
        watched.tell(watched.ask(), reading(watched.ask(), count))
        watched.recommend().setting.clear()
        watched.estimates()
    watched.plots()
    assert play(watched, 3) == play(plain, 3)
    assert watched.recommend() == plain.recommend()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda tuner: pickle.loads(pickle.dumps(tuner))])
def test_a_copy_goes_on_alike(clone):
    original = played(8)
    original.ask()
    assert play(clone(original), 3) == play(original, 3)


def test_seeds_differ():
    assert not np.allclose(*(as_array(play(tuner(seed=seed), 3)) for seed in (1, 2)))


def test_run_spends_its_budget_and_recommends():
    result = tuner()
    best = result.run(bowl, 15)
    assert len(result.history) == 15
    assert best == result.recommend()


def test_run_records_errors_and_stops_if_they_keep_coming():
    outcomes = iter([1.0, None, None, 2.0, None, None, None, 3.0])
    result = tuner()
    with pytest.raises(TypeError) as raised:
        result.run(lambda setting: float(next(outcomes)), 8, max_errors=3, progress=False)
    assert "3 errors in a row" in raised.value.__notes__[0]
    assert result.history["failed"].tolist() == [False, True, True, False, True, True, True]
    assert result.history["error"][1].startswith("TypeError: float()")


@pytest.mark.parametrize(("where", "kept"), [("function", 3), ("tell", 4)])
def test_run_stops_cleanly_on_ctrl_c(where, kept, tmp_path, monkeypatch):
    result, calls = tuner(journal=tmp_path / "run.jsonl"), iter(range(99))

    def interrupted(function):
        def wrapper(*args, **options):
            if next(calls) == 3:
                raise KeyboardInterrupt
            return function(*args, **options)

        return wrapper

    if where == "tell":
        monkeypatch.setattr(result, "tell", interrupted(result.tell))
    assert result.run(interrupted(bowl) if where == "function" else bowl, 9, progress=False)
    assert len(Tuner.resume(tmp_path / "run.jsonl").history) == kept


def test_run_refuses_before_it_reads_the_machine(tmp_path):
    result = tuner(journal=tmp_path / "run.jsonl")
    assert result.run(lambda setting: math.nan, 2, clock=lambda: 5.0, progress=False) is None
    assert result.history["time"].tolist() == [5, 5]
    with pytest.raises(ValueError, match="Pass clock="):
        result.run(pytest.fail, 1)
    result.close()
    with pytest.raises(ValueError, match="no longer writes"):
        result.run(pytest.fail, 1, clock=lambda: 6.0)
    with pytest.raises(ValueError, match="callable"):
        Tuner(BOX, minimize="y").run(3, 1)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("spacing", "best"), [(2, 9), (1, 20)])
def test_a_scan_that_looks_like_a_drift_gives_its_best_setting(spacing, best, seed):
    result, noise = Tuner({"q": (0, 30)}, minimize="size"), np.random.default_rng(seed)
    for q in range(0, 31, spacing):
        result.tell({"q": q}, 1 + (q - best) ** 2 / 90 + 0.05 * noise.normal())
    assert result.recommend().setting["q"] == pytest.approx(best, abs=3)


def test_doubt_of_the_gain_leaves_the_models_favourite_alone(monkeypatch):
    result = played(60, partial(reading, drift=0.5), start=CORNER, max_step=STEPS)
    sure = copy.deepcopy(result).recommend()
    monkeypatch.setattr("kids_bo.tuning.model.objective.chance_of_no_effect", lambda model: 1.0)
    doubted = result.recommend()
    assert (doubted.setting, doubted.gain) == (sure.setting, 0)


@pytest.mark.parametrize("effect", [0, 1])
def test_a_long_run_suggests_the_same_whenever_it_was_asked_before(effect):
    rng = np.random.default_rng(0)
    X, noise = rng.uniform(size=215), rng.normal(size=215)
    asked, fresh = (Tuner({"a": (0, 1)}, maximize="y", drift="none") for _ in range(2))
    for count, (x, y) in enumerate(zip(X, 5 * effect * X + noise, strict=True)):
        if count == 205:
            asked.ask()
        for each in asked, fresh:
            each.tell({"a": x}, y)
    assert asked.ask() == pytest.approx(fresh.ask())
    assert asked.recommend().gain == pytest.approx(5 * effect * (1 - X[0]), abs=0.6)
