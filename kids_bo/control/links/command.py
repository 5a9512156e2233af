"""A machine behind a program, which takes a setting and gives a reading, both as JSON."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from kids_bo import checks
from kids_bo.control.description import Description
from kids_bo.control.links.base import Caller
from kids_bo.tuning.driver import Halt

# In bytes, the longest reading.
MAX_OUTPUT = 1_000_000
# In bytes, how much of the end of its standard error is kept when the command fails.
MAX_COMPLAINT = 400
# This process leads the command's process group, and kills the whole group when its own input
# closes. That happens even if we are killed, so that nothing is left to move the machine later.
GUARD = [sys.executable, "-ISc", "import os, sys; sys.stdin.read(); os.killpg(0, 9)"]


class Command(Caller):
    keys = ("command",)

    def __init__(self, description: Description) -> None:
        words = description.required("command")
        if not (isinstance(words, list) and words and all(isinstance(w, str) for w in words)):
            raise checks.InputError(
                f"machine.command must list a program and its arguments as text, since no shell "
                f'splits it, but is {words!r:.80}. Write for example ["python", "read.py"].'
            )
        self._folder, self._timeout = description.folder, description.timeout
        self._words = [_program(words[0], self._folder), *words[1:]]

    def __call__(self, setting: dict[str, Any]) -> Any:
        # A pipe would stay open for as long as any process that the command leaves behind.
        with TemporaryFile() as given, TemporaryFile() as printed, TemporaryFile() as complaint:
            given.write(json.dumps(setting).encode() + b"\n")
            given.seek(0)
            if status := self._run(given, printed, complaint):
                raise RuntimeError(f"The command ended with status {status}. {_end_of(complaint)}")
            printed.seek(0)
            output = printed.read(MAX_OUTPUT)
        try:
            return json.loads(output)
        except ValueError:
            raise ValueError(
                f"The command must print one JSON value of at most {MAX_OUTPUT:,} bytes, but "
                f"printed {output!r:.120}. Send all else to its standard error."
            ) from None

    def _run(self, given: IO[bytes], printed: IO[bytes], complaint: IO[bytes]) -> int:
        guard = subprocess.Popen(GUARD, stdin=subprocess.PIPE, process_group=0)
        streams: dict[str, Any] = {"stdin": given, "stdout": printed, "stderr": complaint}
        with guard:
            process = subprocess.Popen(
                self._words, cwd=self._folder, process_group=guard.pid, **streams
            )
            try:
                status = process.wait(self._timeout)
                # After a normal end, what the command has left running may live on.
                guard.kill()
                return status
            except subprocess.TimeoutExpired:
                raise Halt(
                    f"The command hangs: it gave no reading in {self._timeout:g} s, and was "
                    "killed. Check it, or raise machine.timeout."
                ) from None
            finally:
                process.kill()
                process.wait()


def _program(name: str, folder: Path) -> str:
    """Find a program. A name with a folder counts from the TOML file, a bare one from the PATH."""
    path = Path(name).expanduser()
    found = shutil.which(folder / path if os.path.dirname(name) else name)
    if found is None:
        raise checks.InputError(
            f"machine.command must begin with a program, but {name!r} is none, or is not "
            "executable. Give each argument apart, and write ./name for one beside the TOML file."
        )
    return os.path.abspath(found)


def _end_of(file: IO[bytes]) -> str:
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - MAX_COMPLAINT, 0))
    return file.read().decode(errors="replace").strip()
