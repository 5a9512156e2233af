"""Finds the header of a table, and in it the column of each name."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import NamedTuple

from kids_bo import checks
from kids_bo.tables.cells import folded
from kids_bo.tables.files import File
from kids_bo.tables.sheets import Row, Sheet

# The header must be among so many first lines.
HEADER_LINES = 200
# A unit at the end of a heading, as in "q1 (mm)" or "q1 [mm]".
UNIT = re.compile(r"\s*(\(.*\)|\[.*\])$")


class _Candidate(NamedTuple):
    """A row that may be the header."""

    sheet: Sheet
    row: Row
    missing: list[str]  # The required names that it lacks.


def find_header(path: File, choices: list[Sheet], required: Sequence[str]) -> tuple[Sheet, Row]:
    """Return the sheet that has all required names, and its first row that does."""
    candidates = []
    commas_first = sorted(choices, key=lambda sheet: sheet.delimiter != ",")
    for sheet in commas_first:
        if (candidate := _best_row(sheet, required)) is None:
            continue
        candidates.append(candidate)
        # For text, one delimiter that fits is enough. A workbook must have only one such sheet.
        if sheet.name is None and not candidate.missing:
            break
    if not candidates:
        raise checks.InputError(f"'{path}' is empty. Give it the header {', '.join(required)}.")
    best = min(candidates, key=lambda each: len(each.missing))
    if best.missing:
        raise checks.InputError(
            f"'{path}' has no column {best.missing[0]!r}. The nearest to a header is line "
            f"{best.row.line}, with {checks.listed(best.row.cells)}. Rename a column, or the name "
            "that it should match."
        )
    fitting = [each.sheet.name for each in candidates if not each.missing]
    if len(fitting) > 1:
        raise checks.InputError(
            f"'{path}' has the columns on several sheets: {checks.listed(fitting)}. Join them, or "
            "save one by itself."
        )
    return best.sheet, best.row


def find_columns(
    path: File, header: Row, required: Sequence[str], optional: Sequence[str]
) -> dict[str, int]:
    """Return the column of each required name, and of each optional one that the header has."""
    places: dict[str, int] = {}
    names = [*required, *optional]
    for name in names:
        if name in required:
            # A heading that is spelt like an optional name serves only as a last resort.
            found = _matches(name, header.cells, names) or _matches(name, header.cells, required)
        else:
            # The brackets of an optional name, such as a readback's, hold no unit.
            found = _matches(name, header.cells, names, any_unit=not UNIT.search(name))
        if len(found) > 1:
            raise checks.InputError(
                f"'{path}', line {header.line}: {len(found)} columns are named {name!r}. "
                "Rename one."
            )
        if found and (name in required or found[0] not in places.values()):
            places[name] = found[0]
    return places


def _best_row(sheet: Sheet, required: Sequence[str]) -> _Candidate | None:
    """Return the first of the top rows that lacks the fewest names, or `None` if all are blank."""
    best = None
    top = takewhile(lambda row: row.line <= HEADER_LINES, sheet.rows(strict=False))
    for row in map(Row.stripped, top):
        missing = [name for name in required if not _matches(name, row.cells, required)]
        if best is None or len(missing) < len(best.missing):
            best = _Candidate(sheet, row, missing)
        if not missing:
            break
    return best


def _matches(
    name: str, headings: Sequence[str], reserved: Collection[str], any_unit: bool = True
) -> list[int]:
    """Return the columns that match a name, in the strictest way in which any does.

    The ways are: exactly, whatever the case and spacing, and with `any_unit` whatever the unit too.
    A heading that is exactly another of the `reserved` names matches in none.
    """
    free = {i: each for i, each in enumerate(headings) if each == name or each not in reserved}
    spellings = (str, folded, _without_unit) if any_unit else (str, folded)
    for spelt in spellings:
        wanted = spelt(name)
        found = [index for index, heading in free.items() if spelt(heading) == wanted]
        if wanted and found:
            return found
    return []


def _without_unit(heading: str) -> str:
    return folded(UNIT.sub("", heading))
