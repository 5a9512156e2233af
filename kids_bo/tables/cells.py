"""Numbers and times from text cells."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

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
