import json
import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated import played_on

from kids_bo import Tuner
from kids_bo.problems.rough.knobs import DeclaredBacklash, LossMonitors, MixedKnobs
from kids_bo.tuning import Simulator, read_log

VARIABLES = {
    "phase": {"bounds": (-1, 1), "step": 0.1, "unit": "rad"},
    "gain": {"bounds": (1e-5, 1), "log": True},
    "harmonic": {"bounds": (1, 7), "step": 1},
    "foil": {"values": [10, 0.5, 2, 5]},
    "crystal": {"values": ["Si111", "Si311", "$Ge$"]},
}
START = {"phase": -0.7, "gain": 0.5, "harmonic": 6, "foil": 10, "crystal": "Si111"}
STEPS = {"phase": 0.25, "gain": 0.1, "harmonic": 1, "foil": 5}


def flux(at):
    miss = (
        (at["phase"] - 0.3) ** 2
        + (math.log10(at["gain"]) + 2) ** 2 / 9
        + (at["foil"] - 2) ** 2 / 50
    )
    return (at["crystal"] == "Si311") - miss - (at["harmonic"] - 3) ** 2 / 9


def tuner(**options):
    return Tuner(
        **{"variables": VARIABLES, "maximize": "y", "start": START, "max_step": STEPS} | options
    )


def assert_sound(settings):
    for each in settings:
        assert each["phase"] in [tenths / 10 for tenths in range(-10, 11)]
        assert each["harmonic"] in range(1, 8)
        assert each["foil"] in VARIABLES["foil"]["values"]
        assert each["crystal"] in VARIABLES["crystal"]["values"]
        assert 1e-5 <= each["gain"] <= 1
    for before, after in pairwise(settings):
        assert all(abs(after[name] - before[name]) <= step for name, step in STEPS.items())


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    return tmp_path_factory.mktemp("knobs") / "run.jsonl"


@pytest.fixture(scope="module")
def tuned(journal):
    with tuner(journal=journal) as result:
        result.run(flux, 60, progress=False)
    return result


@pytest.fixture
def beginning(tuned, journal, tmp_path):
    """A journal with the first 20 readings of `tuned`."""
    lines = journal.read_text().splitlines(keepends=True)
    (tmp_path / "run.jsonl").write_text("".join(lines[:21]))
    return tmp_path / "run.jsonl"


def test_settings_keep_the_grid_and_the_steps_and_find_the_best(tuned):
    best, told = tuned.recommend(), tuned.history[list(VARIABLES)].to_dict("records")
    assert_sound([*told, *tuned.route(START)])
    assert_sound([told[-1], *tuned.ask(5)])
    assert_sound([best.setting])
    assert [best.setting[name] for name in ("harmonic", "foil", "crystal")] == [3, 2, "Si311"]
    assert type(best.setting["harmonic"]) is int
    assert flux(best.setting) > 0.95
    assert "crystal = Si311" in str(best)
    assert not best.warnings


@pytest.mark.parametrize("options", [{"drift": "paired"}, {"policy": "ei"}, {"start": None}])
def test_other_ways_to_tune_keep_the_grid(options):
    result = tuner(**options)
    best = result.run(flux, 16, progress=False, finish="best")
    assert_sound(result.history.to_dict("records"))
    assert_sound([best.setting])


@given(st.integers(-50, 50), st.sampled_from([0.1, 0.3, 1e-7, 2.5]), st.integers(1, 4))
def test_a_route_takes_whole_steps_of_a_decimal_grid(first, step, stride):
    lower, upper = (round(count * step, 10) for count in (first, first + 12))
    variables = {"a": {"bounds": (lower, upper), "step": step}}
    result = Tuner(variables, maximize="y", start={"a": lower}, max_step={"a": stride * step})
    expected = [round((first + count) * step, 10) for count in range(stride, 13, stride)]
    assert [stop["a"] for stop in result.route({"a": upper})] == expected


def test_a_route_of_a_logarithmic_knob_takes_physical_steps():
    result = Tuner({"g": VARIABLES["gain"]}, maximize="y", start={"g": 1}, max_step={"g": 0.25})
    stops = [stop["g"] for stop in result.route({"g": 1e-5})]
    assert stops == pytest.approx([0.75, 0.5, 0.25, 1e-5], rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_no_coarse_knob_is_left_on_the_wrong_click(seed):
    machine = MixedKnobs(seed)
    advised = machine.point(played_on(machine).recommend().setting)
    assert advised[1:3].tolist() == machine.centre[1:3].tolist()


def test_a_value_off_the_grid_is_data_and_is_not_recommended():
    result = Tuner({"n": VARIABLES["harmonic"]}, maximize="y", max_step={"n": 1}, drift="none")
    for n in 1.02, 2, 2.97, 3.5, 5.04:
        result.tell({"n": n}, -((n - 3.4) ** 2))
    assert result.history["n"].tolist() == [1.02, 2, 2.97, 3.5, 5.04]
    assert result.recommend().setting == {"n": 3}
    assert result.ask()["n"] in (5, 6)


def test_a_journal_a_log_and_data_hold_all_traits(tuned, beginning, tmp_path):
    journalled = Tuner.resume(beginning)
    journalled.to_csv(tmp_path / "log.csv")
    traits = {
        n: ", ".join(f"{k} = {json.dumps(v)}" for k, v in e.items()) for n, e in VARIABLES.items()
    }
    lines = [
        'maximize = "y"',
        "[variables]",
        *(f"{name} = {{{each}}}" for name, each in traits.items()),
    ]
    for key, values in ("start", START), ("max_step", STEPS):
        lines += [f"[{key}]", *(f"{name} = {json.dumps(each)}" for name, each in values.items())]
    (tmp_path / "setup.toml").write_text("\n".join(lines))
    logged = read_log(tmp_path / "log.csv", tmp_path / "setup.toml")
    assert journalled.ask() == logged.ask() == tuned.history.loc[20, list(VARIABLES)].to_dict()
    assert tuner(data=tuned.history).recommend().setting == tuned.recommend().setting


def test_a_report_shows_units_logarithms_and_categories(tuned, tmp_path):
    phase, gain, *_, crystal = tuned.plots()["slices"].axes[:5]
    assert (phase.get_xlabel(), gain.get_xscale()) == ("phase (rad)", "log")
    assert [each.get_text() for each in crystal.get_xticklabels()] == VARIABLES["crystal"]["values"]
    tuned.report(tmp_path / "report.html")
    assert '">Si311</td>' in (tmp_path / "report.html").read_text()


def test_a_category_that_is_withdrawn_keeps_its_readings(beginning):
    narrowed = VARIABLES | {"crystal": {"values": ["$Ge$", "new"]}}
    resumed = Tuner.resume(beginning, variables=narrowed)
    best = resumed.run(flux, 8, progress=False)
    assert {best.setting["crystal"], *resumed.history["crystal"][20:]} <= {"$Ge$", "new"}
    assert Tuner.resume(beginning).ask() == resumed.ask()


def test_formulas_limits_and_a_simulator_take_the_knobs():
    def model(at, unknown):
        return {"x": at["n"] * at["g"] + 2 * at["mode"] + unknown["offset"]}

    variables = {"n": VARIABLES["harmonic"], "g": {"bounds": (0.01, 1), "log": True}}
    result = Tuner(
        variables | {"mode": {"values": ["low", "high"]}},
        minimize="miss",
        formulas={"miss": "abs(x - 5.5)", "load": "n + 2 * g"},
        constraints={"load": (None, 5.6)},
        simulator=Simulator(model, {"offset": (0, 1)}),
    )
    best = result.run(lambda at: at["n"] * at["g"] + 2 * (at["mode"] == "high") + 0.4, 12).setting
    assert (result.history["load"] <= 5.6).all()
    assert best == {"n": 4, "g": pytest.approx(0.775, abs=0.005), "mode": "high"}


@pytest.mark.parametrize("multiple", [1, 2])
def test_a_declared_backlash_is_made_up_for_even_if_it_is_overstated(multiple):
    machine = DeclaredBacklash(0, multiple)
    result = played_on(machine, 80)
    assert machine.signal_after(result.route(result.recommend().setting)) > 0.9
    assert abs(np.diff(machine.visited, axis=0)).max() <= 0.2


@pytest.mark.parametrize(("start", "goal"), [(1, 3), (4, 2), (2, 2), (2.05, 2), (3, 0.1)])
@pytest.mark.parametrize("step", [None, 0.05])
def test_a_route_arrives_from_below(start, goal, step):
    variables = {"s": {"bounds": (0, 5), "backlash": 0.1, "step": step}}
    result = Tuner(variables, maximize="y", start={"s": start}, max_step={"s": 0.5})
    stops, position = [stop["s"] for stop in result.route({"s": goal})], start
    for stop in stops:
        position = min(max(position, stop - 0.1), stop + 0.1)
    assert (stops[-1], position) == (goal, pytest.approx(max(goal - 0.1, 0.1)))
    assert abs(np.diff([start, *stops])).max() <= 0.5 + 1e-12


def test_a_knob_turns_back_even_if_its_backlash_is_longer_than_a_step():
    knob = {"position": 0.5}

    def read(at):
        knob["position"] = min(max(knob["position"], at["s"] - 0.06), at["s"] + 0.06)
        return -((knob["position"] - 0.3) ** 2)

    variables = {"s": {"bounds": (0, 1), "backlash": 0.06}}
    result = Tuner(variables, maximize="y", start={"s": 0.5}, max_step={"s": 0.1}, drift="none")
    result.run(read, 40, progress=False, finish="best")
    assert knob["position"] == pytest.approx(0.3, abs=0.03)


def test_hundreds_of_monitors_are_kept_within_their_limits():
    machine = LossMonitors(0)
    verdict = machine.verdict(played_on(machine, 70).recommend())
    assert verdict.signal > 0.55
    assert not verdict.bad
    assert sum(not machine.allowed(x) for x in machine.visited) <= 2


def test_one_of_many_monitors_binds():
    limits = {f"loss{number}": (None, 1) for number in range(250)}
    result = Tuner({"a": (0, 1)}, maximize="y", start={"a": 0.1}, constraints=limits)
    read = lambda at: dict.fromkeys(limits, 0.5) | {"y": at["a"], "loss137": 2 * at["a"]}  # noqa: E731
    assert 0.4 < result.run(read, 30, progress=False).setting["a"] <= 0.5


def test_a_hundred_variables_are_tuned():
    start = {f"x{number}": 0.5 for number in range(100)}
    result = Tuner(dict.fromkeys(start, (0, 1)), maximize="y", start=start, drift="none")
    assert result.run(lambda at: sum(at.values()), 12, progress=False).value > 50


@pytest.mark.parametrize(
    ("traits", "options", "message"),
    [
        ({"bounds": (0, 1), "log": True}, {}, "above 0"),
        ({"bounds": (1, 7), "step": 1}, {"start": {"q": 2.5}}, "The nearest is 3"),
        ({"values": [1, 2]}, {"start": {"q": 3}}, "within its bounds"),
        ({"values": ["in", "out"]}, {"start": {"q": "Out"}}, "did you mean 'out'"),
        ({"bounds": (1, 7), "step": 2}, {"max_step": {"q": 1}}, "at least its own step, 2"),
        ({"values": [1, 2, 9]}, {"max_step": {"q": 3}}, "at least its own step, 7"),
        ({"values": ["in", "out"]}, {"max_step": {"q": 1}}, "no order"),
        ({"values": ["in", 1]}, {}, "all text or all numbers"),
        ({"values": [1, math.nan]}, {}, "finite"),
        ({"values": []}, {}, "1 to 10,000"),
        ({"values": "in"}, {}, "must be a list"),
        ({"values": list(map(str, range(31)))}, {}, "1 to 30"),
        ({"bounds": (0, 1), "values": [1]}, {}, "either"),
        ({"bounds": (0, 1), "stepp": 1}, {}, "did you mean 'step'"),
        ({"bounds": (0, 1), "step": 0}, {}, "above 0"),
        ({"bounds": (0, 1), "step": 2}, {}, "must fit"),
        ({"bounds": (1, 2), "log": "no"}, {}, "true or false"),
        ({"bounds": (0, 1), "backlash": 0.5}, {}, "half of its range"),
        ({"bounds": (0, 1), "backlash": -1}, {}, "at least 0"),
    ],
)
def test_a_bad_knob_is_named(traits, options, message):
    with pytest.raises(ValueError, match=message) as error:
        Tuner({"q": traits}, maximize="y", **options)
    assert "'q'" in str(error.value)


def test_an_unknown_category_is_refused_and_changes_nothing():
    result = tuner()
    with pytest.raises(ValueError, match=r"'crystal'.*Si311"):
        result.tell(START | {"crystal": "Si31"}, 1.0)
    assert result.history.empty


def test_a_loss_that_never_varies_does_not_freeze_a_switch():
    variables = {"x": (0, 1), "on": {"values": [True, False]}}
    limits = {"start": {"x": 0.3, "on": False}, "constraints": {"loss": (None, 1)}}
    result = Tuner(variables, maximize="y", **limits)
    best = result.run(lambda at: {"y": at["on"] - (at["x"] - 0.6) ** 2, "loss": 0}, 25)
    assert best.setting["on"] is True


@pytest.mark.parametrize("values", [["#1", "#2"], ["#1", "open"], ["=a", "-1", "+"], ["1", "NaN"]])
def test_odd_categories_come_back_from_a_log(values, tmp_path):
    result = Tuner({"c": {"values": values}}, maximize="y")
    for number, value in enumerate(values):
        result.tell({"c": value}, number or None)
    result.to_csv(tmp_path / "log.csv")
    (tmp_path / "a.toml").write_text(f'maximize = "y"\nvariables.c.values = {json.dumps(values)}')
    assert read_log(tmp_path / "log.csv", tmp_path / "a.toml").history["c"].tolist() == values


@pytest.mark.parametrize("play", [0.5, 0.7, 1.5])
def test_a_stepped_knob_with_backlash_ends_where_the_advice_says(play):
    knob, rng = {"position": 15}, np.random.default_rng(0)

    def read(at):
        knob["position"] = min(max(knob["position"], at["a"] - play), at["a"] + play)
        return math.exp(-((knob["position"] - 13 + play) ** 2) / 4.5) + 0.005 * rng.normal()

    variables = {"a": {"bounds": (0, 40), "step": 1, "backlash": play}}
    result = Tuner(variables, maximize="y", start={"a": 15}, max_step={"a": 8})
    best = result.run(read, 30, finish="best")
    assert best.setting == {"a": 13}
    assert best.value == pytest.approx(result.history["y"].iloc[-1], abs=0.05)


def test_a_printed_recommendation_is_on_the_grid():
    result = Tuner({"h": {"bounds": (1e6, 2e6), "step": 0.25}}, maximize="y")
    result.tell({"h": 1612345.75}, 1.0)
    assert "h = 1612345.75" in str(result.recommend())


def test_a_category_is_found_however_its_accents_are_composed(tmp_path):
    (tmp_path / "log.csv").write_text("c,y\nSu\u0308d,1\n", encoding="utf-8")
    (tmp_path / "a.toml").write_text('maximize = "y"\nvariables.c.values = ["S\\u00fcd", "Nord"]')
    assert read_log(tmp_path / "log.csv", tmp_path / "a.toml").history["c"][0] == "S\u00fcd"
