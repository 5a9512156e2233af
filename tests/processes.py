"""Starts `kids-bo` as an operator would, and reads what it says as it goes."""

import multiprocessing
import os
import re
import runpy
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

PATIENCE = 120
KIDS_BO = [sys.executable, "-c", "from kids_bo.cli import app; app()"]
# These take seconds to import. None imports EPICS, which reads the environment as it loads.
PRELOADED = ["kids_bo.cli", "kids_bo.control.shift"]


def eventually(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.02)
    return result


class Process:
    """A program in a session of its own, with its standard output and error in one pipe."""

    def __init__(self, words, environment=()):
        given, typed = os.pipe()
        heard, printed = os.pipe()
        self._start([*map(str, words)], os.environ | dict(environment), given, printed)
        self._keyboard = typed
        self._said, self._read = b"", 0
        self._listener = threading.Thread(target=self._listen, args=[heard], daemon=True)
        self._listener.start()

    def _start(self, words, environment, given, printed):
        streams = {"stdin": given, "stdout": printed, "stderr": printed}
        self.child = subprocess.Popen(words, env=environment, start_new_session=True, **streams)
        os.close(given)
        os.close(printed)

    def _wait(self):
        return self.child.wait(PATIENCE)

    def _listen(self, heard):
        with open(heard, "rb") as pipe:
            while chunk := pipe.read1():
                self._said += chunk

    @property
    def said(self):
        return self._said.decode(errors="replace")

    def hear(self, pattern):
        """Wait until it says something, after what was last heard."""

        def search():
            is_over = not self._listener.is_alive()
            match = re.compile(pattern).search(self.said, self._read)
            assert match or not is_over, self.said
            return match

        self._read = (match := eventually(search)).end()
        return match

    def type(self, line):
        os.write(self._keyboard, f"{line}\n".encode())

    def signal(self, number):
        """As a terminal does, send it to the whole group."""
        os.killpg(self.child.pid, number)

    def status(self):
        status = self._wait()
        self._listener.join(PATIENCE)
        assert "Traceback" not in self.said, self.said
        return status

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with suppress(ProcessLookupError):
            self.signal(signal.SIGKILL)
        self.child.kill()
        self._wait()
        os.close(self._keyboard)


class Forked(Process):
    """`kids-bo` or a Python script, forked from a server that has done the slow imports once."""

    def _start(self, words, environment, given, printed):
        forking = multiprocessing.get_context("forkserver")
        forking.set_forkserver_preload(PRELOADED)
        # As connections, the ends of the pipes can be sent to another process.
        with Connection(given) as stdin, Connection(printed) as stdout:
            self.child = forking.Process(target=_become, args=(words, environment, stdin, stdout))
            self.child.start()

    def _wait(self):
        self.child.join(PATIENCE)
        assert self.child.exitcode is not None, self.said
        return self.child.exitcode


def _become(words, environment, stdin, stdout):
    from kids_bo.cli import app

    os.setsid()
    os.environ.update(environment)
    for number, pipe in enumerate([stdin, stdout, stdout]):
        os.dup2(pipe.fileno(), number)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, closefd=False)
    sys.argv = words
    if words[0] == "kids-bo":
        app(prog_name="kids-bo")
    else:
        runpy.run_path(words[0], run_name="__main__")
