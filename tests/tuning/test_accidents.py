"""What other programs, threads and disks do to a journal or an export."""

import errno
import fcntl
import json
import os
import resource
import shutil
import stat
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from simulated import MIDDLE, played, tuner

from kids_bo import Tuner
from kids_bo.tables import disk
from kids_bo.tuning.records import journal


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


def stored(path):
    return Tuner.resume(path, write=False).history["y"].tolist()


def second_writer(path):
    """Resume as another process would: by another name, whose lock knows nothing of the first."""
    other = path.with_name(f"link-{time.monotonic_ns()}")
    os.link(path, other)
    return Tuner.resume(other)


class Accidents(RuleBasedStateMachine):
    """Every reading that `tell` acknowledged stays in the file, unless a cut itself removed it."""

    @initialize()
    def start(self):
        self.folder = tempfile.TemporaryDirectory()
        self.path, self.numbers = Path(self.folder.name, "run.jsonl"), count()
        self.writers = [tuner(journal=self.path), second_writer(self.path)]
        self.acknowledged = set()

    def tell(self, writer):
        with suppress(ValueError):
            self.writers[writer].tell(MIDDLE, number := next(self.numbers))
            self.acknowledged.add(number)

    @rule(writers=st.lists(st.sampled_from([0, 1]), min_size=1, max_size=6))
    def tell_from_threads(self, writers):
        with ThreadPoolExecutor(len(writers)) as pool:
            list(pool.map(self.tell, writers))

    @rule(writer=st.sampled_from([0, 1]))
    def resume_and_tell(self, writer):
        self.writers[writer].close()
        self.writers[writer] = second_writer(self.path) if writer else Tuner.resume(self.path)
        before = len(self.acknowledged)
        self.tell(writer)
        assert len(self.acknowledged) == before + 1

    @rule()
    def delete_the_lock(self):
        Path(f"{self.path}.lock").unlink(missing_ok=True)

    @rule(
        edit=st.sampled_from(
            [(b"}\n", b"}\r\n"), (b": ", b":"), (b"0.5", b"0.4"), (b"0.5", b"0.25")]
        )
    )
    def edit(self, edit):
        self.path.write_bytes(self.path.read_bytes().replace(*edit))

    @rule(size=st.integers(1, 200))
    def cut(self, size):
        content = self.path.read_bytes()
        self.path.write_bytes(content[: max(len(content) - size, content.index(b"}}") + 2)])
        self.acknowledged &= set(stored(self.path))

    @invariant()
    def nothing_is_lost(self):
        assert self.acknowledged <= set(stored(self.path))

    def teardown(self):
        for writer in getattr(self, "writers", ()):
            writer.close()
        if hasattr(self, "folder"):
            self.folder.cleanup()


TestAccidents = Accidents.TestCase
TestAccidents.settings = settings(max_examples=30, stateful_step_count=20)


def test_a_writer_whose_lock_was_deleted_erases_nothing(path, monkeypatch):
    first = tuner(journal=path)
    Path(f"{path}.lock").unlink()
    with monkeypatch.context() as other_process:
        other_process.setattr(journal, "_writers", {})
        Tuner.resume(path).tell(MIDDLE, 1)
    with pytest.raises(ValueError, match="added to the journal"):
        first.tell(MIDDLE, 2)
    with pytest.raises(ValueError, match="added to the journal"):
        first.run(pytest.fail, 1, progress=False)
    assert (stored(path), len(first.history)) == ([1], 0)


def test_a_live_journal_that_an_editor_saved_again_goes_on(path):
    result = played(3, lambda _, count: count, journal=path)
    (saved := path.with_name("saved")).write_bytes(path.read_bytes().replace(b"\n", b"\r\n")[:-2])
    saved.replace(path)
    result.tell(MIDDLE, 3)
    assert stored(path) == [0, 1, 2, 3]


def test_a_last_line_that_was_edited_badly_is_no_fragment(path):
    played(2, journal=path).close()
    path.write_bytes(path.read_bytes().rstrip()[:-1] + b",}")
    with pytest.raises(ValueError, match=r"Line 3 .* damaged"):
        Tuner.resume(path)


def test_threads_share_a_tuner(path):
    def work(number):
        result.tell(result.ask(), number)

    result = tuner(journal=path, drift="paired")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(24)))
    assert sorted(stored(path)) == list(range(24))
    assert Tuner.resume(path).ask() == result.ask()


def test_a_forked_child_that_exits_leaves_the_lock(path, monkeypatch):
    result = tuner(journal=path)
    if not (child := os.fork()):
        result.close()
        os._exit(0)
    os.waitpid(child, 0)
    monkeypatch.setattr(journal, "_writers", {})
    with pytest.raises(ValueError, match="Another tuner"):
        Tuner.resume(path)


def test_a_journal_that_cannot_be_written_stops_a_run_before_it_moves(path, monkeypatch):
    def refuse(path):
        raise PermissionError(errno.EACCES, "Permission denied")

    result = tuner(journal=path)
    monkeypatch.setattr(disk, "open_to_append", refuse)
    with pytest.raises(ValueError, match="Cannot write the journal"):
        result.run(pytest.fail, 1)


def test_a_folder_that_cannot_be_synced_is_no_error(path, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    tuner(journal=path).tell(MIDDLE, 1)
    assert stored(path) == [1]


def test_macos_is_asked_for_a_full_sync(path, monkeypatch):
    result, commands = tuner(journal=path), []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: commands.append(command))
    result.tell(MIDDLE, 1)
    assert commands == [51]


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("in_berlin")
def test_a_time_without_a_zone_is_local_except_in_a_version_1_journal(path):
    moment, in_utc = datetime(2027, 2, 1, 12), 1801483200
    result = tuner(data=[{**MIDDLE, "y": 1, "time": moment}])
    result.tell(MIDDLE, 1, moment)
    assert result.history["time"].tolist() == [in_utc - 3600] * 2
    shutil.copy(Path(__file__).with_name("journal-v1.jsonl"), path)
    Tuner.resume(path).discard([0], "now it has lines of version 2")
    old = Tuner.resume(path)
    old.tell(old.ask(), None, moment)
    assert json.loads(path.read_text().splitlines()[-1])["time"] == in_utc


@pytest.mark.parametrize("export", ["to_csv", "report"])
def test_an_export_to_a_full_disk_leaves_the_old_file(export, tmp_path):
    write, path = getattr(played(8), export), tmp_path / "out"
    path.write_text("old")
    path.chmod(0o640)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(ValueError, match="Cannot write"):
            write(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    (link := tmp_path / "link").symlink_to(path)
    write(link)
    assert (link.is_symlink(), stat.S_IMODE(path.stat().st_mode)) == (True, 0o640)
    assert path.stat().st_size > 100
