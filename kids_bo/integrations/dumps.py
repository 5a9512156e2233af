"""Keeps what Xopt's dump spoils: it rounds to ten decimal places, and turns dates into numbers."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import numpy as np
import pandas as pd

from kids_bo.tuning.records.dumps.rows import LAST_DIGIT

# A dump leaves too few digits to a column whose usual size or whose range is below these.
TINY_SIZE = 1e-4
TINY_RANGE = 1e-3
CLOCKS = ("time", "timestamp")
Columns = Mapping[str, Sequence[float | str]]


def endangered(table: pd.DataFrame, names: Sequence[str]) -> Columns:
    """Return those of the named columns that a dump would spoil, and a clock's dates as text."""
    numbers = table.filter(names).infer_objects().select_dtypes(float)
    finite = numbers.where(np.isfinite(numbers))
    is_narrow = finite.max() - finite.min() < TINY_RANGE
    is_small = finite[finite != 0].abs().median() < TINY_SIZE
    columns = numbers.loc[:, is_narrow | is_small].to_dict("list")
    for name in CLOCKS:
        if any(isinstance(time, datetime) for time in table.get(name, ())):
            columns[name] = [str(pd.Timestamp(time)) for time in table[name]]
    return columns


def restore(table: pd.DataFrame, columns: Columns) -> None:
    """Put the columns back in place, unless the table has been edited since."""
    for name, kept in columns.items():
        if len(table.get(name, ())) != len(kept):
            continue
        if name in CLOCKS and all(isinstance(time, str) for time in kept):
            table[name] = [pd.Timestamp(time) for time in kept]
        else:
            rounded, exact = np.array(table[name], dtype=float), np.array(kept, dtype=float)
            table[name] = np.where(abs(rounded - exact) <= LAST_DIGIT, exact, rounded)
