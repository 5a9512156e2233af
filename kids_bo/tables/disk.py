"""Writes that reach the disk, and that leave an old file whole if they fail."""

import errno
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from uuid import uuid4

if sys.platform != "win32":
    import fcntl

# How network disks, and Windows for folders, say that they cannot do a thing at all.
UNSUPPORTED = {errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.ENOLCK, errno.EACCES, errno.EPERM}


def sync(descriptor: int) -> None:
    """Wait until a file is on the disk. On macOS, `fsync` stops at the disk's cache."""
    if sys.platform != "win32" and hasattr(fcntl, "F_FULLFSYNC"):
        with _where_supported():
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Wait until the names in a folder are on the disk."""
    with _where_supported():
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)


def open_to_append(path: Path) -> FileIO:
    """Open a file that exists. Reads go anywhere, and writes only to the end."""
    return FileIO(path, "r+", opener=lambda name, flags: os.open(name, flags | os.O_APPEND))


@contextmanager
def exclusive(descriptor: int) -> Iterator[None]:
    """Lock an open file itself. Windows needs none, since it keeps a held lock file in place."""
    if sys.platform == "win32":
        yield
        return
    with _where_supported():
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        with _where_supported():
            fcntl.flock(descriptor, fcntl.LOCK_UN)


def replace_files(contents: Mapping[Path, bytes]) -> None:
    """Write files. The old ones are replaced only once all new ones are whole.

    Each is staged beside its target, where it gets the rights that the folder gives to new files.
    """
    staged: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            if path.exists() and not path.is_file():
                # A pipe or a device has nothing to lose, and must stay what it is.
                path.write_bytes(content)
                continue
            target = path.resolve()
            staged[target] = target.with_name(f".partial-{uuid4().hex}")
            _stage(staged[target], content, target)
        for target, partial in staged.items():
            os.replace(partial, target)
    finally:
        for partial in staged.values():
            partial.unlink(missing_ok=True)


def _stage(partial: Path, content: bytes, target: Path) -> None:
    with partial.open("xb") as file:
        file.write(content)
        file.flush()
        with _where_supported():
            sync(file.fileno())
    if target.exists():
        if not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with suppress(OSError):
            shutil.copymode(target, partial)


@contextmanager
def _where_supported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
