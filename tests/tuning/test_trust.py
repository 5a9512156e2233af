"""Recommendations, their warnings, readbacks, routes and the finish of a run."""

import json
import math
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import Delaunay
from simulated import BOX, MIDDLE, as_array, bowl, play, played, reading, tuner
from typer.testing import CliRunner

from kids_bo import Tuner
from kids_bo.cli import app
from kids_bo.tuning import Recommendation, read_log

CORNER, STEPS = {"a": 0.1, "b": 0.9}, {"a": 0.1, "b": 0.1}
EXAMPLES = Path(__file__).parents[2] / "examples"


def keeps_steps(settings, step=0.1):
    return all(
        abs(Fraction(after[name]) - Fraction(before[name])) <= Fraction(step)
        for before, after in pairwise(settings)
        for name in BOX
    )


def scattered(count, read, seed=0, scale=1.0):
    points = scale * np.random.default_rng(seed).random((count, 2))
    settings = [dict(zip(BOX, point, strict=True)) for point in points]
    return [setting | read(setting) for setting in settings]


@pytest.mark.parametrize("seed", range(3))
def test_the_recommendation_lies_among_the_readings_however_the_model_rises_beyond(seed):
    rows = scattered(25, lambda at: {"y": at["a"] + at["b"]}, seed, scale=0.5)
    best = tuner(data=rows, drift="none").recommend().setting
    hull = Delaunay([[row["a"], row["b"]] for row in rows])
    assert hull.find_simplex(as_array([best]), tol=1e-9) >= 0
    assert best["a"] + best["b"] == pytest.approx(max(row["y"] for row in rows), abs=0.03)


def test_no_recommendation_lies_in_a_hole_of_failures_that_good_readings_surround():
    def read(at):
        return {"y": bowl(at) if bowl(at) < -0.1 else None}

    assert bowl(tuner(data=scattered(150, read), drift="none").recommend().setting) < -0.1


def test_the_value_is_what_would_be_read_now():
    result = played(60, lambda at, count: reading(at, count) + 7 - 0.02 * count, start=MIDDLE)
    best = result.recommend()
    assert best.value == pytest.approx(bowl(best.setting) + 7 - 0.02 * 60, abs=0.05)
    assert f"{best.value:.4g}" in str(best)
    assert Recommendation({}, 1.0, 0.1, {}).warnings == ()


def test_a_gain_that_rests_on_the_drift_is_unconfirmed_until_the_reference_is_read():
    def tell(setting):
        result.tell(setting, reading(setting, count := len(result.history)) - 0.06 * count)

    result, rng = tuner(start=CORNER), np.random.default_rng(0)
    tell(CORNER)
    for a, b in [0.6, 0.4] + 0.12 * rng.normal(size=(60, 2)):
        tell({"a": a, "b": b})
    assert any("never confirmed" in warning for warning in result.recommend().warnings)
    assert CORNER in [result.ask(), *play(tuner(start=CORNER, data=result.history), 1)]
    tell(CORNER)
    tell(result.recommend().setting)
    assert result.recommend().warnings == ()


def test_readings_that_leave_the_model_are_named():
    result, rng = played(60, drift="none"), np.random.default_rng(0)
    play(result, 8, lambda at, count: reading(at, count) + rng.normal())
    assert any("no longer fit" in warning for warning in result.recommend().warnings)


def test_readings_outside_the_bounds_vouch_for_nothing():
    rows = scattered(20, lambda at: {"y": at["a"]}, scale=1000)
    assert "same units" in " ".join(tuner(data=rows).recommend().warnings)


def test_a_dropout_of_a_monitor_changes_no_advice(tmp_path):
    table = pd.read_csv(EXAMPLES / "log.csv")
    table.loc[10, "loss"] = 0
    table.to_csv(tmp_path / "log.csv", index=False)
    result = read_log(tmp_path / "log.csv", EXAMPLES / "magnets.toml")
    assert 16.3 < result.recommend().setting["q1"] < 17
    assert result.ask()["q1"] < 17.1


def test_a_scan_by_hand_misses_no_suggestion():
    result = tuner(start=MIDDLE, drift="none")
    for row in scattered(20, lambda at: {"y": bowl(at)}):
        result.tell({name: row[name] for name in BOX}, row["y"])
    assert result.recommend().warnings == ()


def test_a_stuck_knob_is_named_whether_or_not_ask_was_called(tmp_path):
    result = tuner(start=CORNER, max_step=STEPS, journal=tmp_path / "run")
    for count in range(12):
        setting = result.ask() | {"b": 0.9}
        result.tell(setting, reading(setting, count))
    assert "keep missing the ones asked for, in 'b'" in " ".join(result.recommend().warnings)
    assert Tuner.resume(tmp_path / "run").recommend() == result.recommend()


def test_a_readback_with_an_offset_is_kept_and_changes_no_suggestion(tmp_path):
    result = tuner(start=CORNER, max_step=STEPS, journal=tmp_path / "run")
    for count, expected in enumerate(play(tuner(start=CORNER, max_step=STEPS), 20)):
        assert result.ask() == expected
        readback = {"a": expected["a"] + 0.12, "b": None}
        result.tell(expected, reading(expected, count), readback=readback)
    table = Tuner.resume(tmp_path / "run").history
    assert (table["a (readback)"] - table["a"]).tolist() == pytest.approx([0.12] * 20)
    assert tuner(data=table).history["a (readback)"].equals(table["a (readback)"])
    assert result.recommend().warnings == ()
    with pytest.raises(ValueError, match="did you mean 'a'"):
        result.tell(MIDDLE, 0, readback={"A": 0.5})


def test_the_model_learns_from_the_readback_of_a_knob_that_sticks():
    result = tuner(drift="none")
    for count, row in enumerate(scattered(50, lambda at: {})):
        true = row | ({"a": 0.1} if count >= 35 else {})
        result.tell(row, bowl(true), readback=true)
    best = result.recommend()
    assert bowl(best.setting) > -0.02
    assert "readback of 'a' does not follow" in best.warnings[0]


def test_a_route_is_short_and_exact_and_changes_nothing():
    result, goal = tuner(start=CORNER, max_step=STEPS), {"a": 0.65, "b": 0.7}
    route = result.route(goal)
    assert (len(route), route[-1]) == (6, goal)
    assert keeps_steps([CORNER, *route])
    assert keeps_steps([CORNER, *result.route({"a": 0.4, "b": 0.2})])
    assert result.route(CORNER) == [result.ask()] == [CORNER]
    assert tuner().route(goal) == [goal]
    with pytest.raises(ValueError, match="'a' must lie within its bounds"):
        result.route({"a": 2, "b": 0})


@pytest.mark.parametrize("limited", [False, True])
@pytest.mark.parametrize("gap", [0.75, 2])
def test_a_route_goes_around_a_wall_or_is_refused(limited, gap):
    def in_wall(at):
        return abs(at["a"] - 0.5) < 0.15 and at["b"] < gap

    def read(at):
        return {"y": None if in_wall(at) and not limited else bowl(at), "loss": 0.2 + in_wall(at)}

    here, goal = {"a": 0.1, "b": 0.1}, {"a": 0.9, "b": 0.1}
    options = {"constraints": {"loss": (None, 1)} if limited else None, "drift": "none"}
    result = tuner(data=[*scattered(300, read), here | read(here)], max_step=STEPS, **options)
    with pytest.raises(ValueError, match="No way"):
        result.route(goal if gap > 1 else MIDDLE)
    if gap < 1:
        route = result.route(goal)
        assert not any(map(in_wall, route))
        assert keeps_steps([here, *route])
        assert route[-1] == goal


def machine(result, dark=math.inf):
    def read(setting):
        count = len(result.history)
        return reading(setting, count, drift=0.1) if count < dark else -9.0

    return read


def settings_of(result):
    return result.history[list(BOX)].to_dict("records")


@pytest.mark.parametrize("drift", ["model", "paired", "none"])
@pytest.mark.parametrize("finish", ["best", "start"])
def test_a_run_finishes_where_it_is_told_to(finish, drift, tmp_path):
    result = tuner(start=CORNER, max_step=STEPS, drift=drift, journal=tmp_path / "run")
    best = result.run(machine(result), 30, finish=finish, progress=False)
    settings = settings_of(Tuner.resume(tmp_path / "run"))
    assert settings[-1] == (best.setting if finish == "best" else CORNER)
    assert CORNER in settings[30:]
    assert keeps_steps(settings)
    assert best == result.recommend()


def test_nothing_is_moved_after_ctrl_c_or_a_lost_signal(capsys):
    def interrupted(setting):
        if len(result.history) == 20:
            raise KeyboardInterrupt
        return bowl(setting)

    result = tuner(start=CORNER, max_step=STEPS)
    result.run(interrupted, 30, finish="start", progress=False)
    assert len(result.history) == 20
    result.run(machine(result, dark=20), 10, finish="best", progress=False)
    assert len(result.history) == 30
    assert "Warning: The signal is lost" in capsys.readouterr().err
    with pytest.raises(ValueError, match="did you mean 'best'"):
        result.run(pytest.fail, 1, finish="bets")


def test_suggest_and_the_report_show_the_warnings(tmp_path):
    result = tuner(start=CORNER, max_step=STEPS, journal=tmp_path / "run")
    best = result.run(machine(result, dark=20), 30, progress=False)
    said = CliRunner().invoke(app, ["suggest", str(tmp_path / "run"), "--json"])
    assert json.loads(said.stdout) == result.ask()
    assert str(best) in said.stderr
    result.report(tmp_path / "page.html")
    assert "The signal is lost" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("caution", [-1, math.nan, "high"])
def test_caution_must_be_a_number(caution):
    with pytest.raises(ValueError, match="caution must be"):
        tuner(caution=caution)
