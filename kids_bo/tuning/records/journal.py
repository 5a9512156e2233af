"""An append-only file of JSON lines, with one writer, that survives a cut at any byte."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from filelock import BaseFileLock, FileLock, Timeout

from kids_bo import checks

FORMAT, VERSION = "kids_bo journal", 2
Record = dict[str, Any]

# By process, since a forked child inherits this table but must not take the files over.
_writers: WeakValueDictionary[tuple[int, Path], "Journal"] = WeakValueDictionary()


class Contents(NamedTuple):
    setup: Record
    readings: dict[int, Record]  # By line number.
    size: int  # In bytes, up to the end of the last whole record, before its line break.


def is_journal(path: str | PathLike[str]) -> bool:
    """Tell a journal from a table, without judging whether it is sound."""
    with suppress(OSError), Path(path).expanduser().open("rb") as file:
        return file.read(64).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{")
    return Path(path).suffix == ".jsonl"


def read_journal(path: str | PathLike[str]) -> Contents:
    """Return all whole records. A last line that was cut short was never acknowledged."""
    try:
        lines = Path(path).expanduser().read_bytes().split(b"\n")
    except OSError as error:
        raise checks.InputError(
            f"Cannot read the journal '{path}' ({error.strerror}). Check its name."
        ) from error
    records, size, offset = {}, 0, 0
    for number, line in enumerate(lines, 1):
        if (record := _parsed(line)) is not None:
            records[number], size = record, offset + len(line.rstrip())
        elif line.strip(b" \r\0") and records and number < len(lines):
            raise checks.InputError(
                f"Line {number} of the journal '{path}' is damaged. Repair or remove that line; "
                "the file has not been changed."
            )
        offset += len(line) + 1
    header = records.pop(min(records)) if records else {}
    if header.get("format") != FORMAT or not isinstance(header.get("setup"), dict):
        raise checks.InputError(
            f"'{path}' does not begin with a whole journal header. Name a file that a Tuner wrote, "
            "or start a new Tuner on a new file."
        )
    if header.get("version") not in range(1, VERSION + 1):
        raise checks.InputError(
            f"The journal '{path}' has format version {header.get('version')!r}, but this release "
            f"reads versions up to {VERSION}. Upgrade kids-bo."
        )
    return Contents(header["setup"], records, size)


class Journal:
    """Holds the lock on a file until `close`, garbage collection or the end of the process."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path, self._size = Path(path).expanduser().resolve(), 0
        self._lock: BaseFileLock | None = None

    def create(self, setup: Record, readings: Iterable[Record]) -> None:
        """Begin a new file."""
        self._refuse_existing()
        self._acquire()
        try:
            self._refuse_existing()
            self.path.touch()
            self.append({"format": FORMAT, "version": VERSION, "setup": setup}, *readings)
            # A new file's name is stored in its folder, which Windows does not let us open.
            with suppress(PermissionError):
                folder = os.open(self.path.parent, os.O_RDONLY)
                try:
                    os.fsync(folder)
                finally:
                    os.close(folder)
        except BaseException:
            self.close()
            raise

    def take_over(self, contents: Contents) -> None:
        """Become the writer of a file from which `contents` was read."""
        if (previous := _writers.get((os.getpid(), self.path))) is not None:
            previous.close()
        self._acquire()
        if read_journal(self.path).size != contents.size:
            self.close()
            raise checks.InputError(f"'{self.path}' grew while it was read. Resume it again.")
        self._size = contents.size

    def check_open(self) -> None:
        if _writers.get((os.getpid(), self.path)) is not self:
            raise checks.InputError(
                f"This tuner no longer writes the journal '{self.path}': it was closed, copied or "
                "taken over. Tell the tuner that Tuner.resume returns."
            )

    def append(self, *records: Record) -> None:
        """Put records on the disk, all or none."""
        self.check_open()
        lines = [json.dumps(record, ensure_ascii=True, allow_nan=False) for record in records]
        # Writing the last line's break again mends a file that was cut just before it.
        data = ("\n" * (self._size > 0) + "\n".join(lines)).encode()
        with self.path.open("r+b", buffering=0) as file:
            if file.seek(0, os.SEEK_END) < self._size:
                raise checks.InputError(
                    f"Something else has shortened the journal '{self.path}'. Save the readings "
                    "with to_csv, and start a new Tuner with them as data."
                )
            try:
                file.seek(self._size)
                rest = data + b"\n"
                while rest:
                    rest = rest[file.write(rest) :]
                file.truncate()
                os.fsync(file.fileno())
            except OSError as error:
                with suppress(OSError):
                    file.truncate(self._size + (self._size > 0))
                error.add_note(f"Nothing was added to '{self.path}'. Free space, and tell again.")
                raise
        self._size += len(data)

    def close(self) -> None:
        if self._lock is not None:
            _writers.pop((os.getpid(), self.path), None)
            self._lock.release()
            self._lock = None

    def __reduce__(self) -> tuple[type["Journal"], tuple[Path]]:
        """A copy is closed, so that there is never a second writer."""
        return Journal, (self.path,)

    def _refuse_existing(self) -> None:
        if self.path.exists() and (self.path.is_dir() or self.path.stat().st_size):
            raise checks.InputError(
                f"The journal '{self.path}' exists already. Go on with Tuner.resume, or name a "
                "new file."
            )

    def _acquire(self) -> None:
        lock = FileLock(f"{self.path}.lock", thread_local=False)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise checks.InputError(
                f"Another tuner is writing the journal '{self.path}', and holds its lock. Stop or "
                "close it first. 'kids-bo report' can read the journal meanwhile."
            ) from None
        except OSError as error:
            raise checks.InputError(
                f"Cannot write the journal '{self.path}' ({error.strerror}). Choose another place."
            ) from error
        self._lock = lock
        _writers[os.getpid(), self.path] = self


def _parsed(line: bytes) -> Record | None:
    with suppress(ValueError):
        if isinstance(record := json.loads(line), dict):
            return record
    return None
