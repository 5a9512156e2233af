"""Numbers from text cells.

A point or a comma is a *mark*. Either may be the decimal mark, and the other then separates
thousands. A cell like `0,5` *proves* which is which, and a cell like `1,234` does not.
"""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from kids_bo import checks

# How people and spreadsheets write that there is no value, in lower case.
MISSING = re.compile(r"#.*[!?]|#?n\.?/?a\.?|[+-]?(nan|inf|infinity)|none|null|fail(ed)?|[-\u2014]*")
# A number like 1,234, whose mark may be the decimal mark or a thousands separator.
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
        marks = (_proven_mark(cell) for column in cells.values() for cell in column)
        proven = set(filter(None, marks))
        return {
            name: [self._number(name, row, cell, proven) for row, cell in enumerate(column)]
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

    def _number(self, name: str, row: int, cell: str, proven: set[str]) -> float:
        if MISSING.fullmatch(cell):
            return math.nan
        point = self._decimal_mark(cell, proven)
        if point is None:
            raise self.error(name, row, "may hold a decimal mark or a thousands separator")
        number = _parsed(cell, point)
        if number is None:
            raise self.error(name, row, "is not a plain number")
        return number

    def _decimal_mark(self, cell: str, proven: set[str]) -> str | None:
        """Return a cell's decimal mark, given those that the table proves, or `None` if unclear."""
        if not EITHER_WAY.fullmatch(cell):
            # Points that prove nothing, as in 1.234.567, separate thousands.
            return _proven_mark(cell) or ("," if "." in cell else ".")
        if proven:
            return next(iter(proven)) if len(proven) == 1 else None
        customary = "," if self.delimiter == ";" else "."
        return customary if customary in cell else None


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


def _proven_mark(cell: str) -> str | None:
    """Return the decimal mark that a cell proves: its last mark, if that occurs only once."""
    marks = re.findall(r"[.,]", cell)
    if not marks or EITHER_WAY.fullmatch(cell) or MISSING.fullmatch(cell):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else None


def _parsed(cell: str, point: str) -> float | None:
    """Return the number in a cell whose decimal mark is `point`, or `None` if it holds none."""
    separator = "[,' ]" if point == "." else "[.' ]"
    has_a_digit = rf"(?=[{point}]?\d)"
    whole = rf"(\d*|\d{{1,3}}({separator}\d{{3}})+)"
    fraction = rf"([{point}]\d*)?"
    if not re.fullmatch(rf"[+-]?{has_a_digit}{whole}{fraction}(e[+-]?\d+)?", cell):
        return None
    return float(re.sub(separator, "", cell).replace(point, "."))
