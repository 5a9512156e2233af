"""Rows of text cells, from a CSV file or from a workbook."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple, Protocol

from kids_bo import checks
from kids_bo.tables import workbooks
from kids_bo.tables.files import File, decoded, read_bytes

# A comma may be a decimal mark, and a space part of a word, so they come last.
DELIMITERS = "\t;|, "
# Spaces between a closing quote and the delimiter, which a strict reader would refuse.
PADDED_QUOTE = re.compile(r'" +(?=[,;\t|\n])')


class Row(NamedTuple):
    line: int  # On which it ends.
    cells: list[str]

    def stripped(self) -> "Row":
        return Row(self.line, [cell.strip() for cell in self.cells])


class Rows(Protocol):
    def __call__(self, *, after: int = 0, strict: bool) -> Iterator[Row]:
        """Give the rows below the line `after` that are not blank.

        A `strict` pass refuses unsound quotes.
        """


class Sheet(NamedTuple):
    """One way to read a file: as a sheet of a workbook, or as text split at one delimiter."""

    name: str | None  # `None` for text.
    delimiter: str
    rows: Rows


def sheets(path: File, most_rows: int) -> list[Sheet]:
    """Return the ways to read a file, of which the caller takes the one that fits its purpose."""
    content = read_bytes(path)
    if workbooks.is_workbook(content):
        found = workbooks.read(content, path, most_rows)
        return [Sheet(name, ",", partial(_stored, rows)) for name, rows in found.items()]
    # Excel reads such a first line as the name of the delimiter.
    text = re.sub(r"\A(?i:sep=.)\n", "\n", decoded(content, path))
    return [Sheet(None, mark, partial(_split, text, mark, path)) for mark in DELIMITERS]


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the cells of one line, whatever its quotes."""
    return [cell.strip('" ') for cell in line.split(None if delimiter == " " else delimiter)]


def _stored(rows: dict[int, list[str]], *, after: int = 0, strict: bool) -> Iterator[Row]:
    return (Row(line, cells) for line, cells in rows.items() if line > after)


def _split(text: str, delimiter: str, path: File, *, after: int = 0, strict: bool) -> Iterator[Row]:
    lines = (match[0] for match in islice(re.finditer(".*\n|.+", text), after, None))
    if strict and delimiter != " ":
        lines = (PADDED_QUOTE.sub('"', line) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    end = after  # The last line of the latest row.
    try:
        for cells in reader:
            end = after + reader.line_num
            if any(map(str.strip, cells)):
                yield Row(end, cells)
    except csv.Error as error:
        if strict:
            raise checks.InputError(
                f"'{path}', line {end + 1}: this is not sound CSV ({error}). Look for a quote "
                "that is not closed."
            ) from error
