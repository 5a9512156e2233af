"""Finds the header and the rows of a table. No line that could be a reading is passed over."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, takewhile
from unicodedata import normalize

from kids_bo import checks
from kids_bo.tables.cells import Table, folded, is_missing, is_number
from kids_bo.tables.files import File, inert
from kids_bo.tables.sheets import DELIMITERS, Row, Sheet, sheets, split_line

HEADER_LINES = 200
MAX_ROWS = 20_000
UNIT = re.compile(r"\s*(\(.*\)|\[.*\])$")
SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|median|std|stdev):?", re.IGNORECASE)
# A spreadsheet's error values start with a # too.
COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")
# Units such as 1/m do not start so, but a reading with its unit does.
STARTS_AS_NUMBER = re.compile(r"[^\w(\[]*\d++(?!/[^\d])")
# A spreadsheet shows this in a column that is too narrow.
TOO_NARROW = re.compile("##+")
# A line that was cut off does not end in a word, as a remark after a time does.
ENDS_IN_A_WORD = re.compile(r"\s[a-z]{3,}[.!?]?$")

Words = Mapping[str, Collection[str]]


def read_table(
    path: File, required: Sequence[str], optional: Sequence[str] = (), words: Words | None = None
) -> Table:
    """Read the named columns, from the sheet and with the delimiter that have the required ones.

    A name matches a heading as it is or, failing that, whatever its case, spacing and unit.

    Args:
        words: For the columns of text, what they may hold. It is found however it was written.
    """
    sheet, header = _header(path, sheets(path, MAX_ROWS + HEADER_LINES), required)
    layout = _Layout(str(path), sheet, header, required, optional, words or {})
    rows = layout.readings()
    columns = {
        name: [layout.words.get((index, row.cells[index]), row.cells[index]) for row in rows]
        for name, index in layout.places.items()
    }
    others = {
        name: [row.cells[index] for row in rows if index < len(row.cells)]
        for index, name in enumerate(header.cells)
        if index not in layout.places.values()
    }
    return Table(str(path), columns, [row.line for row in rows], sheet.delimiter, others)


def read_grid(path: File, most_rows: int, most_columns: int) -> Table:
    """Read a rectangle of cells, as the columns "1", "2" and so on.

    Titles above it, notes below it, comments, blank rows and blank columns are skipped.
    """

    def content(sheet: Sheet, strict: bool) -> Iterator[Row]:
        rows = map(_stripped, sheet.rows(0, strict))
        return (row for row in rows if not re.match(r"#(\s|#|$)", row.cells[0]))

    def splits(sheet: Sheet) -> bool:
        widths = [len(row.cells) for row in islice(content(sheet, False), HEADER_LINES)]
        return 2 * sum(width > 1 for width in widths) >= max(len(widths), 1)

    choices = sheets(path, most_rows + HEADER_LINES)
    sheet, rows = next(filter(splits, choices), choices[0]), []
    for row in content(sheet, True):
        rows.append(row)
        # Names take a row and a column more, and titles some lines.
        if len(rows) > most_rows + HEADER_LINES or sum(map(bool, row.cells)) > most_columns + 1:
            raise checks.InputError(
                f"'{path}', line {row.line}: the limit is {most_rows:,} actions and "
                f"{most_columns:,} outcomes, but the file has more. Use fewer."
            )
    if not rows:
        raise checks.InputError(f"'{path}' is empty. Give it one row of cells for each action.")
    filled = [sum(map(bool, row.cells)) for row in rows]
    wide = [place for place, row in enumerate(rows) if filled[place] > 1 or is_number(row.cells[0])]
    rows = rows[wide[0] : wide[-1] + 1] if max(filled) > 1 else rows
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


class _Layout:
    """Sorts the lines of a sheet into readings, lines that cannot be readings, and errors.

    Attributes:
        places: The column of each name that was found.
        words: The known text that a column's cell stands for.
    """

    def __init__(
        self,
        path: str,
        sheet: Sheet,
        header: Row,
        required: Sequence[str],
        optional: Sequence[str],
        words: Words,
    ) -> None:
        self._path, self._sheet, self._header = path, sheet, header
        self.places: dict[str, int] = {}
        names = [*required, *optional]
        for name in names:
            if name in required:
                found = _places(name, header.cells, names) or _places(name, header.cells, required)
            else:
                # The brackets of an optional name, such as a readback's, hold no unit.
                found = _places(name, header.cells, names, any_unit=not UNIT.search(name))
            if len(found) > 1:
                raise self._error(
                    header.line, f"{len(found)} columns are named {name!r}. Rename one."
                )
            if found and (name in required or found[0] not in self.places.values()):
                self.places[name] = found[0]
        self._required = [self.places[name] for name in required]
        self.words = {
            (self.places[name], written(word)): word
            for written in (inert, partial(normalize, "NFC"), partial(normalize, "NFD"), str)
            for name, known in words.items()
            for word in known
        }

    def readings(self) -> list[Row]:
        header = self._header
        for row in takewhile(lambda row: row.line < header.line, self._sheet.rows(0, False)):
            # A title may hold numbers too, but not where a reading has its first.
            is_title = 0 in self.places.values() and not re.search(r"\d", row.cells[0])
            if self._has_numbers(row.cells) and not (is_title or row.cells[0].startswith("#")):
                raise self._error(
                    row.line, "this looks like a reading, but stands above the header. Move it."
                )
        candidates = (row for row in self._sheet.rows(header.line, True) if not self._is_note(row))
        rows = list(islice(self._without_units(candidates), MAX_ROWS + 1))
        if len(rows) > MAX_ROWS:
            raise self._error(
                rows[MAX_ROWS].line,
                f"the limit is {MAX_ROWS:,} readings, but there are more. Keep only the rows you "
                "need.",
            )
        rows = [_stripped(row) for row in rows]
        is_numbered = all(COMMENT.match(row.cells[0]) for row in rows)
        for row in rows:
            self._check(row, is_numbered)
        return rows

    def _wanted(self, cells: list[str]) -> list[str]:
        return [cells[index].strip() for index in self._required if index < len(cells)]

    def _has_numbers(self, cells: list[str]) -> bool:
        """Return whether a line has what a reading needs, apart from a first cell that is odd."""
        places = (index for index in self._required if 0 < index < len(cells))
        wanted = [cells[i].strip() for i in places if (i, cells[i].strip()) not in self.words]
        is_wide = len(cells) > max(self._required)
        return is_wide and all(map(is_number, wanted)) and not all(map(is_missing, wanted))

    def _is_note(self, row: Row) -> bool:
        """Return whether a line is a comment, a remark beside the table, or the header again."""
        self._refuse_swallowed_lines(row)
        first = row.cells[0].strip()
        if COMMENT.match(first) and (0, first) not in self.words:
            return self._is_comment(row.cells)
        if any(self._wanted(row.cells)):
            return first == self._header.cells[0] and _stripped(row).cells == self._header.cells
        # It may be a reading that was written with another delimiter, or that was cut off.
        if any(self._has_numbers(split_line(first, mark)) for mark in DELIMITERS):
            return False
        is_short = len(row.cells) < len(self._header.cells)
        return not (is_short and STARTS_AS_NUMBER.match(first) and not ENDS_IN_A_WORD.search(first))

    def _is_comment(self, cells: list[str]) -> bool:
        """Return whether a line that starts with # cannot be a reading."""
        first, rest = cells[0].strip(), self._wanted(["", *cells[1:]])
        # Before a number or a time that we read, a # can only be meant to take the row out.
        if 0 in self.places.values() and not TOO_NARROW.fullmatch(first):
            return True
        is_wide = len(cells) > max(self._required)
        return not (
            is_wide
            and any(STARTS_AS_NUMBER.match(cell) or TOO_NARROW.fullmatch(cell) for cell in rest)
        )

    def _without_units(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Leave out a first row of units, also where it comes again with the header."""
        units = None
        for index, row in enumerate(rows):
            if index == 0 and self._is_units(_stripped(row).cells):
                units = row.cells
            if row.cells != units:
                yield row

    def _is_units(self, cells: list[str]) -> bool:
        if any(cell in self.words for cell in enumerate(cells) if cell[1] != "-"):
            return False
        used = [cells[index] for index in self.places.values() if index < len(cells)]
        if any(STARTS_AS_NUMBER.match(cell) or TOO_NARROW.fullmatch(cell) for cell in used):
            return False
        return any(cell == "-" or not is_missing(cell) for cell in self._wanted(cells))

    def _refuse_swallowed_lines(self, row: Row) -> None:
        """A stray quote, such as a ditto mark, takes the lines up to the next into its cell."""
        delimiter = self._sheet.delimiter
        if self._sheet.name is not None or "\n" not in (text := delimiter.join(row.cells)):
            return
        lines = text.split("\n")
        if sum(self._has_numbers(split_line(line, delimiter)) for line in lines) > 1:
            raise self._error(
                row.line - len(lines) + 1,
                f"a quote opens here, and takes in the readings up to line {row.line}. Remove it, "
                "or write out what a ditto mark stands for.",
            )

    def _check(self, row: Row, is_numbered: bool) -> None:
        (line, cells), width, delimiter = row, len(self._header.cells), self._sheet.delimiter
        if any(
            TOO_NARROW.fullmatch(cells[index])
            for index in self.places.values()
            if index < len(cells)
        ):
            raise self._error(
                line,
                "a cell shows only ####, since its column was too narrow. Widen it, and save "
                "again.",
            )
        if COMMENT.match(cells[0]) and not (is_numbered or (0, cells[0]) in self.words):
            raise self._error(
                line,
                f"{cells[0]!r} starts with #, so the row may be a reading or a comment. Remove "
                "the # or the row.",
            )
        if SUMMARY.fullmatch(label := next(filter(None, cells))):
            raise self._error(line, f"a row labelled {label!r} is no reading. Remove it.")
        # Between spaces, there is no telling which cell is missing.
        needed = width if delimiter == " " else max(self.places.values()) + 1
        if len(cells) < needed or any(cells[width:]):
            raise self._error(
                line,
                f"the header has {width} cells, but this row has {len(cells)}. Complete or remove "
                f"it, and quote any cell that holds {delimiter!r}.",
            )

    def _error(self, line: int, problem: str) -> checks.InputError:
        return checks.InputError(f"'{self._path}', line {line}: {problem}")


def _stripped(row: Row) -> Row:
    return Row(row.line, [cell.strip() for cell in row.cells])


def _header(path: File, choices: list[Sheet], required: Sequence[str]) -> tuple[Sheet, Row]:
    """Return the first row that has all required names, and the sheet on which it does."""

    def missing(row: Row) -> list[str]:
        return [name for name in required if not _places(name, row.cells, required)]

    nearest = []
    for sheet in sorted(choices, key=lambda sheet: sheet.delimiter != ","):
        top = takewhile(lambda row: row.line <= HEADER_LINES, sheet.rows(0, False))
        best = None
        for row in map(_stripped, top):
            best = row if best is None or len(missing(row)) < len(missing(best)) else best
            if not missing(best):
                break
        if best is not None:
            nearest.append((sheet, best))
            if sheet.name is None and not missing(best):
                break
    if not nearest:
        raise checks.InputError(f"'{path}' is empty. Give it the header {', '.join(required)}.")
    sheet, header = min(nearest, key=lambda found: len(missing(found[1])))
    if lacking := missing(header):
        raise checks.InputError(
            f"'{path}' has no column {lacking[0]!r}. The nearest to a header is line "
            f"{header.line}, with {checks.listed(header.cells)}. Rename a column, or the name that "
            "it should match."
        )
    if len(fitting := [sheet.name for sheet, row in nearest if not missing(row)]) > 1:
        raise checks.InputError(
            f"'{path}' has the columns on several sheets: {checks.listed(fitting)}. Join them, or "
            "save one by itself."
        )
    return sheet, header


def _places(
    name: str, header: Sequence[str], names: Collection[str], any_unit: bool = True
) -> list[int]:
    free = [(index, cell) for index, cell in enumerate(header) if cell == name or cell not in names]
    for form in str, folded, lambda cell: folded(UNIT.sub("", cell) if any_unit else cell):
        if found := [index for index, cell in free if form(cell) == form(name) != ""]:
            return found
    return []
