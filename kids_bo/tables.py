"""The one reader and writer of CSV files, which takes them as people and spreadsheets save them."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from bs4 import UnicodeDammit

from kids_bo import checks

MAX_BYTES = 50_000_000
DELIMITERS = ",;\t| "
HEADER_LINES = 200
# A spreadsheet would run such a cell as a formula.
FORMULA = re.compile(r"[=+\-@\t\r]")
UNIT = re.compile(r"\s*(\(.*\)|\[.*\])$")
SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|median|std|stdev):?", re.IGNORECASE)
COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")
MISSING = re.compile(r"#.*[!?]|#?n\.?/?a\.?|[+-]?(nan|inf|infinity)|none|null|fail(ed)?|[-\u2014]*")
# Its mark may be a decimal or a thousands separator.
EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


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


class Table(NamedTuple):
    """Columns of text cells, and the line of the file on which each row ends."""

    path: str
    columns: Mapping[str, Sequence[str]]
    lines: Sequence[int]
    delimiter: str

    def numbers(self, names: Collection[str]) -> dict[str, list[float]]:
        """Parse columns, which share one decimal mark. An empty or `N/A` cell is NaN."""
        cells = {name: [_plain_number(cell) for cell in self.columns[name]] for name in names}
        marks = {_decimal_mark(cell) for column in cells.values() for cell in column} - {None}
        usual = marks or {"," if self.delimiter == ";" else "."}
        return {
            name: [self._number(name, row, cell, usual, marks) for row, cell in enumerate(column)]
            for name, column in cells.items()
        }

    def seconds(self, name: str, date: str = "date") -> list[float]:
        """Parse numbers, or dates with times. The column `date` may complete a time of day."""
        cells = pd.Series(self.columns[name], dtype=object)
        if (cells == "").any():
            raise self.error(name, (cells == "").argmax(), "is no time")
        if not cells.str.contains(r":|\d[-/]\d|\.\d+\.").any():
            return self._without_restart(name, self.numbers([name])[name], any_setback=False)
        of_day = cells.str.match(r"\d\d?:").all()
        if of_day and date in self.columns:
            cells, of_day = pd.Series(self.columns[date], dtype=object) + " " + cells, False
        fields = cells.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float)
        possible = [place for place in (0, 1) if not (fields[place] > 12).any()] or [0, 1]
        first, *others = (
            pd.to_datetime(cells, utc=True, errors="coerce", format="mixed", dayfirst=month == 1)
            for month in (possible if fields[0].notna().any() else [0])
        )
        if first.isna().any():
            raise self.error(name, first.isna().argmax(), "is not a time like 2026-03-01 14:05:00")
        # Only the intervals matter, and within a day both orders give the same.
        for other in others:
            differs = (other - other[0]) != (first - first[0])
            if differs.any():
                raise self.error(name, differs.argmax(), "may give the day or the month first")
        if of_day and first.max() - first.min() > pd.Timedelta(hours=12):
            raise self.error(name, first.argmin(), "has no date, and the log may cross midnight")
        times = [moment.timestamp() for moment in first]
        return self._without_restart(name, times, any_setback=True) if of_day else times

    def _without_restart(self, name: str, times: list[float], any_setback: bool) -> list[float]:
        """Refuse a clock that starts again. Rows that are reversed or shuffled are in order."""
        steps = pd.Series(times).diff()
        back = steps.index[steps < 0]
        if len(back) and (steps > 0).any():
            restarts = len(back) <= 1 + len(times) // 20 and times[back[0]] <= times[0]
            if any_setback or restarts:
                raise self.error(name, back[0], "goes back, as if the clock had started again")
        return times

    def error(self, name: str, row: int, problem: str) -> checks.InputError:
        return checks.InputError(
            f"'{self.path}', line {self.lines[row]}: {self.columns[name][row]!r} in the column "
            f"{name!r} {problem}. Rewrite it, or remove the row."
        )

    def _number(self, name: str, row: int, cell: str, usual: set, proven: set) -> float:
        if MISSING.fullmatch(cell):
            return math.nan
        if EITHER_WAY.fullmatch(cell) and (len(usual) > 1 or not (proven or cell[-4] in usual)):
            raise self.error(name, row, "may hold a decimal mark or a thousands separator")
        point = _decimal_mark(cell) or next(iter(usual))
        if not EITHER_WAY.fullmatch(cell) and _decimal_mark(cell) is None:
            point = "," if "." in cell else "."
        group = "," if point == "." else "."
        whole = rf"(\d*|\d{{1,3}}([{group}' ]\d{{3}})+)"
        if re.fullmatch(rf"[+-]?(?=[{point}]?\d){whole}([{point}]\d*)?(e[+-]?\d+)?", cell):
            return float(re.sub(f"[{group}' ]", "", cell).replace(point, "."))
        raise self.error(name, row, "is not a plain number")


def read_table(
    path: str | PathLike[str], required: Sequence[str], optional: Sequence[str] = ()
) -> Table:
    """Read the named columns. Other columns, rows above the header and blank rows are skipped.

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
    return Table(str(path), columns, [line for line, _ in rows], delimiter)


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


def is_number(cell: str) -> bool:
    """Return whether a cell is meant as a number, even a missing one."""
    plain = _plain_number(cell)
    return bool(MISSING.fullmatch(plain) or re.fullmatch(r"[+-]?[\d.,' ]+(e[+-]?\d+)?", plain))


def write_table(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write CSV in which text stays text when a spreadsheet opens it."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell.lstrip(" ")) else cell

    # Without the byte-order mark, Excel would misread all but ASCII.
    write_text(path, "\ufeff" + table.map(inert).rename(columns=inert).to_csv(index=False))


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


def folded(name: str) -> str:
    """Return a word without what people vary freely: case, spacing and marks around it."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip("'#\ufeff ")


def _plain_number(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).lower().replace("\u2212", "-").lstrip("'")


def _decimal_mark(cell: str) -> str | None:
    """Return the decimal mark that a cell proves, if any."""
    marks = re.findall(r"[.,]", cell)
    proves = marks and marks.count(marks[-1]) == 1 and not EITHER_WAY.fullmatch(cell)
    return marks[-1] if proves and not MISSING.fullmatch(cell) else None
