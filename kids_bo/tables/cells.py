"""Numbers from text cells."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from kids_bo import checks

MISSING = re.compile(r"#.*[!?]|#?n\.?/?a\.?|[+-]?(nan|inf|infinity)|none|null|fail(ed)?|[-\u2014]*")
# Its mark may be a decimal or a thousands separator.
EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class Table(NamedTuple):
    """Columns of text cells, and the line of the file on which each row ends."""

    path: str
    columns: Mapping[str, Sequence[str]]
    lines: Sequence[int]
    delimiter: str
    others: Mapping[str, Sequence[str]] = {}  # The columns that were not asked for.
    unit: str = "line"  # What `lines` counts.

    def numbers(self, names: Collection[str]) -> dict[str, list[float]]:
        """Parse columns, which share one decimal mark. An empty or `N/A` cell is NaN."""
        cells = {name: [_plain_number(cell) for cell in self.columns[name]] for name in names}
        marks = {_decimal_mark(cell) for column in cells.values() for cell in column} - {None}
        usual = marks or {"," if self.delimiter == ";" else "."}
        return {
            name: [self._number(name, row, cell, usual, marks) for row, cell in enumerate(column)]
            for name, column in cells.items()
        }

    def place(self, row: int) -> str:
        return f"'{self.path}', {self.unit} {self.lines[row]}"

    def error(
        self, name: str, row: int, problem: str, remedy: str = "Rewrite it, or remove the row."
    ) -> checks.InputError:
        cell = self.columns[name][row]
        return checks.InputError(
            f"{self.place(row)}: {cell!r:.80} in the column {name!r} {problem}. {remedy}"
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


def is_missing(cell: str) -> bool:
    return bool(MISSING.fullmatch(_plain_number(cell)))


def is_number(cell: str) -> bool:
    """Return whether a cell is meant as a number, even a missing one."""
    plain = _plain_number(cell)
    return bool(MISSING.fullmatch(plain) or re.fullmatch(r"[+-]?[\d.,' ]+(e[+-]?\d+)?", plain))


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
