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


def is_workbook(content: bytes) -> bool:
    return content.startswith(b"PK\x03\x04")


def read(content: bytes, path: File, most_rows: int) -> dict[str, dict[int, list[str]]]:
    """Return each sheet's rows that are not blank, by their number."""
    try:
        parts = _unpacked(content, path, most_rows)
        values = _sheets(content, results=True)
        if any(map(UNCOMPUTED.search, parts)):
            # As text, such a formula is refused where a number is needed. Empty, it would pass.
            for name, rows in _sheets(content, results=False).items():
                for line, cells in rows.items():
                    known = values[name].get(line, []) + [""] * len(cells)
                    values[name][line] = [
                        own or cell for own, cell in zip(known, cells, strict=False)
                    ]
        return {name: _rectangle(rows) for name, rows in values.items()}
    except checks.InputError:
        raise
    # A damaged archive fails in the zip, XML or workbook layer, each with errors of its own.
    except Exception as error:
        raise checks.InputError(
            f"'{path}' is not a text file, nor a sound .xlsx workbook ({error!s:.80}). Save it "
            "again as one of them."
        ) from error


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
        rows = part.split(b"</row>", 2**20)
        if sum(b"</v>" in row or b"</is>" in row for row in rows) > most_rows:
            raise checks.InputError(
                f"'{path}' has a sheet over the limit of {most_rows:,} rows. Keep only those you "
                "need."
            )
    return parts


def _sheets(content: bytes, results: bool) -> dict[str, dict[int, list[str]]]:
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


def _rectangle(rows: dict[int, list[str]]) -> dict[int, list[str]]:
    """A workbook leaves out the empty cells at the end of a row."""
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
