"""Inputs that break other optimizers."""

import gc
import math
import random
import re
from datetime import datetime, timedelta
from fractions import Fraction
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from simulated import BOX, MIDDLE, as_array, bowl, play, played, reading, tuner

from kids_bo.tuning.task.space import Space

DRIFTS = pytest.mark.parametrize("drift", ["model", "paired", "none"])


@cache
def in_plain_units(drift, step=None):
    """Return the settings of a run and its gain."""
    result = tuner(drift=drift, max_step=step and {"a": step})
    return as_array(play(result, 30)), result.recommend().gain


@DRIFTS
@pytest.mark.parametrize(("lower", "width"), [(0, 3e-12), (2e9, 50)])
def test_the_variables_units_do_not_matter(lower, width, drift):
    def read(setting, count):
        return reading({name: (value - lower) / width for name, value in setting.items()}, count)

    variables, steps = dict.fromkeys(BOX, (lower, lower + width)), {"a": 0.2 * width}
    scaled = as_array(play(tuner(variables=variables, max_step=steps, drift=drift), 30, read))
    plain, _ = in_plain_units(drift, step=0.2)
    assert (scaled - lower) / width == pytest.approx(plain, abs=1e-4)


@DRIFTS
@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e9, 0), (1, 1e9)])
def test_the_readings_units_do_not_matter(scale, shift, drift):
    scaled, (plain, gain) = tuner(drift=drift), in_plain_units(drift)
    settings = play(scaled, 30, lambda *args: scale * reading(*args) + shift)
    assert as_array(settings) == pytest.approx(plain, abs=1e-4)
    assert scaled.recommend().gain == pytest.approx(scale * gain, rel=1e-3)


@DRIFTS
def test_an_optimum_on_the_edge_is_reached_exactly_within_the_limits(drift):
    options = {"start": {"a": 0.1}, "max_step": {"a": 0.07}, "drift": drift}
    result = played(40, lambda setting, _: setting["a"], variables={"a": (0.1, 0.7)}, **options)
    values = result.history["a"]
    assert (values.min(), values.max()) == (0.1, 0.7)
    assert values.diff().abs().max() <= 0.07
    assert result.recommend().setting == {"a": 0.7}


@given(st.floats(-1e6, 1e6), st.floats(1e-12, 1e3))
def test_the_reach_is_exact(last, step):
    for end in Space({"a": (-1e7, 1e7)}, {"a": step}).reach({"a": last})["a"]:
        assert abs(Fraction(end) - Fraction(last)) <= step
        assert abs(end - last) >= step - 2 * math.ulp(abs(last) + step)


def test_equal_bounds_hold_a_variable():
    held = play(tuner(variables={**BOX, "c": (0.3, 0.3)}), 8)
    assert held == [{**setting, "c": 0.3} for setting in play(tuner(), 8)]
    only = played(5, lambda _, count: count % 2, variables={"c": (2, 2)})
    assert only.ask() == only.recommend().setting == {"c": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"variables": {"a": (0, 1), "q": bounds}}, "bounds of 'q'")
            for bounds in [(1, 0), (0, math.inf), (math.nan, 1), (None, 1), 3, "01", (0, 1, 2)]
        ),
        ({"variables": {}}, "1 to 100"),
        ({"variables": {f"x{index}": (0, 1) for index in range(101)}}, "1 to 100 .* limit"),
        ({"variables": [(0, 1)]}, "must map names"),
        ({"variables": {3: (0, 1)}}, "must be text"),
        ({"maximize": None}, "Exactly one"),
        ({"minimize": "y"}, "Exactly one"),
        ({"maximize": "a"}, "'a' stands for two"),
        ({"drift": "modle"}, "did you mean 'model'"),
        ({"policy": "UCB"}, "did you mean 'ucb'"),
        ({"start": {"a": 0.5}}, "no value for 'b'"),
        ({"start": {"a": 0.5, "b": 2}}, "start of 'b'"),
        ({"max_step": {"A": 0.1}}, "did you mean 'a'"),
        ({"max_step": {"a": 0}}, "max_step of 'a'"),
        ({"max_step": 0.1}, "max_step must map names"),
        ({"constraints": {"loss": (1, 0)}}, "limits of 'loss'"),
        ({"constraints": {"loss": (None, None)}}, "limits of 'loss'"),
        ({"data": "log.csv"}, "read_log"),
        ({"data": [{"a": 0, "B": 0, "y": 1}]}, "did you mean 'b'"),
        ({"data": [{**MIDDLE, "y": 1}, {"a": 0, "y": 1}]}, "Row 1 of data: 'b'"),
        ({"data": pd.DataFrame(0, range(20_001), ["a", "b", "y"])}, "limit is 20,000"),
    ],
)
def test_bad_arguments_are_named_and_create_no_journal(options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        tuner(**options, journal=tmp_path / "run.jsonl")
    assert not list(tmp_path.iterdir())


GOOD = {"y": 1.0, "loss": 0.1}


@pytest.mark.parametrize("drift", ["model", "paired"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"a": math.nan, "b": 0}, GOOD), "'a' in the setting must be finite"),
        (({"a": "0.5", "b": 0}, GOOD), "'a' in the setting must be one number"),
        (({"a": 0, "B": 0}, GOOD), "no value for 'b'. It has 'a', 'B'; did you mean 'b'"),
        (({**MIDDLE, "c": 0}, GOOD), "unknown name 'c'"),
        (([0.5, 0.5], GOOD), "must map names"),
        ((MIDDLE, {"Y": 1, "loss": 0}), "did you mean 'y'"),
        ((MIDDLE, 1.0), "no value for 'loss'"),
        ((MIDDLE, {"y": [1, 2], "loss": 0}), "'y' must be one number"),
        ((MIDDLE, {**GOOD, "y_var": -1}), "variance 'y_var'"),
        ((MIDDLE, {**GOOD, "loss_vra": 1}), "did you mean 'loss_var'"),
        ((MIDDLE, GOOD, 12.0), "Leave out time="),
        ((MIDDLE, GOOD, math.nan), "time must be finite"),
    ],
)
def test_a_refused_tell_changes_nothing(arguments, message, drift, tmp_path):
    path, options = tmp_path / "run.jsonl", {"constraints": {"loss": (0, 1)}, "drift": drift}
    result, twin = (played(2, lambda *_: GOOD, journal=file, **options) for file in (path, None))
    before = path.read_bytes()
    with pytest.raises(ValueError, match=re.escape(message)):
        result.tell(*arguments)
    assert path.read_bytes() == before
    assert play(result, 2, lambda *_: GOOD) == play(twin, 2, lambda *_: GOOD)


@DRIFTS
def test_no_readings_or_one(drift):
    result = tuner(start=MIDDLE, drift=drift)
    assert result.ask() == MIDDLE
    with pytest.raises(ValueError, match="no readings yet"):
        result.recommend()
    result.tell(MIDDLE, None)
    with pytest.raises(ValueError, match="all 1 failed"):
        result.recommend()
    assert play(result, 1) != [MIDDLE]
    assert result.ask() == result.ask()
    assert math.isfinite(result.recommend().gain_std)


@DRIFTS
@pytest.mark.parametrize("value", [0.0, 7e11])
def test_equal_readings_give_varied_suggestions(value, drift):
    result = played(20, lambda *_: value, drift=drift)
    assert len(result.history[["a", "b"]].drop_duplicates()) >= 9
    assert result.recommend().gain == 0


@pytest.mark.parametrize(("drift", "rows"), [("none", 50), ("model", 16 * 50 + 50 + 49)])
def test_5000_readings_on_50_settings(drift, rows):
    """Under drift a setting has a row in each of 16 spans. The newest readings stay apart."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((50, 2))[rng.integers(50, size=5000)], columns=["a", "b"])
    table["y"] = bowl(table) + 0.1 * rng.normal(size=5000) + (drift != "none") * table.index / 1e3
    result = tuner(data=table, drift=drift)
    assert bowl(result.recommend().setting) > -0.02
    assert len(result._session.beliefs().objective.belief.targets) <= rows


@DRIFTS
def test_exact_repeats_and_near_twins(drift):
    result = tuner(drift=drift)
    for count in range(12):
        result.tell({"a": 0.5 + 1e-13 * (count % 2), "b": 0.5}, {"y": count % 3, "y_var": 0})
    assert np.isfinite(as_array([result.ask(), result.recommend().setting])).all()


@pytest.mark.parametrize("drift", ["model", "none"])
@pytest.mark.parametrize("failure", [None, math.nan, math.inf, -math.inf])
def test_a_region_of_failures_is_avoided(failure, drift):
    def read(setting, count):
        return failure if setting["a"] > 0.6 else reading(setting, count)

    result = played(50, read, start={"a": 0.2, "b": 0.5}, drift=drift, seed=len(str(failure)))
    assert result.history["failed"].equals(result.history["a"] > 0.6)
    assert result.history["failed"][20:].sum() <= 6
    assert 0.5 < result.recommend().setting["a"] <= 0.6


def test_passing_failures_do_not_keep_it_from_the_optimum():
    result = played(50, lambda s, count: None if count % 4 == 1 else reading(s, count))
    assert bowl(result.recommend().setting) > -0.02
    assert result.history[-12:].apply(bowl, axis=1).median() > -0.05


@DRIFTS
@pytest.mark.parametrize("size", [20, -20, 9.9e37])
@pytest.mark.parametrize("count", [0, 15, 30])
def test_an_outlier_is_neither_recommended_nor_harmful(count, size, drift):
    result, corner = played(count, drift=drift), {"a": 0.1, "b": 0.9}
    result.tell(corner, bowl(corner) + size)
    play(result, 30 - count)
    best = result.recommend()
    assert bowl(best.setting) > -0.05
    assert best.gain < 4 + 2 * best.gain_std < 8


def test_a_reading_too_good_to_believe_is_taken_again():
    result, needle = played(25), {"a": 0.1, "b": 0.9}
    result.tell(needle, 50.0)
    assert result.estimates()["outlier"].tolist() == [False] * 25 + [True]
    assert play(result, 1) != [needle]
    assert result.ask() == needle
    result.tell(needle, 50.1)
    play(
        result,
        15,
        lambda s, _: bowl(s) + 53 * math.exp(-200 * math.dist(s.values(), (0.1, 0.9)) ** 2),
    )
    assert result.recommend().setting == pytest.approx(needle, abs=0.03)


@pytest.mark.parametrize("drift", ["model", "none"])
@pytest.mark.parametrize("length", [2, 3])
def test_a_glitch_that_lasts_is_not_believed(length, drift):
    def read(setting, count):
        return reading(setting, count) + 30 * (15 <= count < 15 + length)

    best = played(40, read, start=MIDDLE, drift=drift).recommend()
    assert bowl(best.setting) > -0.03
    assert best.gain == pytest.approx(-bowl(MIDDLE), abs=0.2)


def test_a_number_told_with_an_error_is_logged_and_not_believed():
    result, twin = played(6), played(6)
    result.tell(MIDDLE, 99.0, error="camera off")
    twin.tell(MIDDLE, None)
    assert result.history.iloc[-1][["y", "failed"]].tolist() == [99, True]
    assert result.ask() == twin.ask() == tuner(data=result.history).ask()


def test_other_entries_are_logged_as_they_are():
    result, extras = tuner(), {"y_v": 2**62 + 1, "z_var": 0.5, "y_ver": list(range(3000))}
    result.tell(MIDDLE, {"y": 1, **extras, "y_ver": np.arange(3000)})
    assert result.history[list(extras)].to_dict("records") == [extras]


def test_timed_data_ends_at_its_latest_row():
    times = ["2026-03-01T10:01", "2026-03-01T10:00"]
    data = {"a": [0.9, 0.1], "b": 0.5, "y": [1, 2], "time": times}
    with pytest.warns(UserWarning, match="Row 0 of data has the latest time"):
        assert tuner(data=data, max_step={"a": 0.1}).ask()["a"] >= 0.8


def test_data_outside_the_bounds_is_used_and_suggestions_stay_inside():
    rows = [{"a": a, "b": b} for a in (-0.3, 1.2, 1.4) for b in (-0.2, 0.3, 1.1)]
    data = [{**row, "y": row["a"]} for row in [{"a": 1e200, "b": 0}, *rows][::-1]]
    result = tuner(data=[*data[:-1], data[-1] | {"y": 0}], drift="none")
    assert result.recommend().setting["a"] == 1
    settings = as_array(play(result, 5, lambda setting, _: setting["a"]))
    assert ((settings >= 0) & (settings <= 1)).all()


@DRIFTS
def test_the_last_setting_counts_even_if_it_failed(drift):
    result = played(4, max_step={"b": 0.1}, drift=drift)
    result.tell({"a": 0.5, "b": 1.05}, None)
    assert 0.95 <= result.ask()["b"] <= 1
    result.tell({"a": 0.5, "b": 1.2}, None)
    with pytest.raises(ValueError, match=r"'b' was last at 1\.2"):
        result.ask()
    result.tell(MIDDLE, 0.0)
    assert abs(result.ask()["b"] - 0.5) <= 0.1


@pytest.mark.parametrize("kind", [int, np.float32, np.int64, np.array, torch.tensor])
def test_any_kind_of_number_is_taken(kind):
    asks = []
    for number in kind, float:
        result = tuner(variables={"a": (number(0), number(8))}, max_step={"a": number(3)})
        for a in 1, 4, 2:
            result.tell({"a": number(a)}, number(a * a), time=number(a))
        asks.append(result.ask())
    assert asks[0] == asks[1]
    assert type(asks[0]["a"]) is float


@DRIFTS
def test_global_state_neither_matters_nor_changes(drift):
    expected, result = play(tuner(drift=drift), 12), tuner(drift=drift)
    torch.set_default_dtype(torch.float32)
    for count, setting in enumerate(expected):
        torch.rand(3), np.random.rand(), random.random()
        before = torch.get_rng_state()
        with [torch.no_grad, torch.inference_mode, torch.enable_grad][count % 3]():
            assert play(result, 1) == [setting]
            result.recommend()
        assert torch.equal(before, torch.get_rng_state())


def timed(times):
    result = tuner()
    for count, time in enumerate(times):
        result.tell(result.ask(), reading(result.ask(), count), time)
    return result


def test_the_clock_s_zero_and_unit_do_not_matter():
    expected = played(15).ask()
    assert timed(1.8e9 + 10 * np.arange(15)).ask() == expected
    assert timed(datetime(2026, 1, 1) + timedelta(hours=k) for k in range(15)).ask() == expected


@pytest.mark.parametrize(
    "times",
    [np.zeros(30), np.arange(30) // 3, np.arange(30) * 7 % 30, np.r_[:15, 86400:86415]],
    ids=["equal", "some equal", "out of order", "a day apart"],
)
def test_odd_times(times):
    assert bowl(timed(1.8e9 + times).recommend().setting) > -0.03


def test_no_tensors_pile_up():
    def tensors():
        gc.collect()
        return sum(type(thing) is torch.Tensor for thing in gc.get_objects())

    result = played(40)
    before = tensors()
    play(result, 60)
    assert tensors() <= before + 10
