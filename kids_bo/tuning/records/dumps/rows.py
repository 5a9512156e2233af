"""The readings in a dump, as a table."""

import math
import warnings
from contextlib import suppress
from typing import Any

import pandas as pd

from kids_bo import checks
from kids_bo.tables.cells import Table
from kids_bo.tables.workbooks import plain_text
from kids_bo.tuning.records.dumps.loading import Dump, as_cell, as_mapping, check_rows
from kids_bo.tuning.records.readings import EPOCH, FAR_FUTURE

# Xopt writes ten decimal places, so this is the value of a number's last digit.
LAST_DIGIT = 1e-10
# Smaller numbers than this have hardly any digits left.
TINY = 1e-8

Columns = dict[str, list[str]]


def table_of(dump: Dump, required: list[str], clocks: list[str]) -> Table:
    """Return all columns, in the order of the row labels.

    Args:
        required: The columns that the task needs.
        clocks: The columns that hold times, if the dump has them.
    """
    data = _labelled_columns(dump)
    labels = _row_labels(dump, data)
    columns = {name: [as_cell(cells.get(row)) for row in labels] for name, cells in data.items()}
    raised = [cell.lower() == "true" for cell in columns.get("xopt_error", [""] * len(labels))]
    # If every evaluation raised, Xopt never learned of the outputs' columns.
    if all(raised):
        columns = {name: [""] * len(labels) for name in required} | columns
    checks.named(f"The data of '{dump.path}'", columns, required)
    for name in columns.keys() & clocks:
        columns[name] = _in_seconds(columns[name])
    saved = as_mapping(dump.generator.get("exact_data"))
    for name in required:
        # A column that holds text has no digits to lose.
        with suppress(ValueError):
            if name in saved:
                columns[name] = _with_saved_digits(columns[name], saved[name])
            else:
                _warn_of_lost_digits(dump, name, columns[name])
    for name in columns.keys() & clocks:
        columns[name] = _with_times_of_failures(columns[name], raised)
    return Table(str(dump.path), columns, list(map(int, labels)), ",", unit="row")


def _labelled_columns(dump: Dump) -> dict[str, dict[str, Any]]:
    """Return each column's cells by their row labels. A plain list counts from 0."""
    result = {}
    for name, column in as_mapping(dump.data).items():
        if isinstance(column, list):
            check_rows(dump.path, len(column))
            result[name] = {str(row): cell for row, cell in enumerate(column)}
        else:
            result[name] = as_mapping(column)
    return result


def _row_labels(dump: Dump, data: dict[str, dict[str, Any]]) -> list[str]:
    labels = {label for column in data.values() for label in column}
    if not labels and dump.data and not isinstance(dump.data, dict | str):
        raise checks.InputError(
            f"'{dump.path}': 'data' must map each column to its rows. Dump the run again."
        )
    if odd := [label for label in labels if not label.isdecimal()]:
        raise checks.InputError(
            f"'{dump.path}': the row label {odd[0]!r} is no number. Dump the run again."
        )
    check_rows(dump.path, len(labels))
    return sorted(labels, key=int)


def _in_seconds(cells: list[str]) -> list[str]:
    """Xopt writes a date as milliseconds since 1970, and a number of seconds as it is."""
    with suppress(ValueError):
        if all(1000 * EPOCH < float(cell) < 1000 * FAR_FUTURE for cell in cells if cell):
            return [cell and plain_text(float(cell) / 1000) for cell in cells]
    return cells


def _with_times_of_failures(times: list[str], raised: list[bool]) -> list[str]:
    """An evaluation that raised gives no time, so it gets its neighbour's."""
    cells = pd.Series(times, dtype=object)
    lacks_time = pd.Series(raised, dtype=bool) & (cells == "")
    return cells.mask(lacks_time).ffill().bfill().fillna("").tolist()


def _with_saved_digits(cells: list[str], saved: list[Any]) -> list[str]:
    """Put back the digits that `IDSGenerator` saved from the dump's rounding."""
    rounded = [float(cell or "nan") for cell in cells]
    exact = [float(as_cell(cell) or "nan") for cell in saved]
    pairs = zip(rounded, exact, strict=True)
    # A cell that differs by more than rounding was edited, and stays as it is.
    return [plain_text(new if abs(new - old) <= LAST_DIGIT else old) for old, new in pairs]


def _warn_of_lost_digits(dump: Dump, name: str, cells: list[str]) -> None:
    sizes = [abs(float(cell)) for cell in cells if cell]
    largest = max((size for size in sizes if not math.isnan(size)), default=0)
    if 0 < largest < TINY:
        warnings.warn(
            f"'{dump.path}' holds ten decimal places, so {name!r} has lost most of its digits.",
            stacklevel=4,
        )
