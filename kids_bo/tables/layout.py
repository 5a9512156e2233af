"""Finds the rows of a table among its notes. No line that could be a reading is passed over."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, takewhile
from unicodedata import normalize

from kids_bo import checks
from kids_bo.tables.cells import Table, is_missing, is_number
from kids_bo.tables.files import File, inert
from kids_bo.tables.header import HEADER_LINES, find_columns, find_header
from kids_bo.tables.sheets import DELIMITERS, Row, Sheet, sheets, split_line

MAX_ROWS = 20_000
# The label of a row that sums up the others.
SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|median|std|stdev):?", re.IGNORECASE)
# A cell that starts with # and is not a spreadsheet's error value, such as #DIV/0!.
COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")
# In a grid, #1 may name an action, so a comment needs a space or another # after its first.
GRID_COMMENT = re.compile(r"#(\s|#|$)")
# This matches a reading, even with its unit as in "10 mm", but not a unit such as "1/m".
STARTS_AS_NUMBER = re.compile(r"[^\w(\[]*\d++(?!/[^\d])")
# A spreadsheet shows this in a column that is too narrow.
TOO_NARROW = re.compile("##+")
# This tells a remark such as "14:05 beam lost" from a reading that was cut off.
ENDS_IN_A_WORD = re.compile(r"\s[a-z]{3,}[.!?]?$")
# In a row of units, this stands for a pure number.
NO_UNIT = "-"
# How a file may hold a known word: guarded against spreadsheets, in either form of Unicode, or as
# it is. If two words meet in one spelling, the later way wins.
SPELLINGS = (inert, partial(normalize, "NFC"), partial(normalize, "NFD"), str)

Words = Mapping[str, Collection[str]]


def read_table(
    path: File, required: Sequence[str], optional: Sequence[str] = (), words: Words | None = None
) -> Table:
    """Read the named columns, from the sheet and with the delimiter that have the required ones.

    A name matches a heading as it is or, failing that, whatever its case, spacing and unit.

    Args:
        words: For the columns of text, what they may hold. It is found however it was written.
    """
    sheet, header = find_header(path, sheets(path, MAX_ROWS + HEADER_LINES), required)
    places = find_columns(path, header, required, optional)
    layout = _Layout(str(path), sheet, header, places, required, words or {})
    rows = layout.readings()
    columns = {name: layout.column(rows, index) for name, index in places.items()}
    others = {
        name: [row.cells[index] for row in rows if index < len(row.cells)]
        for index, name in enumerate(header.cells)
        if index not in places.values()
    }
    return Table(str(path), columns, [row.line for row in rows], sheet.delimiter, others)


def read_grid(path: File, most_rows: int, most_columns: int) -> Table:
    """Read a rectangle of cells, as the columns "1", "2" and so on.

    Titles above it, notes below it, comments, blank rows and blank columns are skipped.
    """
    choices = sheets(path, most_rows + HEADER_LINES)
    sheet = next(filter(_splits_most_lines, choices), choices[0])
    rows = []
    for row in _grid_rows(sheet, strict=True):
        rows.append(row)
        # Names take a row and a column more, and titles some lines.
        if len(rows) > most_rows + HEADER_LINES or _filled(row) > most_columns + 1:
            raise checks.InputError(
                f"'{path}', line {row.line}: the limit is {most_rows:,} actions and "
                f"{most_columns:,} outcomes, but the file has more. Use fewer."
            )
    if not rows:
        raise checks.InputError(f"'{path}' is empty. Give it one row of cells for each action.")
    rows = _without_titles_and_notes(rows)
    used = sorted({place for row in rows for place, cell in enumerate(row.cells) if cell})
    for line, cells in rows:
        if len(cells) <= used[-1]:
            raise checks.InputError(
                f"'{path}', line {line}: other rows have {used[-1] + 1} cells, but this one has "
                f"{len(cells)}. Complete or remove it, and quote any cell that holds "
                f"{sheet.delimiter!r}."
            )
    columns = {str(place + 1): [row.cells[place] for row in rows] for place in used}
    return Table(str(path), columns, [row.line for row in rows], sheet.delimiter)


def _grid_rows(sheet: Sheet, strict: bool) -> Iterator[Row]:
    rows = map(Row.stripped, sheet.rows(strict=strict))
    return (row for row in rows if not GRID_COMMENT.match(row.cells[0]))


def _splits_most_lines(sheet: Sheet) -> bool:
    """Return whether at least half of the first rows have several cells."""
    top = islice(_grid_rows(sheet, strict=False), HEADER_LINES)
    is_split = [len(row.cells) > 1 for row in top]
    return any(is_split) and 2 * sum(is_split) >= len(is_split)


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _without_titles_and_notes(rows: list[Row]) -> list[Row]:
    """Drop the first and last rows that hold one cell of text, unless the grid is one cell wide."""
    if all(_filled(row) <= 1 for row in rows):
        return rows
    inside = [i for i, row in enumerate(rows) if _filled(row) > 1 or is_number(row.cells[0])]
    return rows[inside[0] : inside[-1] + 1]


class _Layout:
    """Sorts the lines of a sheet into readings, notes, and lines that are refused as unclear.

    Args:
        places: The column of each name that is read.
        required: The names that each reading has.
        words: For the columns of text, what they may hold.
    """

    def __init__(
        self,
        path: str,
        sheet: Sheet,
        header: Row,
        places: Mapping[str, int],
        required: Sequence[str],
        words: Words,
    ) -> None:
        self._path, self._sheet, self._header = path, sheet, header
        self._used = list(places.values())
        self._required = [places[name] for name in required]
        # The known word that each column and cell stand for.
        self._words = {
            (places[name], written(word)): word
            for written in SPELLINGS
            for name, known in words.items()
            for word in known
        }

    def readings(self) -> list[Row]:
        self._refuse_readings_above_header()
        below = self._sheet.rows(after=self._header.line, strict=True)
        candidates = self._without_units(row for row in below if not self._is_note(row))
        rows = [row.stripped() for row in islice(candidates, MAX_ROWS + 1)]
        if len(rows) > MAX_ROWS:
            raise self._error(
                rows[MAX_ROWS].line,
                f"the limit is {MAX_ROWS:,} readings, but there are more. Keep only the rows you "
                "need.",
            )
        # If every row starts with #, that only numbers them.
        is_numbered = all(COMMENT.match(row.cells[0]) for row in rows)
        for row in rows:
            self._check(row, is_numbered)
        return rows

    def column(self, rows: list[Row], index: int) -> list[str]:
        """Return a column's cells, with each known word spelt as it is known."""
        cells = (row.cells[index] for row in rows)
        return [self._words.get((index, cell), cell) for cell in cells]

    def _refuse_readings_above_header(self) -> None:
        rows = self._sheet.rows(strict=False)
        for line, cells in takewhile(lambda row: row.line < self._header.line, rows):
            # A title may hold numbers too, but not where a reading has its first.
            is_title = 0 in self._used and not re.search(r"\d", cells[0])
            if self._has_numbers(cells) and not (is_title or cells[0].startswith("#")):
                raise self._error(
                    line, "this looks like a reading, but stands above the header. Move it."
                )

    def _required_cells(self, cells: list[str]) -> list[str]:
        return [cells[index].strip() for index in self._required if index < len(cells)]

    def _used_cells(self, cells: list[str]) -> list[str]:
        return [cells[index] for index in self._used if index < len(cells)]

    def _is_wide_enough(self, cells: list[str]) -> bool:
        return len(cells) > max(self._required)

    def _has_numbers(self, cells: list[str]) -> bool:
        """Return whether a line has the numbers of a reading. Its first cell is not looked at."""
        if not self._is_wide_enough(cells):
            return False
        placed = ((index, cells[index].strip()) for index in self._required if index > 0)
        numbers = [cell for index, cell in placed if (index, cell) not in self._words]
        return all(map(is_number, numbers)) and not all(map(is_missing, numbers))

    def _starts_as_comment(self, first: str) -> bool:
        return bool(COMMENT.match(first)) and (0, first) not in self._words

    def _is_note(self, row: Row) -> bool:
        """Return whether a line is a comment, a remark beside the table, or the header again."""
        self._refuse_swallowed_lines(row)
        first = row.cells[0].strip()
        if self._starts_as_comment(first):
            return self._is_comment(row.cells)
        if any(self._required_cells(row.cells)):
            return first == self._header.cells[0] and row.stripped().cells == self._header.cells
        has_other_delimiter = any(self._has_numbers(split_line(first, mark)) for mark in DELIMITERS)
        is_short = len(row.cells) < len(self._header.cells)
        is_cut_off = is_short and STARTS_AS_NUMBER.match(first) and not ENDS_IN_A_WORD.search(first)
        return not (has_other_delimiter or is_cut_off)

    def _is_comment(self, cells: list[str]) -> bool:
        """Return whether a line that starts with # cannot be a reading."""
        # Before a number or a time that we read, a # can only be meant to take the row out.
        if 0 in self._used and not TOO_NARROW.fullmatch(cells[0].strip()):
            return True
        rest = self._required_cells(["", *cells[1:]])
        return not (self._is_wide_enough(cells) and any(map(_may_be_number, rest)))

    def _without_units(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Leave out a first row of units, also where it comes again with the header."""
        units = None
        for index, row in enumerate(rows):
            if index == 0 and self._is_units(row.stripped().cells):
                units = row.cells
            if row.cells != units:
                yield row

    def _is_units(self, cells: list[str]) -> bool:
        """Return whether a row holds units, and neither a number nor a known word."""
        has_word = any(
            (index, cell) in self._words and cell != NO_UNIT for index, cell in enumerate(cells)
        )
        if has_word or any(map(_may_be_number, self._used_cells(cells))):
            return False
        return any(cell == NO_UNIT or not is_missing(cell) for cell in self._required_cells(cells))

    def _refuse_swallowed_lines(self, row: Row) -> None:
        """Refuse a row in which a stray quote, such as a ditto mark, has joined several lines."""
        delimiter = self._sheet.delimiter
        lines = delimiter.join(row.cells).split("\n")
        if self._sheet.name is not None or len(lines) == 1:
            return
        if sum(self._has_numbers(split_line(line, delimiter)) for line in lines) > 1:
            raise self._error(
                row.line - len(lines) + 1,
                f"a quote opens here, and takes in the readings up to line {row.line}. Remove it, "
                "or write out what a ditto mark stands for.",
            )

    def _check(self, row: Row, is_numbered: bool) -> None:
        """Refuse a row that may be something other than a whole reading."""
        line, cells = row
        if any(map(TOO_NARROW.fullmatch, self._used_cells(cells))):
            raise self._error(
                line,
                "a cell shows only ####, since its column was too narrow. Widen it, and save "
                "again.",
            )
        if self._starts_as_comment(cells[0]) and not is_numbered:
            raise self._error(
                line,
                f"{cells[0]!r} starts with #, so the row may be a reading or a comment. Remove "
                "the # or the row.",
            )
        label = next(filter(None, cells))
        if SUMMARY.fullmatch(label):
            raise self._error(line, f"a row labelled {label!r} is no reading. Remove it.")
        width, delimiter = len(self._header.cells), self._sheet.delimiter
        # Between spaces, there is no telling which cell is missing.
        needed = width if delimiter == " " else max(self._used) + 1
        if len(cells) < needed or any(cells[width:]):
            raise self._error(
                line,
                f"the header has {width} cells, but this row has {len(cells)}. Complete or remove "
                f"it, and quote any cell that holds {delimiter!r}.",
            )

    def _error(self, line: int, problem: str) -> checks.InputError:
        return checks.InputError(f"'{self._path}', line {line}: {problem}")


def _may_be_number(cell: str) -> bool:
    return bool(STARTS_AS_NUMBER.match(cell) or TOO_NARROW.fullmatch(cell))
