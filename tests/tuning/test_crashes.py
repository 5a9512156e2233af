"""Whatever happens between two readings, no acknowledged one is lost."""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from simulated import MIDDLE, reading, tuner

from kids_bo import Tuner

# Each line of input names a journal and a number of readings, and a new process tells up to so many
# and then waits to be killed. Forking spares each the time of the imports.
WRITERS = """
import json, os, signal, sys
from kids_bo import Tuner
for line in sys.stdin:
    if not (child := os.fork()):
        signal.alarm(120)
        path, total = json.loads(line)
        tuner = Tuner.resume(path)
        print(os.getpid(), flush=True)
        for count in range(len(tuner.history), total):
            tuner.tell({"a": 0.5, "b": 0.5}, {"y": count, "note": 9000 * "x"})
            os.write(1, b"%d\\n" % count)
        signal.pause()
    os.waitpid(child, 0)
    print("dead", flush=True)
"""


class Writers:
    """Starts and kills processes that write a journal, one at a time."""

    def __init__(self, parent):
        self._parent = parent

    def start(self, path, total):
        print(json.dumps([str(path), total]), file=self._parent.stdin, flush=True)
        self._writer = int(self._parent.stdout.readline())

    def next_acknowledged(self):
        return int(self._parent.stdout.readline())

    def kill(self):
        """Return the readings that the writer has acknowledged since it was last asked."""
        os.kill(self._writer, signal.SIGKILL)
        return list(map(int, iter(self._parent.stdout.readline, "dead\n")))


@pytest.fixture(scope="module")
def writers():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WRITERS], **pipes) as parent:
        yield Writers(parent)


class Crashes(RuleBasedStateMachine):
    """A tuner that is cut off and resumed stays the twin of one that never was."""

    @initialize(drift=st.sampled_from(["model", "paired", "none"]))
    def start(self, drift):
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "run.jsonl")
        options = {"drift": drift, "start": MIDDLE, "max_step": {"a": 0.2}}
        self.frail, self.sound = tuner(journal=self.path, **options), tuner(**options)

    @rule(fails=st.sampled_from([False, False, True]), stray=st.none() | st.floats(0, 1))
    def ask_and_tell(self, fails, stray):
        setting = self.frail.ask() | ({} if stray is None else {"a": stray})
        for each in self.frail, self.sound:
            each.tell(setting, None if fails else reading(setting, len(each.history)))

    @rule()
    def tell_nonsense(self):
        with pytest.raises(ValueError, match="'a'"):
            self.frail.tell(MIDDLE | {"a": float("nan")}, 0)

    @rule(share=st.floats(0, 0.99))
    def crash_in_a_tell(self, share):
        size = self.path.stat().st_size
        self.frail.tell(MIDDLE, 1e6)
        self.frail.close()
        data = self.path.read_bytes()
        self.path.write_bytes(data[: size + int(share * (len(data) - size - 1))])
        self.frail = Tuner.resume(self.path)

    @invariant()
    def twins(self):
        ours, theirs = (each.history.drop(columns="logged") for each in (self.frail, self.sound))
        assert ours.equals(theirs)
        assert self.frail.ask() == self.sound.ask()

    def teardown(self):
        if hasattr(self, "folder"):
            self.frail.close()
            self.folder.cleanup()


TestCrashes = Crashes.TestCase
TestCrashes.settings = settings(max_examples=12, stateful_step_count=15)


def test_a_writer_that_is_killed_at_random_moments_loses_nothing(writers, tmp_path):
    tuner(journal=(path := tmp_path / "run.jsonl")).close()
    acknowledged = -1
    for seed in range(15):
        writers.start(path, 20_000)
        # On a busy computer, a writer might otherwise never get as far as one reading.
        if seed % 2:
            acknowledged = writers.next_acknowledged()
        time.sleep(random.Random(seed).uniform(0, 0.03))
        acknowledged = max([acknowledged, *writers.kill()])
        kept = Tuner.resume(path, write=False).history["y"].tolist()
        assert kept == list(range(len(kept)))
        assert len(kept) > acknowledged
    assert acknowledged > 0


def test_another_process_is_refused_while_the_writer_lives(writers, tmp_path):
    with tuner(journal=(path := tmp_path / "run.jsonl")) as result:
        result.tell(MIDDLE, 7)
    writers.start(path, 2)
    try:
        assert writers.next_acknowledged() == 1
        with pytest.raises(ValueError, match="Another tuner is writing"):
            Tuner.resume(path)
        assert len(Tuner.resume(path, write=False).history) == 2
    finally:
        writers.kill()
    assert Tuner.resume(path).history["y"].tolist() == [7, 1]
