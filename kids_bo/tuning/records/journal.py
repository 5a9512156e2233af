"""An append-only file of JSON lines, with one writer, that survives a cut at any byte.

The lock file keeps a second writer away, but nothing relies on it. Before each write, the writer
checks that the file holds just the records that it knows, and it only ever adds to the end.

A *record* is one line. The first is the header, and each other is a reading, a discard or a change.
A journal of version 1 gets the line `{"version": 2}` before its first record that needs version 2.
"""

import codecs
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

FORMAT = "kids_bo journal"
VERSION = 2
VERSION_1_KEYS = {"setting", "values", "time", "logged", "error", "earlier", "pair"}
# The header names the format within so many bytes.
HEAD_BYTES = 64
# How each record after the header begins.
RECORD_START = re.compile(rb'\{"(setting|discard|change)":')
# A brace, or a string, whose braces do not count. The string may have been cut short.
STRING_OR_BRACE = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[{}]')

Record = dict[str, Any]

# The writer of each file. The key has the process too, since a forked child inherits this table
# but must not take the files over.
_writers: WeakValueDictionary[tuple[int, Path], "Journal"] = WeakValueDictionary()


class Contents(NamedTuple):
    """What a journal held when it was read."""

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
        """The version of the format that the file has reached."""
        return max(record.get("version", 1) for record in self.records.values())


def is_journal(path: str | PathLike[str]) -> bool:
    """Tell a journal from a table or a dump, without judging whether it is sound."""
    path = Path(path).expanduser()
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(HEAD_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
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
        # After the header, a version stands on a line of its own.
        if "version" in record and len(record) > 1 and record is not header:
            raise _damaged(path, line)
    return contents


class Journal:
    """A journal's writer, which holds the lock until `close`, collection or the process's end."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()
        self._lock: BaseFileLock | None = None
        self._version = VERSION
        self._known: list[int] = []  # A hash of each record in the file.
        self._stamp: tuple[int, ...] = ()  # The file's `_stamp`, as this writer left it.

    def create(self, setup: Record, readings: Iterable[Record]) -> None:
        """Begin a new file."""
        self._refuse_existing()
        self._acquire()
        try:
            # Another writer may have come and gone before the lock was ours.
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
        self._known = _hashes(contents.records.values())
        self._version = contents.version
        if _hashes(read_journal(self.path).records.values()) != self._known:
            self.close()
            raise checks.InputError(f"'{self.path}' changed while it was read. Resume it again.")

    def check(self) -> None:
        """Raise now if `append` would refuse."""
        with self._opened():
            pass

    def append(self, *records: Record) -> None:
        """Put records on the disk, all or none."""
        needs_version_2 = any(record.keys() - VERSION_1_KEYS for record in records)
        is_upgrade = self._version == 1 and needs_version_2
        if is_upgrade:
            records = {"version": VERSION}, *records
        lines = [json.dumps(record, ensure_ascii=True, allow_nan=False) for record in records]
        with self._opened() as (file, size):
            text = "".join(f"{line}\n" for line in lines)
            if _lacks_last_break(file, size):
                text = f"\n{text}"
            self._write(file, size, text.encode())
            self._stamp = _stamp(file)
            self._known += _hashes(records)
            if is_upgrade:
                self._version = VERSION

    def _write(self, file: FileIO, size: int, data: bytes) -> None:
        """Add data after the first `size` bytes and sync it, or else leave only those bytes."""
        try:
            has_fragment = file.seek(0, os.SEEK_END) > size
            if has_fragment:
                file.truncate(size)
            while data:
                written = file.write(data)
                data = data[written:]
            disk.sync(file.fileno())
        except BaseException as error:
            with suppress(OSError):
                file.truncate(size)
            error.add_note(f"Nothing was added to '{self.path}'. Free space, and tell again.")
            raise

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
            is_untouched = _stamp(file) == self._stamp
            size = file.seek(0, os.SEEK_END) if is_untouched else self._checked_size(file)
            yield file, size

    def _checked_size(self, file: FileIO) -> int:
        """Return the size of the whole lines, which must hold the known records, however spelt."""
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


def _lacks_last_break(file: FileIO, size: int) -> bool:
    """Return whether a file's first `size` bytes were cut just before their last line break."""
    if size == 0:
        return False
    file.seek(size - 1)
    return file.read(1) != b"\n"


def _parse(content: bytes, path: object) -> Contents:
    lines = content.split(b"\n")
    fragment = lines.pop() if _is_fragment(lines[-1]) else b""
    records: dict[int, Record] = {}
    for number, line in enumerate(lines, 1):
        record = _record(line)
        # A power cut can leave zero bytes at the end of a file.
        is_blank = not line.strip(b" \t\r\0")
        if record is not None:
            records[number] = record
        elif records and not is_blank:
            raise _damaged(path, number)
    return Contents(records, len(content) - len(fragment))


def _is_fragment(line: bytes) -> bool:
    """Return whether a last line was cut short as it was written, and so may be dropped."""
    return not _ends_in_a_record(line) and _stays_open(line)


def _ends_in_a_record(line: bytes) -> bool:
    """Return whether a line ends in a whole record, which `tell` may have acknowledged."""
    tails = (_record(line[start.start() :]) for start in RECORD_START.finditer(line))
    return any(tail is not None and "logged" in tail for tail in tails)


def _stays_open(line: bytes) -> bool:
    """Return whether a line never closes its first brace, and has no string before that."""
    depth = 0
    for token in STRING_OR_BRACE.finditer(line):
        depth += {b"{": 1, b"}": -1}.get(token[0], 0)
        if depth <= 0:
            return False
    return True


def _record(line: bytes) -> Record | None:
    """Return the record that a line holds, or `None` if it is no JSON object."""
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
    """Return what changes whenever a file is written or replaced, without reading it."""
    status = os.fstat(file.fileno())
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
