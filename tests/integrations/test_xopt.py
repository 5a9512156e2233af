import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import yaml
from xopt import VOCS, Evaluator, Xopt
from xopt.errors import VOCSError
from xopt.generators import get_generator, get_generator_defaults

from kids_bo import Tuner
from kids_bo.integrations.xopt import IDSGenerator
from kids_bo.tuning import Simulator, read_log

VARIABLES = {"a": [0, 30], "b": [-6e-3, 6e-3]}


def machine(inputs):
    size = ((inputs["a"] - 21) / 30) ** 2 + (inputs["b"] / 12e-3 - 0.2) ** 2
    return {"size": size, "power": -size, "loss": inputs["a"] / 30}


def vocs(**parts):
    return VOCS(**{"variables": VARIABLES, "objectives": {"size": "MINIMIZE"}, **parts})


def xopt(function=machine, parts=None, **fields):
    generator = IDSGenerator(vocs=vocs(**parts or {}), **fields)
    return Xopt(generator=generator, evaluator=Evaluator(function=function), strict=False)


def stepped(X, steps):
    for _ in range(steps):
        X.step()
    return X


def reloaded(X):
    dump = yaml.safe_load(X.yaml()) | {"evaluator": {"function": "copy.copy"}}
    return Xopt.from_yaml(yaml.safe_dump(dump))


def dumped_and_read(X, folder):
    for name, text in {"run.yaml": X.yaml(), "run.json": X.json()}.items():
        (folder / name).write_text(text)
        yield read_log(folder / name)


@pytest.mark.parametrize("drift", ["model", "paired", "none"])
def test_it_suggests_what_the_tuner_does(drift):
    times = iter(np.arange(20.0) ** 2)
    options = {"drift": drift, "start": {"a": 5, "b": 0}, "max_step": {"a": 3}, "seed": 3}
    X = xopt(
        lambda inputs: machine(inputs) | {"time": next(times), "size_var": 1e-4},
        {"constraints": {"loss": ["LESS_THAN", 0.5]}},
        **options,
    )
    tuner = Tuner(VARIABLES, minimize="size", constraints={"loss": (None, 0.5)}, **options)
    for row in stepped(X, 12).data.to_dict("records"):
        setting = {name: row[name] for name in VARIABLES}
        assert tuner.ask() == setting
        tuner.tell(setting, machine(setting) | {"size_var": 1e-4}, row["time"])
    assert X.generator.recommend() == tuner.recommend() == X.generator.tuner().recommend()
    assert X.data["a"].diff().abs().max() <= 3


@pytest.mark.parametrize(
    ("parts", "best"),
    [
        ({}, 21),
        ({"objectives": {"power": "MAXIMIZE"}}, 21),
        ({"constraints": {"loss": ["GREATER_THAN", 0.8]}}, 24),
        ({"constraints": {"loss": ["BOUNDS", 0.3, 0.6]}}, 18),
        ({"objectives": {"size": "MAXIMIZE"}, "variables": {"a": [0.1, 0.7], "b": [0, 1e-9]}}, 0.1),
    ],
)
def test_it_finds_the_optimum_within_the_exact_bounds(parts, best):
    X = stepped(xopt(parts=parts), 25)
    assert X.generator.recommend().setting["a"] == pytest.approx(best, rel=0.06)


def test_constants_reach_the_machine_and_are_no_clock():
    X = stepped(xopt(parts={"constants": {"mode": "fast", "time": "short"}}), 3)
    assert set(X.data["mode"]) == {"fast"}
    assert X.generator.tuner().history["time"].isna().all()


def test_what_badger_needs():
    assert get_generator("ids") is IDSGenerator
    generator = IDSGenerator(vocs=vocs(), **get_generator_defaults("ids") | {"drift": "paired"})
    for _ in range(5):
        (setting,) = generator.generate(1)
        assert generator.generate(1) == [setting]
        assert {name: type(value) for name, value in setting.items()} == {"a": float, "b": float}
        generator.add_data(pd.DataFrame([setting | machine(setting)]))
    assert generator.data["a"].nunique() > 2
    assert IDSGenerator(**generator.model_dump()).drift == "paired"
    assert "max_step" in generator.yaml()


def test_failed_rows_lack_the_objective_and_the_time():
    calls = iter(range(20))

    def flaky(inputs):
        if (call := next(calls)) in (0, 1, 5):
            raise OSError("no beam")
        return (
            machine(inputs)
            | {"time": pd.Timestamp(call, unit="m")}
            | [{}, {"size": np.nan}][call == 6]
        )

    history = stepped(xopt(flaky), 9).generator.tuner().history
    assert history.index[history["failed"]].tolist() == [0, 1, 5, 6]
    assert history["time"].tolist() == [120, 120, 120, 180, 240, 240, 360, 420, 480]


@pytest.mark.parametrize(("drift", "readings"), [("model", 36), ("paired", 6)])
def test_arrays_of_shots(drift, readings):
    noise = np.array([-1, 1, -2, 2, 0, 0]) / 1000
    X = stepped(xopt(lambda inputs: {"size": machine(inputs)["size"] + noise}, drift=drift), 6)
    history = X.generator.tuner().history
    assert len(history) == readings
    assert history["size"].mean() == pytest.approx(X.data["size"].mean())
    assert history["a"].nunique() > 2


def test_the_model_follows_earlier_removed_edited_and_reset_data():
    def fresh():
        return IDSGenerator(vocs=vocs(), data=X.generator.data.copy()).generate(1)

    X = xopt()
    first = X.generator.generate(1)
    X.random_evaluate(6, seed=0)
    seen = [stepped(X, 2).generator.generate(1)]
    X.remove_data([0, 3])
    stepped(X, 2)
    seen.append(X.generator.generate(1))
    assert seen[-1] == fresh() != seen[0]
    X.generator.data["size"] *= -1
    assert X.generator.generate(1) == fresh() != seen[-1]
    X.vocs.variables["a"] = [40, 50]
    assert X.generator.generate(1)[0]["a"] >= 40
    X.vocs.variables["a"] = VARIABLES["a"]
    X.reset_data()
    assert X.generator.generate(1) == first


@pytest.mark.parametrize("drift", ["model", "paired"])
def test_copies_and_dumps_go_on_alike(drift):
    X = stepped(xopt(drift=drift, max_step={"a": 4}), 12)
    (expected,) = X.generator.generate(1)
    for twin in copy.deepcopy(X.generator), pickle.loads(pickle.dumps(X.generator)):
        assert twin.generate(1) == [expected]
    assert reloaded(X).generator.generate(1)[0] == pytest.approx(expected)
    assert reloaded(xopt()).generator.generate(1) == xopt().generator.generate(1)


def test_a_pickle_without_a_newer_field_goes_on():
    generator = stepped(xopt(), 3).generator
    expected = generator.generate(1)
    del generator.__dict__["caution"]
    assert pickle.loads(pickle.dumps(generator)).generate(1) == expected


def test_tiny_numbers_survive_a_dump():
    def tiny(inputs):
        return {"size": 1e-13 * (inputs["q"] / 1e-12 - 0.3) ** 2 if inputs["q"] < 9e-13 else np.nan}

    X = stepped(xopt(tiny, {"variables": {"q": [0, 1e-12]}}), 12)
    twin = reloaded(reloaded(X))
    pd.testing.assert_frame_equal(twin.data[["q", "size"]], X.data[["q", "size"]], check_exact=True)
    assert twin.generator.generate(1) == X.generator.generate(1)


@pytest.mark.parametrize(
    ("parts", "fields", "message"),
    [
        ({"objectives": {"size": "MINIMIZE", "loss": "MINIMIZE"}}, {}, "multi-objective"),
        ({"objectives": {}}, {}, "no objectives"),
        ({"objectives": {"size": "EXPLORE"}}, {}, "'size' must be MINIMIZE or MAXIMIZE"),
        ({"variables": {"a": {1, "two"}}}, {}, "'a' must be numbers"),
        ({}, {"knobs": {"a": {"log": True}}}, "'a' must lie above 0"),
        ({}, {"drift": "modle"}, "did you mean 'model'"),
        ({}, {"max_step": {"A": 1}}, "did you mean 'a'"),
    ],
)
def test_unsupported_set_ups_are_refused_when_built(parts, fields, message):
    with pytest.raises((ValueError, VOCSError), match=message):
        IDSGenerator(vocs=vocs(**parts), **fields)


def test_mistakes_in_a_run_are_named():
    with pytest.raises(ValueError, match="has no batches"):
        xopt(drift="paired").generator.generate(2)
    with pytest.raises(ValueError, match="did you mean 'size' for 'Size'"):
        stepped(xopt(lambda inputs: {"Size": 1.0}), 6)
    rows = pd.DataFrame({"a": [1, 2], "b": 0.0, "size": 1.0, "time": [np.nan, 5]})
    with pytest.raises(ValueError, match="row 0 of the data has none"):
        IDSGenerator(vocs=vocs(), data=rows).generate(1)


@pytest.mark.filterwarnings("ignore:The default formatting of datetime:DeprecationWarning:xopt")
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_dates_and_tiny_readings_beside_a_penalty_survive_a_dump(zone):
    rows = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": 0.0, "size": [6.3e-12, 3.6e-10, 1, np.nan]})
    rows["time"] = [*pd.date_range("2026-01-01", periods=3, freq="10s", tz=zone), pd.NaT]
    (X := xopt()).add_data(rows)
    ours, theirs = (each.generator.tuner().history for each in (X, reloaded(reloaded(X))))
    assert ours[["size", "time"]].equals(theirs[["size", "time"]])


def test_start_comes_first_after_earlier_data_and_only_once():
    start = {"a": 3, "b": 0}
    X = xopt(start=start, max_step={"a": 1})
    X.add_data(pd.DataFrame({"a": [10.0, 28], "b": 0.0, "size": [1.0, 2]}))
    assert stepped(X, 6).data.loc[2, "a"] == 3
    resumed = IDSGenerator(vocs=vocs(), start=start, max_step={"a": 1}, data=X.data)
    assert resumed.generate(1) == X.generator.generate(1)
    X.remove_data(X.data.index[X.data["a"] == 3])
    assert reloaded(X).generator.generate(1) != [start]


def test_a_refused_assignment_changes_nothing():
    generator = IDSGenerator(vocs=vocs())
    with pytest.raises(ValueError, match="unknown name 'zz'"):
        generator.max_step = {"zz": 1}
    assert generator.max_step is None


FAR = {"start": {"a": 27, "b": 0}, "max_step": {"a": 3}}


def test_a_row_that_was_just_evaluated_says_where_the_machine_is():
    X = xopt(**FAR)
    X.evaluate_data({"a": 3.0, "b": 0.0})
    assert abs(reloaded(X).generator.generate(1)[0]["a"] - 3) <= 3
    assert stepped(X, 5).data["a"].diff().abs().max() <= 3


def test_rows_that_may_be_old_or_new_name_both_positions():
    old = xopt()
    old.evaluate_data({"a": 3.0, "b": 0.0})
    (X := xopt(**FAR)).add_data(old.data)
    with pytest.warns(UserWarning, match=r"'a': 27\.0.*'a': 3\.0"):
        assert X.generator.generate(1) == [FAR["start"]]
    X.generator.started = True
    assert X.generator.generate(1)[0]["a"] <= 6


@pytest.mark.parametrize("columns", [{}, {"xopt_runtime": 1.0, "timestamp": 1.6e9}])
def test_rows_that_are_plainly_old_leave_the_machine_at_start(columns):
    (X := xopt(**FAR)).add_data(pd.DataFrame([{"a": 3.0, "b": 0.0, "size": 1.0} | columns]))
    assert X.generator.generate(1) == [FAR["start"]]


@pytest.mark.parametrize(
    ("stamps", "timed"), [([5.0, 9.0], True), ([5.0, None], False), (["a", "b"], False)]
)
def test_badgers_timestamp_is_the_clock_if_it_is_one(stamps, timed):
    rows = pd.DataFrame({"a": [1.0, 2], "b": 0.0, "size": [1.0, 2], "timestamp": stamps})
    times = IDSGenerator(vocs=vocs(), data=rows).tuner().history["time"]
    assert times.tolist() == stamps if timed else times.isna().all()


def test_a_dump_is_a_log_with_its_own_variables(tmp_path):
    def tiny(inputs):
        if 14 < inputs["a"] < 15.5:
            raise OSError("no beam")
        return {"size": 1e-12 * machine(inputs)["size"], "loss": inputs["a"] / 30}

    parts = {"constraints": {"loss": ["BOUNDS", 0.1, 0.8]}}
    X = stepped(xopt(tiny, parts, start={"a": 15, "b": 0}, max_step={"a": 3}, seed=4), 14)
    theirs = X.generator.tuner()
    for ours in dumped_and_read(X, tmp_path):
        assert ours.history["failed"].tolist() == theirs.history["failed"].tolist()
        assert ours.history["size"].equals(theirs.history["size"])
        assert ours.ask() == pytest.approx(theirs.ask(), rel=1e-4)


def doubled(at, unknown):
    return {"loss": unknown["slope"] * at["a"]}


def test_formulas_of_observables_and_constants_survive_a_dump(tmp_path):
    parts = {"objectives": {"miss": "MINIMIZE"}, "observables": ["loss"], "constants": {"aim": 0.6}}
    X = stepped(xopt(parts=parts, formulas={"miss": "abs(loss - aim)"}, drift="none"), 8)
    assert X.generator.recommend().setting["a"] == pytest.approx(18, abs=0.05)
    assert reloaded(X).generator.generate(1)[0] == pytest.approx(
        X.generator.generate(1)[0], abs=0.1
    )
    X.dump(tmp_path / "run.yaml")
    assert read_log(tmp_path / "run.yaml").history["miss"].min() < 0.002


def test_a_simulator_is_learned_and_a_dump_asks_for_it():
    simulator = Simulator(doubled, {"slope": (0.05, 0.05)})
    X = stepped(xopt(parts={"objectives": {"loss": "MAXIMIZE"}}, simulator=simulator), 5)
    assert X.generator.tuner().parameters()["mean"]["slope"] == pytest.approx(1 / 30, rel=0.02)
    with pytest.raises(ValueError, match="doubled"):
        reloaded(X).generator.generate(1)


def test_the_evaluator_is_told_the_instrument():
    told = []
    instruments = {"monitor": {"biased": True}, "wire": {"cost": 0.01}}
    X = xopt(
        lambda inputs: told.append(inputs["instrument"]) or machine(inputs), instruments=instruments
    )
    assert stepped(X, 6).generator.tuner().history["instrument"].tolist() == told
    assert reloaded(X).generator.tuner().history["instrument"].tolist() == told


def test_discrete_and_contextual_variables_batches_and_their_dump(tmp_path):
    heats = iter(np.linspace(20, 22, 100).tolist())

    def oven(at):
        heat = next(heats)
        return {
            "size": abs(at["n"] - 4) + (at["mode"] == 0) + at["g"] * heat / 21,
            "heat": heat,
        }

    variables = {"g": [1e-3, 1], "n": {1, 2, 4, 8}, "mode": {1, 0}, "heat": "CONTEXTUAL"}
    start = {"g": 0.5, "n": 1, "mode": 0}
    X = xopt(oven, {"variables": variables}, knobs={"g": {"log": True}}, start=start)
    for _ in range(8):
        X.evaluate_data(batch := X.generator.generate(3))
        assert len({tuple(each.items()) for each in batch}) == 3
        assert all(each.keys() == start.keys() for each in batch)
    best = X.generator.recommend().setting
    assert (best["n"], best["mode"]) == (4, 1)
    assert X.data[list(start)].iloc[0].to_dict() == start
    for logged in dumped_and_read(X, tmp_path):
        assert logged.history["heat"].tolist() == pytest.approx(X.data["heat"].tolist())
        assert logged._task.space.variables["g"].log
        assert logged.recommend().setting["mode"] == 1
