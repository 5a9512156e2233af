"""Finds the delimiter, the header and the rows of a CSV file."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike

from kids_bo import checks
from kids_bo.tables.cells import Table, folded, is_number
from kids_bo.tables.files import read_text

DELIMITERS = ",;\t| "
HEADER_LINES = 200
UNIT = re.compile(r"\s*(\(.*\)|\[.*\])$")
SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|median|std|stdev):?", re.IGNORECASE)
COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")


def read_table(
    path: str | PathLike[str], required: Sequence[str], optional: Sequence[str] = ()
) -> Table:
    """Read the named columns. Rows above the header and blank rows are skipped.

    A name matches a heading as it is or, failing that, whatever its case, spacing and unit.
    """
    text = read_text(path)
    with _sound(path):
        delimiter, start, header = _header(str(path), text, required)
        rows = _rows("\n" * start + "\n".join(text.split("\n")[start:]), delimiter, strict=True)
    names = [*required, *optional]
    places = {name: _places(name, header, names) for name in names}
    for name, found in places.items():
        if len(found) > 1:
            raise checks.InputError(
                f"'{path}', line {start}: {len(found)} columns are named {name!r}. Rename one."
            )
    place = {name: found[0] for name, found in places.items() if found}
    rows = [(line, row) for line, row in rows if row != header]
    # Unless all rows start with a #, as numbered ones may, those that do are comments.
    if not all(COMMENT.match(row[0]) and len(row) == len(header) for _, row in rows):
        rows = [(line, row) for line, row in rows if not COMMENT.match(row[0])]
    # A row with nothing in the required columns is a remark.
    wanted = {place[name] for name in required}
    rows = [(line, row) for line, row in rows if any(row[i] for i in wanted if i < len(row))]
    for line, row in rows:
        if SUMMARY.fullmatch(label := next(filter(None, row))):
            raise checks.InputError(
                f"'{path}', line {line}: a row labelled {label!r} is no reading. Remove it."
            )
        # Between spaces, there is no telling which cell is missing.
        needed = len(header) if delimiter == " " else max(place.values()) + 1
        if len(row) < needed or any(row[len(header) :]):
            raise checks.InputError(
                f"'{path}', line {line}: the header has {len(header)} cells, but this row has "
                f"{len(row)}. Complete or remove it, and quote any cell that holds {delimiter!r}."
            )
    columns = {name: [row[index] for _, row in rows] for name, index in place.items()}
    others = {
        name: [row[index] for _, row in rows if index < len(row)]
        for index, name in enumerate(header)
        if index not in place.values()
    }
    return Table(str(path), columns, [line for line, _ in rows], delimiter, others)


def read_grid(path: str | PathLike[str]) -> Table:
    """Read a rectangle of cells, as the columns "1", "2" and so on.

    Titles above it, notes below it, comments, blank rows and blank columns are skipped.
    """
    text = re.sub(r"\A(?i:sep=.)\n", "\n", read_text(path))

    def content(rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
        return [(line, row) for line, row in rows if not re.match(r"#(\s|#|$)", row[0])]

    def splits(mark: str) -> bool:
        widths = [len(row) for _, row in content(_rows(text, mark))]
        return 2 * sum(width > 1 for width in widths) >= max(len(widths), 1)

    with _sound(path):
        # A comma may be a decimal mark, and a space part of a word, so they come last.
        delimiter = next(filter(splits, "\t;|, "), ",")
        rows = content(_rows(text, delimiter, strict=True))
    if not rows:
        raise checks.InputError(f"'{path}' is empty. Give it one row of cells for each action.")
    filled = [sum(map(bool, row)) for _, row in rows]
    wide = [
        place for place, count in enumerate(filled) if count > 1 or is_number(rows[place][1][0])
    ]
    rows = rows[wide[0] : wide[-1] + 1] if max(filled) > 1 else rows
    used = sorted({place for _, row in rows for place, cell in enumerate(row) if cell})
    for line, row in rows:
        if len(row) <= used[-1]:
            raise checks.InputError(
                f"'{path}', line {line}: other rows have {used[-1] + 1} cells, but this one has "
                f"{len(row)}. Complete or remove it, and quote any cell that holds {delimiter!r}."
            )
    columns = {str(place + 1): [row[place] for _, row in rows] for place in used}
    return Table(str(path), columns, [line for line, _ in rows], delimiter)


@contextmanager
def _sound(path: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except csv.Error as error:
        raise checks.InputError(
            f"'{path}' is not sound CSV ({error}). Look for a quote that is not closed."
        ) from error


def _rows(text: str, delimiter: str, strict: bool = False) -> list[tuple[int, list[str]]]:
    text = re.sub(r'" +(?=[,;\t|\n])', '"', text) if strict and delimiter != " " else text
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return [(line, row) for line, row in rows if any(row)]


def _header(path: str, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """Return the delimiter, line and cells of the first row that has all required names."""
    top = "\n".join(text.splitlines()[:HEADER_LINES])
    rows = [(mark, line, row) for mark in DELIMITERS for line, row in _rows(top, mark)]
    if not rows:
        raise checks.InputError(f"'{path}' is empty. Give it the header {', '.join(required)}.")

    def missing(row: list[str]) -> list[str]:
        return [name for name in required if not _places(name, row, required)]

    delimiter, line, header = min(rows, key=lambda found: len(missing(found[2])))
    if lacking := missing(header):
        raise checks.InputError(
            f"'{path}' has no column {lacking[0]!r}. The nearest to a header is line {line}, with "
            f"{checks.listed(header)}. Rename a column, or the name that it should match."
        )
    return delimiter, line, header


def _places(name: str, header: Sequence[str], names: Collection[str]) -> list[int]:
    free = [(index, cell) for index, cell in enumerate(header) if cell == name or cell not in names]
    for form in str, folded, lambda cell: folded(UNIT.sub("", cell)):
        if found := [index for index, cell in free if form(cell) == form(name) != ""]:
            return found
    return []
