"""Text to and from the disk, with errors that name the file."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from charset_normalizer import from_bytes

from kids_bo import checks
from kids_bo.tables.disk import replace_files

MAX_BYTES = 50_000_000
# In order of preference. Any bytes pass for Latin-1, which keeps the digits of other code pages.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
# A spreadsheet would run such a cell as a formula.
FORMULA = re.compile(r"[=+\-@\t\r]")

File = str | PathLike[str]


def read_bytes(path: File, most: int | None = None) -> bytes:
    """Return a file's content, or raise an error that names the file."""
    most = most or MAX_BYTES
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(most + 1)
    except OSError as error:
        raise checks.InputError(
            f"Cannot read '{path}' ({error.strerror}). Check its name."
        ) from error
    if len(content) > most:
        raise checks.InputError(
            f"'{path}' is over the limit of {most // 10**6} MB. Keep only the rows you need."
        )
    return content


def decoded(content: bytes, path: File) -> str:
    """Return a file's text, with `\\n` for every line break."""
    # Tables are mostly digits and marks, so no text is too chaotic to be one.
    matches = from_bytes(content, cp_isolation=ENCODINGS, threshold=100)
    match = min(matches, key=lambda each: ENCODINGS.index(each.encoding), default=None)
    if match is None or "\0" in str(match):
        raise checks.InputError(
            f"'{path}' is not a text file. Save it as text in UTF-8, or as an .xlsx workbook."
        )
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: File, most: int | None = None) -> str:
    return decoded(read_bytes(path, most), path)


def write_bytes(path: File, content: bytes) -> None:
    try:
        replace_files({Path(path).expanduser(): content})
    except OSError as error:
        raise checks.InputError(
            f"Cannot write '{path}' ({error.strerror}). Choose another place."
        ) from error


def write_text(path: File, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))


def inert(cell: Any) -> Any:
    """Return a cell that no spreadsheet takes for a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell.lstrip(" ")) else cell


def write_table(table: pd.DataFrame, path: File) -> None:
    """Write CSV in which text stays text when a spreadsheet opens it."""
    # Without the byte-order mark, Excel would misread all but ASCII.
    write_text(path, "\ufeff" + table.map(inert).rename(columns=inert).to_csv(index=False))
