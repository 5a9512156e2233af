"""Starts `kids-bo` as an operator would, and reads what it says as it goes."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

PATIENCE = 120
KIDS_BO = [sys.executable, "-c", "from kids_bo.cli import app; app()"]


def eventually(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.02)
    return result


class Process:
    def __init__(self, words, environment=()):
        self.popen = subprocess.Popen(
            [*map(str, words)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | dict(environment),
            start_new_session=True,
        )
        self._said, self._read = b"", 0
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self):
        while chunk := self.popen.stdout.read1():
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
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def signal(self, number):
        """As a terminal does, send it to the whole group."""
        os.killpg(self.popen.pid, number)

    def status(self):
        self.popen.wait(PATIENCE)
        self._listener.join(PATIENCE)
        assert "Traceback" not in self.said, self.said
        return self.popen.returncode

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with suppress(ProcessLookupError):
            self.signal(signal.SIGKILL)
        self.popen.wait()
        self.popen.stdin.close()
