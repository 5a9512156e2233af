import math

import numpy as np
import pytest
from simulated import played_on

from kids_bo import Tuner
from kids_bo.problems.rough.moving import MovedOvernight, MovingPeak
from kids_bo.problems.rough.peak import Outage
from kids_bo.tuning import Simulator, read_log


def oven(at, heat):
    return {"y": -((at["a"] - 0.2 * (heat - 20)) ** 2), "heat": heat}


def heated(shots=40, **options):
    result = Tuner({"a": (-1, 1)}, context=["heat"], **{"maximize": "y"} | options)
    for heat in np.random.default_rng(0).uniform(17, 23, shots):
        setting = result.ask(context={"heat": heat})
        result.tell(setting, oven(setting, heat))
    return result


@pytest.mark.parametrize("options", [{"drift": "moving"}, {"context": ["temperature"]}])
def test_a_moving_peak_is_followed(options):
    """Left alone, its signal is a third at the end."""
    machine = MovingPeak(0, shots=110)
    advice = played_on(machine, **options).recommend()
    verdict = machine.verdict(advice)
    assert np.mean(machine.signals[-40:]) > 0.8
    assert verdict.signal > 0.85
    assert advice.gain == pytest.approx(verdict.signal - machine.signal(machine.start), abs=0.3)


def test_the_default_model_follows_in_its_advice_and_names_the_option():
    machine = MovingPeak(1, shots=210)
    advice = played_on(machine).recommend()
    assert 'drift="moving"' in advice.warnings[0]
    assert machine.verdict(advice).signal > 0.85


def test_an_outage_that_looks_like_motion_does_not_revive_a_dead_setting():
    machine = Outage(7, length=20, first=1)
    result = played_on(machine)
    verdict = machine.verdict(result.recommend())
    assert verdict.signal >= machine.signal(machine.start)
    assert not verdict.overstated
    result.discard(machine.dark, "no beam")
    assert not any("move with time" in each for each in result.recommend().warnings)


def test_a_long_run_that_follows_resumes_exactly(tmp_path):
    result = played_on(MovingPeak(0), 145, drift="moving", journal=tmp_path / "run.jsonl")
    assert Tuner.resume(tmp_path / "run.jsonl").ask() == result.ask()


def test_the_advice_is_about_the_context_given_or_else_the_last():
    result = heated()
    for heat in 18, 20, 22.5:
        advice = result.recommend(context={"heat": heat})
        assert advice.setting["a"] == pytest.approx(0.2 * (heat - 20), abs=0.08)
        assert not advice.warnings
    last = {"heat": result.history["heat"].iloc[-1]}
    assert result.recommend() == result.recommend(context=last)
    assert result.ask() == result.ask(context=last)


def test_asking_in_a_context_changes_nothing(tmp_path):
    result = heated(20, journal=tmp_path / "run.jsonl")
    result.ask(3, context={"heat": 99})
    assert result.ask() == Tuner.resume(tmp_path / "run.jsonl").ask()


def test_an_unseen_context_widens_the_uncertainty_and_warns():
    result = heated()
    seen, unseen = (result.recommend(context={"heat": heat}) for heat in (20, 35))
    assert unseen.gain_std > 2 * seen.gain_std
    assert "'heat'" in " ".join(unseen.warnings)
    assert math.isfinite(result.ask(context={"heat": 1e300})["a"])


def test_a_context_that_failed_stays_as_it_was():
    result = heated(15)
    for _ in range(6):
        result.tell(setting := result.ask(), oven(setting, 20) | {"heat": None})
    assert "lack the context 'heat'" in " ".join(result.recommend().warnings)
    result.tell(result.ask(), None)
    assert result.history["heat"].isna().sum() == 7


def test_a_log_holds_the_context(tmp_path):
    result = heated(12)
    result.to_csv(tmp_path / "log.csv")
    (tmp_path / "a.toml").write_text('maximize = "y"\ncontext = ["heat"]\nvariables.a = [-1, 1]')
    logged = read_log(tmp_path / "log.csv", tmp_path / "a.toml")
    assert logged.ask() == result.ask()
    logged.report(tmp_path / "report.html")
    assert "This holds for heat = " in (tmp_path / "report.html").read_text()


def test_formulas_exact_limits_and_a_simulator_take_the_context():
    result = Tuner(
        {"a": (-10, 10)},
        minimize="miss",
        context=["heat"],
        formulas={"miss": "abs(x - heat)", "load": "a + heat"},
        constraints={"load": (None, 5)},
        simulator=Simulator(lambda at, p: {"x": at["a"] + p["k"] * at["heat"]}, {"k": (0, 1)}),
    )
    for heat in np.random.default_rng(0).uniform(0, 6, 12):
        setting = result.ask(context={"heat": heat})
        result.tell(setting, {"x": setting["a"] + 0.7 * heat, "heat": heat})
    assert (result.history["load"] <= 5).all()
    assert result.parameters()["mean"]["k"] == pytest.approx(0.7, abs=0.01)
    assert result.recommend(context={"heat": 2}).setting["a"] == pytest.approx(0.6, abs=0.1)
    assert result.recommend(context={"heat": 5}).setting["a"] <= 0


def test_yesterdays_data_gives_way_to_todays_readings():
    machine = MovedOvernight(0)
    yesterday = played_on(machine, 60)
    machine.overnight(yesterday.recommend().setting)
    today = played_on(machine, 45, data=yesterday.history)
    verdict = machine.verdict(today.recommend())
    assert verdict.signal > 0.85
    assert not verdict.overstated
    assert not today.estimates()["silent"].any()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda tuner: tuner.tell({"a": 0}, 1.0),
        lambda tuner: tuner.tell({"a": 0}, {"y": 1.0, "Heat": 20}),
        lambda tuner: tuner.tell({"a": 0}, {"y": 1.0, "heat": math.nan}),
        lambda tuner: tuner.tell({"a": 0}, {"y": 1.0, "heat": "warm"}),
        lambda tuner: tuner.ask(context={}),
        lambda tuner: tuner.ask(context={"heat": math.inf}),
        lambda _: Tuner({"a": (0, 1)}, maximize="y", context=["heat"], data=[{"a": 0, "y": 1}]),
        lambda _: Tuner({"a": (0, 1)}, maximize="heat", context=["heat"]),
        lambda _: Tuner({"heat": (0, 1)}, maximize="y", context=["heat"]),
    ],
)
def test_a_missing_or_bad_context_is_named(mistake):
    with pytest.raises(ValueError, match="'heat'"):
        mistake(result := heated(0))
    assert result.history.empty


def test_an_exact_limit_needs_its_context_and_a_setting_that_keeps_it():
    limits = {"formulas": {"load": "a + heat"}, "constraints": {"load": (None, 10)}}
    result = Tuner({"a": (0, 10)}, maximize="y", context=["heat"], max_step={"a": 1}, **limits)
    with pytest.raises(ValueError, match="needs the context 'heat'"):
        result.ask()
    result.tell({"a": 6}, {"y": 1, "heat": 3})
    assert result.ask(context={"heat": 6})["a"] == pytest.approx(5)
    with pytest.raises(ValueError, match=r"'load'.*'heat': 12"):
        result.ask(context={"heat": 12})
