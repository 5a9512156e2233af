"""Text to and from the disk, with errors that name the file."""

import io
import re
from os import PathLike
from pathlib import Path

import pandas as pd
from bs4 import UnicodeDammit

from kids_bo import checks

MAX_BYTES = 50_000_000
# A spreadsheet would run such a cell as a formula.
FORMULA = re.compile(r"[=+\-@\t\r]")


def read_text(path: str | PathLike[str]) -> str:
    """Return a text file's content, or raise an error that names the file."""
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise checks.InputError(
            f"Cannot read '{path}' ({error.strerror}). Check its name."
        ) from error
    if len(content) > MAX_BYTES:
        raise checks.InputError(
            f"'{path}' is over the limit of {MAX_BYTES // 10**6} MB. Keep only the rows you need."
        )
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise checks.InputError(f"'{path}' is not a text file. Save it as text, in UTF-8.")
    return io.StringIO(text, newline=None).read()


def write_text(path: str | PathLike[str], text: str) -> None:
    try:
        Path(path).expanduser().write_text(text, encoding="utf-8", errors="replace", newline="")
    except OSError as error:
        raise checks.InputError(
            f"Cannot write '{path}' ({error.strerror}). Choose another place."
        ) from error


def write_table(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write CSV in which text stays text when a spreadsheet opens it."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell.lstrip(" ")) else cell

    # Without the byte-order mark, Excel would misread all but ASCII.
    write_text(path, "\ufeff" + table.map(inert).rename(columns=inert).to_csv(index=False))
