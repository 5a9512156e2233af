"""Narrow valleys, and the short cuts that keep a long run fast."""

import math

import cvxpy
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from kids_bo import Tuner
from kids_bo.tuning.deciding import advice, detail
from kids_bo.tuning.deciding.summit import highest_in
from kids_bo.tuning.model import flats, silence
from kids_bo.tuning.model.told import Told

BOX = dict.fromkeys("abc", (-1.0, 1.0))
START = {"a": -0.5, "b": 0.6, "c": -0.4}


def valley(setting):
    """Is least, and 0, at (0.4, -0.3, 0.2). Across the valley it is 300 times as steep as along."""
    a, b, c = setting["a"] - 0.4, setting["b"] + 0.3, setting["c"] - 0.2
    return math.log1p((3000 * (a + b)) ** 2 + (3000 * (b + c)) ** 2 + (10 * (a - b + c)) ** 2)


def noisy(function, seed):
    rng = np.random.default_rng(seed)
    return lambda setting: function(setting) + 0.05 * rng.normal()


def test_the_tuner_follows_a_narrow_valley_to_its_end():
    tuners = [Tuner(BOX, minimize="y", start=START, seed=seed) for seed in range(3)]
    results = [each.run(noisy(valley, 0), 60, progress=False) for each in tuners]
    assert np.median([valley(each.setting) for each in results]) < 1


def test_draws_of_the_top_keep_the_limits_and_survive_a_restart(tmp_path):
    read, steps = noisy(valley, 1), dict.fromkeys(BOX, 0.2)
    limits = {"formulas": {"sum": "a - b"}, "constraints": {"sum": (None, 0.3)}, "max_step": steps}
    tuner = Tuner(BOX, minimize="y", start=START, seed=0, journal=tmp_path / "run.jsonl", **limits)
    drawn = 0
    for _ in range(45):
        tuner.tell(setting := tuner.ask(), read(setting))
        drawn += tuner._session.situation("").peak is not None
    X = tuner.history[list(BOX)].to_numpy()
    assert drawn > 5
    assert abs(np.diff(X, axis=0)).max() <= 0.2 + 1e-12
    assert (X[:, 0] - X[:, 1]).max() <= 0.3
    copy = tmp_path / "copy.jsonl"
    copy.write_bytes((tmp_path / "run.jsonl").read_bytes())
    assert Tuner.resume(copy).ask() == tuner.ask()


def test_a_far_better_place_that_is_taken_for_a_jump_is_warned_of():
    tuner = Tuner({"a": (0, 1), "b": (0, 1)}, minimize="y", seed=0)
    assert not tuner.run(
        lambda s: (s["a"] - 0.3) ** 2 + (s["b"] - 0.6) ** 2, 25, progress=False
    ).warnings
    for a in 0.9, 0.905, 0.9:
        tuner.tell({"a": a, "b": 0.1}, -5 + a / 100)
    best = tuner.recommend()
    assert best.setting["a"] < 0.5
    assert any("seem to have jumped" in each for each in best.warnings)


def test_the_highest_point_in_a_box_is_that_of_a_convex_solver():
    box = torch.tensor([[0.0, 0, 0.5, 0], [1, 1, 0.5, 1]])
    for _ in range(5):
        top, root, x = 2 * torch.randn(4), torch.randn(4, 4), cvxpy.Variable(4)
        goal = cvxpy.Minimize(cvxpy.sum_squares((x - top.numpy()) @ root.numpy()))
        cvxpy.Problem(goal, [x >= box[0].numpy(), x <= box[1].numpy()]).solve()
        assert highest_in(box, top, root, box[0]).tolist() == pytest.approx(x.value, abs=1e-3)


@pytest.mark.parametrize("steered", [False, True])
def test_ruling_out_starts_at_once_changes_no_verdict(monkeypatch, steered):
    runs = []
    for rng in map(np.random.default_rng, range(40)):
        X = rng.integers(0, 4, (150, 2)) / 4
        y = X.sum(axis=1) * rng.uniform(0, 0.3) + np.sin(np.arange(150) / rng.uniform(3, 40))
        for start in rng.integers(0, 150, 3):
            y[start : start + rng.integers(2, 20)] = rng.choice([-3, 3, y[start]])
        runs.append((X, y + rng.choice([0, 0.02, 0.2]) * rng.normal(size=150)))
    quick = np.array([silence.silence(*run, steered=steered) for run in runs])
    monkeypatch.setattr(flats, "may_start", lambda y, starts, rise: starts >= 0)
    assert_array_equal(quick, [silence.silence(*run, steered=steered) for run in runs])
    assert quick.any(axis=(1, 2)).sum() > 20


def test_readings_converted_in_parts_are_those_converted_at_once():
    tuner = Tuner(BOX, minimize="y", context=["heat"])
    for count in range(6):
        reading = {"y": math.nan if count == 2 else count, "heat": 20 + count, "y_var": 0.1}
        tuner.tell(START | {"a": count / 9}, reading, readback={"b": 0.5} if count % 2 else None)
    task, readings = tuner._session.task, tuner._session.readings
    told = Told.of(task, readings[:1])
    for count in 4, 2, 6:
        told = told.up_to(task, readings[:count])
        for own, whole in zip(told, Told.of(task, readings[:count]), strict=True):
            assert_array_equal(own, whole)


def rugged(setting):
    """A bowl under a fine pattern of height 0.5, which no smooth model can follow."""
    x = np.array([*setting.values()])
    return 0.3 * float(x @ x) + 0.5 * math.sin(1e3 * x @ [1.0, 1.7, 2.9])


def surveyed(function, noise, seed=0):
    """Return a Tuner that was told 60 random settings, and 6 of them again."""
    rng, tuner = np.random.default_rng(seed), Tuner(BOX, minimize="y")
    settings = [dict(zip(BOX, x, strict=True)) for x in rng.uniform(-1, 1, (60, 3))]
    for setting in settings + settings[:6]:
        tuner.tell(setting, function(setting) + noise * rng.normal())
    return tuner


@pytest.mark.parametrize("seed", range(3))
def test_detail_that_repeats_bear_out_counts_in_the_advice(seed):
    tuner = surveyed(rugged, 0.01, seed)
    best = tuner.recommend()
    assert rugged(best.setting) < tuner.history["y"].min() + 0.1
    true_gain = rugged(best.reference) - rugged(best.setting)
    assert abs(true_gain - best.gain) < 3 * best.gain_std


@pytest.mark.parametrize("seed", range(3))
def test_noise_of_the_same_size_is_not_taken_for_detail(seed):
    tuner = surveyed(lambda setting: 0.3 * sum(x**2 for x in setting.values()), 0.35, seed)
    situation = tuner._session.situation("")
    assert not detail.surpluses(situation, situation.vouched).any()


def test_a_model_in_doubt_recommends_only_a_setting_that_was_read():
    tuner = surveyed(lambda setting: sum(x**2 for x in setting.values()), 0.01)
    situation = tuner._session.situation("")
    with torch.inference_mode():
        point, _ = advice.best_point(advice.without_drift(situation))
    assert len(situation.visits(point))
