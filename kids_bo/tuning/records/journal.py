"""An append-only file of JSON lines, with one writer, that survives a cut at any byte.

The lock file keeps a second writer away, but nothing relies on it. Before each write, the writer
checks that the file holds just the records that it knows, and it only ever adds to the end.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from filelock import BaseFileLock, FileLock, Timeout

from kids_bo import checks
from kids_bo.tables import disk

FORMAT, VERSION = "kids_bo journal", 2
VERSION_1_KEYS = {"setting", "values", "time", "logged", "error", "earlier", "pair"}
Record = dict[str, Any]

# By process, since a forked child inherits this table but must not take the files over.
_writers: WeakValueDictionary[tuple[int, Path], "Journal"] = WeakValueDictionary()


class Contents(NamedTuple):
    records: dict[int, Record]  # By line number, with the header first.
    size: int  # In bytes, without a last line that was cut short.

    @property
    def header(self) -> Record:
        return next(iter(self.records.values()), {})

    @property
    def entries(self) -> dict[int, Record]:
        """The readings, discards and changes, by line number."""
        return {line: record for line, record in self.records.items() if "version" not in record}

    @property
    def version(self) -> int:
        return max(record.get("version", 1) for record in self.records.values())


def is_journal(path: str | PathLike[str]) -> bool:
    """Tell a journal from a table or a dump, without judging whether it is sound."""
    path = Path(path).expanduser()
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(64).removeprefix(b"\xef\xbb\xbf").lstrip()
            could_be_dump = path.suffix.lower() in (".json", ".yaml", ".yml")
            return head.startswith(b"{") and (FORMAT.encode() in head or not could_be_dump)
    return path.suffix == ".jsonl"


def read_journal(path: str | PathLike[str]) -> Contents:
    """Return all whole records. A last line that was cut short was never acknowledged."""
    try:
        contents = _parse(Path(path).expanduser().read_bytes(), path)
    except OSError as error:
        raise checks.InputError(
            f"Cannot read the journal '{path}' ({error.strerror}). Check its name."
        ) from error
    header = contents.header
    if header.get("format") != FORMAT or not isinstance(header.get("setup"), dict):
        raise checks.InputError(
            f"'{path}' does not begin with a whole journal header. Name a file that a Tuner wrote, "
            "or start a new Tuner on a new file."
        )
    for line, record in contents.records.items():
        version = record.get("version", None if record is header else 1)
        if version not in range(1, VERSION + 1):
            raise checks.InputError(
                f"The journal '{path}' has format version {version!r}, but this release reads "
                f"versions up to {VERSION}. Upgrade kids-bo."
            )
        if "version" in record and len(record) > 1 and record is not header:
            raise _damaged(path, line)
    return contents


class Journal:
    """Holds the lock on a file until `close`, garbage collection or the end of the process."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        self._lock: BaseFileLock | None = None
        self._version = VERSION
        self._known: list[int] = []  # A hash of each record in the file.
        self._stamp: tuple[int, ...] = ()  # Of the file, as this writer left it.

    def create(self, setup: Record, readings: Iterable[Record]) -> None:
        """Begin a new file."""
        self._refuse_existing()
        self._acquire()
        try:
            self._refuse_existing()
            self.path.touch()
            disk.sync_folder(self.path.parent)
            self.append({"format": FORMAT, "version": VERSION, "setup": setup}, *readings)
        except BaseException:
            self.close()
            raise

    def take_over(self, contents: Contents) -> None:
        """Become the writer of a file from which `contents` was read."""
        if (previous := _writers.get((os.getpid(), self.path))) is not None:
            previous.close()
        self._acquire()
        self._known, self._version = _hashes(contents.records.values()), contents.version
        if _hashes(read_journal(self.path).records.values()) != self._known:
            self.close()
            raise checks.InputError(f"'{self.path}' changed while it was read. Resume it again.")

    def check(self) -> None:
        """Raise now if `append` would refuse."""
        with self._opened():
            pass

    def append(self, *records: Record) -> None:
        """Put records on the disk, all or none."""
        if self._version == 1 and not all(record.keys() <= VERSION_1_KEYS for record in records):
            records = {"version": VERSION}, *records
        lines = [json.dumps(record, ensure_ascii=True, allow_nan=False) for record in records]
        with self._opened() as (file, size):
            file.seek(max(size - 1, 0))
            # The file may have been cut just before its last line break.
            lacks_break = size > 0 and file.read(1) != b"\n"
            data = ("\n" * lacks_break + "".join(f"{line}\n" for line in lines)).encode()
            try:
                if file.seek(0, os.SEEK_END) > size:
                    file.truncate(size)
                while data:
                    data = data[file.write(data) :]
                disk.sync(file.fileno())
            except BaseException as error:
                with suppress(OSError):
                    file.truncate(size)
                error.add_note(f"Nothing was added to '{self.path}'. Free space, and tell again.")
                raise
            self._stamp = _stamp(file)
            self._known += _hashes(records)
            self._version = records[0].get("version", self._version)

    def close(self) -> None:
        if self._lock is not None:
            _writers.pop((os.getpid(), self.path), None)
            self._lock.release()
            self._lock = None

    def __reduce__(self) -> tuple[type["Journal"], tuple[Path]]:
        """A copy is closed, so that there is never a second writer."""
        return Journal, (self.path,)

    @contextmanager
    def _opened(self) -> Iterator[tuple[FileIO, int]]:
        """Give the file, which nobody else has changed, and the size of its whole lines."""
        if _writers.get((os.getpid(), self.path)) is not self:
            raise checks.InputError(
                f"This tuner no longer writes the journal '{self.path}': it was closed, copied or "
                "taken over. Tell the tuner that Tuner.resume returns."
            )
        try:
            file = disk.open_to_append(self.path)
        except OSError as error:
            raise self._unwritable(error) from error
        with file, disk.exclusive(file.fileno()):
            unchanged = _stamp(file) == self._stamp
            yield file, file.seek(0, os.SEEK_END) if unchanged else self._compared(file)

    def _compared(self, file: FileIO) -> int:
        """Return the size of the whole lines, if they are the known records, however spelt."""
        file.seek(0)
        contents = _parse(file.readall(), self.path)
        found = _hashes(contents.records.values())
        if found == self._known:
            return contents.size
        if len(found) < len(self._known):
            raise checks.InputError(
                f"Something else has shortened the journal '{self.path}'. Save the readings "
                "with to_csv, and start a new Tuner with them as data."
            )
        raise checks.InputError(
            f"Something else has edited or added to the journal '{self.path}', so nothing was "
            "written. Stop any other writer, go on with Tuner.resume, and tell again."
        )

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
            raise self._unwritable(error) from error
        self._lock = lock
        _writers[os.getpid(), self.path] = self

    def _unwritable(self, error: OSError) -> checks.InputError:
        return checks.InputError(
            f"Cannot write the journal '{self.path}' ({error.strerror}). Make it writable, or "
            "choose another place."
        )


def _parse(content: bytes, path: object) -> Contents:
    *lines, last = content.split(b"\n")
    is_cut = _is_fragment(last)
    records: dict[int, Record] = {}
    for number, line in enumerate(lines if is_cut else [*lines, last], 1):
        if (record := _record(line)) is not None:
            records[number] = record
        elif line.strip(b" \t\r\0") and records:
            raise _damaged(path, number)
    return Contents(records, len(content) - is_cut * len(last))


def _is_fragment(line: bytes) -> bool:
    """Return whether a last line was cut short. If a record ends in it, it was not."""
    starts = re.finditer(rb'\{"(setting|discard|change)":', line)
    if any("logged" in (_record(line[start.start() :]) or ()) for start in starts):
        return False
    depth = 0
    for token in re.finditer(rb'"(?:[^"\\]|\\.)*+"?|[{}]', line):
        depth += {b"{": 1, b"}": -1}.get(token[0], 0)
        if depth <= 0:
            return False
    return True


def _record(line: bytes) -> Record | None:
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(line), dict):
            return record
    return None


def _damaged(path: object, line: int) -> checks.InputError:
    return checks.InputError(
        f"Line {line} of the journal '{path}' is damaged. Repair or remove that line; the file has "
        "not been changed."
    )


def _hashes(records: Iterable[Record]) -> list[int]:
    return [hash(json.dumps(record, sort_keys=True)) for record in records]


def _stamp(file: FileIO) -> tuple[int, ...]:
    status = os.fstat(file.fileno())
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
