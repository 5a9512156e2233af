"""The choice among instruments that differ in noise, bias and price."""

import numpy as np
import pytest

from kids_bo import Tuner
from kids_bo.checks import InputError
from kids_bo.problems.rough.instruments import TwoInstruments
from kids_bo.tuning import Simulator, read_log

BOTH = {"monitor": {"biased": True}, "wire": {"blocks": True}}


def chooser(instruments=BOTH, **options):
    return Tuner({"a": (0, 1)}, maximize="y", instruments=instruments, **options)


def read(at):
    return 1 - (at["a"] - (0.4 if at["instrument"] == "wire" else 0.7)) ** 2


def test_it_finds_the_true_peak_and_then_leaves_the_beam_alone():
    machine = TwoInstruments(1002)
    tuner = Tuner(**machine.arguments, drift="none")
    for _ in range(100):
        tuner.tell(*machine.read(tuner.ask()))
    verdict = machine.verdict(tuner.recommend())
    assert verdict.signal > 0.95
    assert not verdict.overstated
    assert np.mean(machine.losses[-30:]) < 0.2


def test_a_dearer_instrument_is_used_less():
    def uses(cost):
        rng = np.random.default_rng(0)
        tuner = chooser({"rough": {}, "wire": {"cost": cost}}, drift="none")
        for _ in range(30):
            at = tuner.ask()
            noise = rng.normal(0, 0.001 if at["instrument"] == "wire" else 0.2)
            tuner.tell(at, 1 - (at["a"] - 0.4) ** 2 + noise)
        return (tuner.history["instrument"] == "wire").sum()

    assert uses(100) <= 2 < uses(0.01)


def test_advice_from_biased_readings_alone_has_a_warning():
    rows = [{"a": a, "instrument": "monitor"} for a in (0.1, 0.9, 0.5, 0.7, 0.3)]
    tuner = chooser(data=[row | {"y": read(row)} for row in rows])
    assert any("bias" in warning for warning in tuner.recommend().warnings)


@pytest.mark.parametrize(
    ("instruments", "message"),
    [
        ({"monitor": {"biased": True}}, "one without a bias"),
        ({"wire": {"block": True}}, "blocks"),
        ({"wire": {"cost": -1}}, "cost of 'wire'"),
        ({"wire": {"biased": "no"}}, "True or False"),
    ],
)
def test_bad_instruments_are_refused(instruments, message):
    with pytest.raises(InputError, match=message):
        chooser(instruments)


@pytest.mark.parametrize("setting", [{"a": 0.5}, {"a": 0.5, "instrument": "Wire"}])
def test_a_reading_must_name_its_instrument(setting):
    with pytest.raises(InputError, match="'wire'"):
        chooser().tell(setting, 1.0)


def test_instruments_last_in_journals_logs_and_reports(tmp_path):
    tuner = chooser(journal=tmp_path / "run", start={"a": 0.1}, max_step={"a": 0.2})
    tuner.run(read, 12, progress=False, finish="best")
    assert Tuner.resume(tmp_path / "run", write=False).ask() == tuner.ask()
    tuner.to_csv(tmp_path / "log.csv")
    (tmp_path / "setup.toml").write_text(
        """maximize = "y"
        variables = {a = [0, 1]}
        instruments = {monitor = {biased = true}, wire = {blocks = true}}"""
    )
    reader = read_log(tmp_path / "log.csv", tmp_path / "setup.toml")
    assert reader.history["instrument"].equals(tuner.history["instrument"])
    reader.report(tmp_path / "report.html")
    assert "monitor" in (tmp_path / "report.html").read_text(encoding="utf-8")


def peaks(at, monitor=0.7):
    return 1 / (1 + 30 * (at["a"] - (0.4 if at["instrument"] == "wire" else monitor)) ** 2)


@pytest.mark.parametrize(("start", "seed"), [(None, 2), ({"a": 0.4}, 1), ({"a": 0.4}, 4)])
def test_a_monitor_that_is_far_off_neither_outvotes_the_wire_nor_looks_lost(start, seed):
    rng, instruments = np.random.default_rng(seed), BOTH | {"wire": {"cost": 0.5}}
    tuner = chooser(instruments, start=start, seed=seed)
    best = tuner.run(lambda at: peaks(at) + rng.normal(0, 0.01), 30, progress=False)
    assert best.setting["a"] == pytest.approx(0.4, abs=0.04)
    assert best.value == pytest.approx(1, abs=0.06)
    assert not best.warnings


def test_a_biased_reading_of_a_limit_vouches_for_nothing():
    def measure(at):
        return {"y": at["a"], "loss": at["a"] / (1 if at["instrument"] == "wire" else 2)}

    instruments, limits = BOTH | {"wire": {"cost": 0.05}}, {"loss": (None, 0.5)}
    tuner = chooser(instruments, start={"a": 0.2}, constraints=limits)
    assert 0.3 < tuner.run(measure, 25, progress=False).setting["a"] <= 0.5


@pytest.mark.parametrize("broken", BOTH)
def test_an_instrument_that_breaks_down_is_named_and_rested(broken):
    def measure(at):
        return None if at["instrument"] == broken and len(tuner.history) > 4 else peaks(at)

    tuner = chooser(BOTH | {"wire": {"cost": 0.05}}, start={"a": 0.8})
    best = tuner.run(measure, 35, progress=False)
    assert len(best.warnings) == 1
    assert f"{broken!r} keeps failing" in best.warnings[0]
    assert 2 <= tuner.history["failed"].sum() <= 6


def test_a_failed_row_needs_no_instrument():
    rows = [{"a": 0.1, "y": 1, "instrument": "wire"}, {"a": 0.2, "y": None, "instrument": ""}]
    assert chooser(data=rows).history["failed"].tolist() == [False, True]


def test_an_optimum_that_the_monitor_alone_has_found_is_read_with_the_wire():
    tuner = Tuner(
        {"x": (0, 10)},
        minimize="miss",
        formulas={"miss": "abs(place - 7)"},
        start={"x": 1},
        max_step={"x": 1},
        instruments={"monitor": {"biased": True}, "wire": {"cost": 0.01}},
        simulator=Simulator(lambda at, unknown: {"place": unknown["k"] * at["x"]}, {"k": (1, 0.3)}),
    )
    best = tuner.run(lambda at: 0.9 * at["x"], 27, progress=False)
    assert best.setting["x"] == pytest.approx(7 / 0.9, abs=0.05)
