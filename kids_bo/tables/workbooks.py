"""The cells of an .xlsx workbook, as the text that a clean CSV file would hold."""

import io
import re
from datetime import datetime, time, timedelta
from typing import Any
from zipfile import ZipFile

from kids_bo import checks
from kids_bo.tables import files
from kids_bo.tables.cells import EITHER_WAY
from kids_bo.tables.files import File

# A formula that no spreadsheet has computed yet.
UNCOMPUTED = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")
# A sheet can have no more rows.
SHEET_ROWS = 2**20

# The cells of each row, by its number.
Cells = dict[int, list[str]]


def is_workbook(content: bytes) -> bool:
    return content.startswith(b"PK\x03\x04")


def read(content: bytes, path: File, most_rows: int) -> dict[str, Cells]:
    """Return each sheet's rows that are not blank, by their number."""
    try:
        parts = _unpacked(content, path, most_rows)
        values = _sheets(content, results=True)
        if any(map(UNCOMPUTED.search, parts)):
            for name, formulas in _sheets(content, results=False).items():
                _fill_in(values[name], formulas)
        return {name: _rectangle(rows) for name, rows in values.items()}
    except checks.InputError:
        raise
    # A damaged archive fails in the zip, XML or workbook layer, each with errors of its own.
    except Exception as error:
        raise checks.InputError(
            f"'{path}' is not a text file, nor a sound .xlsx workbook ({error!s:.80}). Save it "
            "again as one of them."
        ) from error


def _fill_in(values: Cells, formulas: Cells) -> None:
    """Put the text of each formula that has no value into its empty cell.

    As text it is refused where a number is needed. Empty, it would pass for a failed reading.
    """
    for line, texts in formulas.items():
        padded = values.get(line, []) + [""] * len(texts)
        values[line] = [value or text for value, text in zip(padded, texts, strict=False)]


def _unpacked(content: bytes, path: File, most_rows: int) -> list[bytes]:
    """Return the sheets' XML. The limits are checked on that, since parsing it is slow."""
    with ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > files.MAX_BYTES:
            raise checks.InputError(
                f"'{path}' unpacks to more than the limit of {files.MAX_BYTES // 10**6} MB. Keep "
                "only the sheets and rows you need."
            )
        parts = []
        for entry in archive.infolist():
            # An entry may hold more than it declares, so no more than that is unpacked.
            with archive.open(entry) as packed:
                parts.append(packed.read(entry.file_size + 1))
    for part in parts:
        rows = part.split(b"</row>", SHEET_ROWS)
        with_content = sum(b"</v>" in row or b"</is>" in row for row in rows)
        if with_content > most_rows:
            raise checks.InputError(
                f"'{path}' has a sheet over the limit of {most_rows:,} rows. Keep only those you "
                "need."
            )
    return parts


def _sheets(content: bytes, results: bool) -> dict[str, Cells]:
    """Return the cells of each sheet. Those of formulas hold their `results`, or their text."""
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(content), read_only=True, data_only=results, keep_links=False)
    found = {}
    for sheet in book.worksheets:
        # The size that a sheet declares may be wrong, either way.
        sheet.reset_dimensions()
        rows = enumerate(sheet.iter_rows(values_only=True), 1)
        found[sheet.title] = {
            line: [_text(value) for value in row]
            for line, row in rows
            if row.count(None) < len(row)
        }
    return found


def _rectangle(rows: Cells) -> Cells:
    """Drop the blank rows, and put back the empty cells that a workbook omits at a row's end."""
    width = max(map(len, rows.values()), default=0)
    filled = {line: cells for line, cells in sorted(rows.items()) if any(map(str.strip, cells))}
    return {line: cells + [""] * (width - len(cells)) for line, cells in filled.items()}


def _text(value: Any) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, timedelta):
        value = value.total_seconds()
    return plain_text(value)


def plain_text(value: Any) -> str:
    """Spell a value so that a number's point cannot be taken for a thousands separator."""
    text = "" if value is None else str(value)
    return f"{text}0" if isinstance(value, float) and EITHER_WAY.fullmatch(text) else text
