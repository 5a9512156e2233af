"""Whatever happens between two readings, no acknowledged one is lost."""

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

WRITER = """
import os, sys
from kids_bo import Tuner
for line in sys.stdin:
    if not (child := os.fork()):
        tuner = Tuner.resume(sys.argv[1])
        print(os.getpid(), flush=True)
        for count in range(len(tuner.history), 20_000):
            tuner.tell({"a": 0.5, "b": 0.5}, {"y": count, "note": 9000 * "x"})
            os.write(1, b"%d\\n" % count)
    os.waitpid(child, 0)
    print("dead", flush=True)
"""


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


def test_a_writer_that_is_killed_at_random_moments_loses_nothing(tmp_path):
    tuner(journal=(path := tmp_path / "run.jsonl")).close()
    pipes, acknowledged = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}, -1
    with subprocess.Popen([sys.executable, "-c", WRITER, path], **pipes) as parent:
        for seed in range(15):
            print(file=parent.stdin, flush=True)
            writer = int(parent.stdout.readline())
            time.sleep(random.Random(seed).uniform(0, 0.03))
            os.kill(writer, signal.SIGKILL)
            acknowledged = max([acknowledged, *map(int, iter(parent.stdout.readline, "dead\n"))])
            kept = Tuner.resume(path, write=False).history["y"].tolist()
            assert kept == list(range(len(kept)))
            assert len(kept) > acknowledged
    assert acknowledged > 0
