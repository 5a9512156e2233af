import copy
import errno
import json
import os
import resource
import shutil
from pathlib import Path

import pandas as pd
import pytest
from simulated import MIDDLE, play, played, reading, tuner

from kids_bo import Tuner
from kids_bo.tuning.records.journal import read_journal


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


@pytest.mark.parametrize(("drift", "longest"), [("model", 25), ("paired", 12), ("none", 12)])
def test_resuming_gives_the_uninterrupted_run(drift, longest, path):
    """Each run is long enough to be resumed after its first search for idle knobs."""

    def read(setting, count):
        return {"y": None if count == 7 else reading(setting, count), "loss": setting["a"]}

    options = {"drift": drift, "start": MIDDLE, "max_step": {"a": 0.2}, "seed": None}
    options |= {"constraints": {"loss": (None, 0.6)}, "data": [{**MIDDLE, "y": 0, "loss": 0.5}]}
    whole = tuner(journal=path, **options)
    options["seed"] = json.loads(path.read_text().splitlines()[0])["setup"]["seed"]
    stretches = 0, 1, 2, 7, longest, 5
    expected, settings = play(tuner(**options), sum(stretches), read), []
    for count in stretches:
        whole = Tuner.resume(path)
        settings += play(whole, count, read)
    assert settings == expected
    pd.testing.assert_frame_equal(Tuner.resume(path).history, whole.history)


def test_a_cut_at_any_byte_loses_no_whole_reading(path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: None)
    played(2, lambda *_: {"y": 1, "µ": "\n"}, journal=path).close()
    content = path.read_bytes()
    header, *ends = [index for index, byte in enumerate(content) if byte == ord("\n")]
    for size in range(len(content) + 1):
        path.write_bytes(content[:size])
        if size < header:
            with pytest.raises(ValueError, match="whole journal header"):
                Tuner.resume(path)
            continue
        Tuner.resume(path).tell(MIDDLE, 5)
        values = [each.values["y"] for each in Tuner.resume(path)._session.readings]
        assert values == [1] * sum(end <= size for end in ends) + [5]
        assert len([json.loads(line) for line in path.read_text().splitlines()]) == len(values) + 1


def test_a_reading_is_synced_before_tell_returns(path, monkeypatch):
    result, synced = tuner(journal=path), []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(path.read_bytes()))
    before = path.read_bytes()
    result.tell(MIDDLE, 1)
    assert synced == [path.read_bytes()]
    assert synced[0].startswith(before)


@pytest.mark.parametrize("room", [0, 20])
def test_a_full_disk_refuses_the_reading_and_keeps_the_journal(room, path):
    result = played(3, journal=path)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + room, limits[1]))
    try:
        with pytest.raises(OSError, match="Nothing was added") as raised:
            result.tell(MIDDLE, 1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert raised.value.errno == errno.EFBIG
    assert (path.read_bytes(), len(result.history)) == (before, 3)
    result.tell(MIDDLE, 1)
    assert len(Tuner.resume(path).history) == 4


def test_a_new_tuner_overwrites_nothing(path):
    first = played(2, journal=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="exists already"):
        tuner(journal=path)
    for write in first.report, first.to_csv:
        with pytest.raises(ValueError, match="destroy a journal"):
            write(path)
    assert path.read_bytes() == before
    first.tell(MIDDLE, 1)


def test_only_the_latest_resumed_tuner_writes(path, monkeypatch):
    old = played(2, journal=path)
    (link := path.with_name("link")).symlink_to(path)
    monkeypatch.chdir(path.parent)
    new = Tuner.resume("link")
    monkeypatch.chdir(link.parent.parent)
    for stale in old, copy.deepcopy(new):
        with pytest.raises(ValueError, match="no longer writes"):
            stale.tell(MIDDLE, 1)
    old.close()
    Tuner.resume(path, write=False).tell(MIDDLE, 2)
    new.tell(MIDDLE, 3)
    assert Tuner.resume(path).history["y"].tolist()[2:] == [3]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": 2', b'"version": 3', "version 3.*Upgrade"),
        (b'"kids_bo journal"', b'"other"', "header"),
        (b'{"setting"', b'"setting"', "Line 2 .* is damaged"),
        (b'"setting"', b'"seting"', "Line 2 .* no value for 'setting'"),
        (b'"drift"', b'"draft"', "Line 1 .* is damaged"),
        (b'{"y"', b'{"z"', "Line 2 .* no value for 'y'"),
    ],
)
def test_damage_is_named_and_left_alone(old, new, message, path):
    played(3, journal=path).close()
    path.write_bytes(damaged := path.read_bytes().replace(old, new, 1))
    with pytest.raises(ValueError, match=message):
        Tuner.resume(path)
    assert path.read_bytes() == damaged


def test_two_journals_in_one_file_are_refused(path):
    played(1, journal=path).close()
    path.write_bytes(2 * path.read_bytes())
    with pytest.raises(ValueError, match=r"Line 3 .* is damaged"):
        Tuner.resume(path)


def test_a_reading_that_comes_during_a_resume_is_not_passed_over(path, monkeypatch):
    writer = tuner(journal=path)

    def read_just_before_a_tell(journal):
        contents = read_journal(journal)
        writer.tell(MIDDLE, 1)
        return contents

    with monkeypatch.context() as patch:
        patch.setattr("kids_bo.tuning.tuner.read_journal", read_just_before_a_tell)
        with pytest.raises(ValueError, match="changed while it was read"):
            Tuner.resume(path)
    assert Tuner.resume(path).history["y"].tolist() == [1]


def test_a_journal_saved_by_a_windows_editor_goes_on(path):
    expected = played(3, journal=path).ask()
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert play(Tuner.resume(path), 1) == [expected]
    assert len(Tuner.resume(path).history) == 4


def test_version_1_opens_whole(path):
    """Every release must pass this. The file is never to be rewritten."""
    shutil.copy(Path(__file__).with_name("journal-v1.jsonl"), path)
    result = Tuner.resume(path)
    table = result.history
    assert table["size"].tolist() == pytest.approx([0.9, 0.8, 0.7, float("nan"), 0.6], nan_ok=True)
    assert table["q1"][:2].tolist() == [31, 10]
    assert table["time"].tolist() == [1.8e9 + 10 * count for count in range(5)]
    assert table["failed"].tolist() == [False, False, False, True, False]
    assert (table["error"][3], table["size_var"][2], table["note"][2]) == ("No beam", 1e-4, "µ")
    assert result.recommend().reference == {"q1": 10, "steerer": 0, "held": 1}
    awaited = json.loads(path.read_text().splitlines()[-1])["pair"]["awaited"][0]
    assert result.ask() == awaited
    result.tell(awaited, {"size": 0.5, "loss": 0.1}, 1.8e9 + 50)
    assert len(Tuner.resume(path).history) == 6


def test_version_1_keeps_every_field_and_stays_version_1(path):
    shutil.copy(Path(__file__).with_name("journal-v1.jsonl"), path)
    before = path.read_bytes()
    header, *lines = map(json.loads, before.splitlines())
    result = Tuner.resume(path)
    assert result._task.arguments() == header["setup"] | {"caution": 2.5}
    assert [each.record(result._task) for each in result._session.readings] == lines
    result.tell(lines[-1]["setting"], {"size": 0.5, "loss": 0.1}, 1.8e9 + 50)
    (added,) = path.read_bytes().removeprefix(before).splitlines()
    assert json.loads(added).keys() == lines[-1].keys()
