"""Discarded readings, and runs that go on under other limits."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from simulated import BOX, MIDDLE, bowl, play, played, reading, tuner

from kids_bo import Tuner
from kids_bo.tuning import read_log

CORNER, STEPS = {"a": 0.1, "b": 0.9}, {"a": 0.1, "b": 0.1}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


def told(settings, read=reading, **options):
    """Return a tuner that was told readings at some settings, which spares it the asking."""
    result = tuner(**options)
    for count, setting in enumerate(settings):
        result.tell(setting, read(setting, count))
    return result


def scattered(count):
    points = np.random.default_rng(0).random((count, len(BOX)))
    return [dict(zip(BOX, point.tolist(), strict=True)) for point in points]


def with_loss(setting, count):
    return {"y": reading(setting, count), "loss": setting["a"]}


@pytest.fixture(scope="module")
def walk():
    """The settings of a run in short steps."""
    return play(tuner(max_step=STEPS), 20)


@pytest.mark.parametrize("drift", ["model", "paired", "none"])
def test_what_a_discarded_row_held_does_not_matter(drift, tmp_path):
    first = played(20, drift=drift, max_step=STEPS, journal=tmp_path / "high")
    second = Tuner.resume(shutil.copy(tmp_path / "high", tmp_path / "failed"))
    asks = []
    for result, name, wrong in (first, "high", 0.5), (second, "failed", None):
        for _ in range(3):
            result.tell(CORNER, wrong)
        result.ask()
        before = (tmp_path / name).read_bytes()
        result.discard(np.array([20, 21, 22]), reason="screen was out")
        assert (tmp_path / name).read_bytes().startswith(before)
        resumed = Tuner.resume(tmp_path / name)
        assert resumed.history.equals(result.history)
        assert (resumed.ask(), resumed.recommend()) == (result.ask(), result.recommend())
        asks.append((result.ask(), result.recommend()))
    assert asks[0] == asks[1]
    assert asks[0][0] == pytest.approx(CORNER, abs=0.1)
    assert result.history.index[result.history["discarded"]].tolist() == [20, 21, 22]
    assert result.history["discard reason"][20] == "screen was out"


def test_a_discard_stays_with_its_reading_when_a_line_is_removed(path):
    result = played(8, journal=path)
    result.discard([6], "wrong")
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:2] + lines[3:]))
    table = Tuner.resume(path).history
    assert table["y"][table["discarded"]].tolist() == [result.history["y"][6]]
    path.write_bytes(b"".join(lines[:7] + lines[8:]))
    with pytest.raises(ValueError, match=r"Line 9 .* edited or removed"):
        Tuner.resume(path)


def test_a_whole_record_after_a_fragment_is_not_written_over(path):
    played(3, journal=path)
    *lines, last = path.read_bytes().splitlines()
    path.write_bytes(b"\n".join(lines)[:-20] + last)
    with pytest.raises(ValueError, match=r"Line 3 .* is damaged"):
        Tuner.resume(path)


def test_a_discarded_row_is_no_reference():
    result = played(10)
    result.discard(0, "warming up")
    assert result.recommend().reference == result.history.loc[1, list(BOX)].to_dict()
    result.plots()
    result.discard(range(10), "wrong screen")
    with pytest.raises(ValueError, match="discarded"):
        result.recommend()
    play(result, 2)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [([3], "x"), ([-1], "x"), ([True, False], "x"), ([0.5], "x"), ("0", "x"), ([0], " ")],
)
def test_a_refused_discard_changes_nothing(rows, reason, path):
    result = played(3, journal=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"rows must|reason must"):
        result.discard(rows, reason)
    assert path.read_bytes() == before
    assert not result.history["discarded"].any()


@pytest.mark.parametrize("own_entry", [{}, {"discarded": True}])
def test_discards_survive_an_export_and_a_users_own_entry_stays_theirs(own_entry, tmp_path):
    result = played(8, lambda *args: {"y": reading(*args), **own_entry})
    (setup := tmp_path / "v.toml").write_text("maximize='y'\nvariables={a=[0,1],b=[0,1]}")
    for rows in [], [2, 5]:
        result.discard(rows, "=why")
        result.to_csv(tmp_path / "log.csv")
        table = result.history
        assert table.index[table["discarded_" if own_entry else "discarded"]].tolist() == rows
        for copy in tuner(data=table), read_log(tmp_path / "log.csv", setup):
            assert np.flatnonzero(copy.history["discarded"]).tolist() == rows
            assert copy.ask() == result.ask()


def test_other_bounds_and_steps_hold_from_then_on_and_are_journalled(path):
    told([CORNER, *scattered(24)], start=CORNER, max_step=STEPS, journal=path)
    before, narrow = path.read_bytes(), {"a": (0.4, 0.9), "b": (0, 0.8)}
    result = Tuner.resume(path, variables=narrow, max_step={"a": 0.5, "b": 0.5})
    result.tell({"a": 0.7, "b": 0.3}, 0.0)
    result = Tuner.resume(path, max_step={"a": 0.01, "b": 0.01})
    play(result, 10)
    assert result.history[list(BOX)][25:].diff().abs().max().max() <= 0.01
    assert result.recommend().reference == CORNER
    assert path.read_bytes().startswith(before)
    before = path.read_bytes()
    assert Tuner.resume(path, variables=narrow).ask() == result.ask()
    assert path.read_bytes() == before


def test_a_limit_that_a_change_drops_is_named(path):
    played(3, max_step=STEPS, journal=path)
    with pytest.warns(UserWarning, match="max_step replaces .* 'b' now has no"):
        Tuner.resume(path, max_step={"a": 0.2})


def test_a_variable_that_is_held_from_now_on_keeps_its_effect_on_old_rows(path):
    told(scattered(30), journal=path, drift="none")
    result = Tuner.resume(path, variables=BOX | {"b": (0.6, 0.6)})
    assert {setting["b"] for setting in play(result, 8)} == {0.6}
    best = result.recommend()
    assert best.value == pytest.approx(bowl(best.setting), abs=0.05)


@pytest.mark.parametrize("drift", ["model", "paired"])
def test_a_new_variable_starts_from_the_value_that_it_had(drift, path):
    played(20, start=MIDDLE, journal=path, drift=drift)
    result = Tuner.resume(
        path, variables={"c": (0, 4), **BOX}, max_step={"c": 0.5}, so_far={"c": 2.5}
    )
    assert result.history["c"].tolist() == [2.5] * 20
    assert abs(result.ask()["c"] - 2.5) <= 0.5
    play(result, 50, lambda at, count: reading(at, count) - (at["c"] - 1.5) ** 2)
    assert result.recommend().setting["c"] == pytest.approx(1.5, abs=0.3)
    assert result.recommend().reference == {"c": 2.5, **MIDDLE}
    again = Tuner.resume(path, variables={"c": (0, 4), **BOX}, so_far={"c": 2.5})
    assert again.ask() == result.ask()


@pytest.fixture(scope="module")
def walk_on(walk, tmp_path_factory):
    """The settings that follow `walk` once the run has a limit, and the next one to be asked."""
    path = tmp_path_factory.mktemp("walk") / "run.jsonl"
    told(walk, journal=path, max_step=STEPS)
    result = Tuner.resume(path, constraints={"loss": (None, 0.6)})
    return play(result, 25, with_loss), result.ask()


@pytest.mark.parametrize("logged", [{}, {"loss": None}, {"loss": "low"}])
def test_rows_that_lack_a_new_constraint_have_not_failed_and_do_not_vouch(
    logged, walk, walk_on, path, tmp_path
):
    told(walk, lambda *args: {"y": reading(*args), **logged}, journal=path, max_step=STEPS)
    limits = {"loss": (None, 0.6)}
    result = Tuner.resume(path, constraints=limits)
    with pytest.raises(ValueError, match="keeps the constraints"):
        result.recommend()
    with pytest.raises(ValueError, match="no value for 'loss'"):
        result.tell(MIDDLE, 0.0)
    settings, next_setting = walk_on
    for count, setting in enumerate(settings, len(walk)):
        result.tell(setting, with_loss(setting, count))
    assert result.ask() == next_setting
    assert 0.5 < result.recommend().setting["a"] <= 0.6
    tuner(data=result.history, constraints=limits, journal=tmp_path / "copy")
    for each in result, Tuner.resume(path), Tuner.resume(tmp_path / "copy"):
        assert not each.history["failed"].any()


def test_an_entry_that_was_only_logged_serves_a_new_constraint(path):
    told(scattered(30), with_loss, journal=path)
    assert Tuner.resume(path, constraints={"loss": (None, 0.5)}).recommend().setting["a"] <= 0.5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"variables": {"a": (0, 1)}}, "lacks 'b'"),
        ({"variables": BOX | {"c": (0, 1)}}, "so_far has no value for 'c'"),
        ({"so_far": {"a": 1}}, "so_far has the unknown name 'a'"),
        ({"variables": BOX | {"c": (0, 1)}, "so_far": {"c": np.nan}}, "must be finite"),
        ({"max_step": {"A": 1}}, "did you mean 'a'"),
        ({"constraints": {"a": (0, 1)}}, "distinct names"),
    ],
)
def test_a_refused_change_leaves_the_journal_and_its_writer_alone(changes, message, path):
    result = played(3, journal=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        Tuner.resume(path, **changes)
    assert path.read_bytes() == before
    play(result, 1)


def test_a_version_1_journal_says_where_version_2_begins(path):
    shutil.copy(Path(__file__).with_name("journal-v1.jsonl"), path)
    before = path.read_bytes()
    Tuner.resume(path).discard([1], "test")
    Tuner.resume(path).discard([2], "test")
    added = path.read_bytes().removeprefix(before).splitlines()
    assert [next(iter(json.loads(line))) for line in added] == ["version", "discard", "discard"]
    assert Tuner.resume(path).history["discarded"].tolist() == [False, True, True, False, False]
