"""A finite game from two CSV files."""

import math
import re
from os import PathLike
from typing import NamedTuple

import torch

from kids_bo import checks
from kids_bo.games.finite import FiniteGame
from kids_bo.tables import Table, folded, is_number, read_grid


class Matrix(NamedTuple):
    table: Table
    actions: list[str] | None
    outcomes: list[str] | None


def read_game(rewards: str | PathLike[str], signals: str | PathLike[str]) -> FiniteGame:
    """Read two matrices with a row for each action and a column for each outcome.

    Signals may be words. Each file may name its rows, its columns or both.
    """
    earned = _rewards(read_grid(rewards))
    shown = _signals(read_grid(signals), earned.table)
    numbers = earned.table.numbers(earned.table.columns)
    for name, column in numbers.items():
        for row, number in enumerate(column):
            if not math.isfinite(number):
                raise earned.table.error(name, row, "is no finite reward")
    codes = torch.tensor(_codes(shown.table))[_order(shown.actions, earned.actions, signals)]
    return FiniteGame(
        torch.tensor(list(numbers.values()), dtype=torch.float64).T,
        codes[:, _order(shown.outcomes, earned.outcomes, signals)],
        actions=earned.actions or shown.actions,
        outcomes=earned.outcomes or shown.outcomes,
    )


def _rewards(grid: Table) -> Matrix:
    """Names are what is no number. Numbers can be names only beside a corner that is none."""
    first, *others = grid.columns.values()
    if not others or len(first) == 1:
        named = not is_number(first[0])
        return _without_names(grid, named and len(first) > 1, named and bool(others))
    header = not any(is_number(column[0]) for column in others)
    labels = not any(map(is_number, first[1:]))
    # An empty corner may also be a missing reward, unless its row counts up.
    top = [column[0] for column in others]
    counts = all(map(str.isdigit, top)) and sorted(set(top), key=int) == top
    word = not is_number(first[0]) and not re.search(r"\d", first[0])
    blank = first[0] == "" and (header or labels or counts)
    both = blank or (header and labels) or (word and not header and not labels)
    return _without_names(grid, header or both, labels or both)


def _signals(grid: Table, rewards: Table) -> Matrix:
    """Here words prove nothing, so names are the row and the column that the rewards lack."""
    (k, d), (rows, columns) = ((len(each.lines), len(each.columns)) for each in (rewards, grid))
    header, labels = rows - k, columns - d
    matrix = _without_names(grid, bool(header), bool(labels))
    # A row or column of names shares none of them with the signals, and repeats none.
    words = {folded(cell) for column in matrix.table.columns.values() for cell in column}
    names = [{folded(name) for name in each} for each in matrix[1:] if each is not None]
    sizes = [len(each) for each in matrix[1:] if each is not None]
    corner = next(iter(grid.columns.values()))[0]
    titled = corner == "" or not (is_number(corner) or folded(corner) in words)
    plain = list(map(len, names)) == sizes and not any(
        name in words or is_number(name) for each in names for name in each
    )
    if {header, labels} - {0, 1} or not (plain or (header and labels and titled)):
        raise checks.InputError(
            f"'{rewards.path}' has {k} x {d} rewards, but '{grid.path}' has {rows} x {columns} "
            "cells. Give one signal for each reward, and name both rows and columns or neither."
        )
    return matrix


def _without_names(grid: Table, header: bool, labels: bool) -> Matrix:
    names = list(grid.columns)[labels:]
    columns = {name: grid.columns[name][header:] for name in names}
    return Matrix(
        grid._replace(columns=columns, lines=grid.lines[header:]),
        list(next(iter(grid.columns.values()))[header:]) if labels else None,
        [grid.columns[name][0] for name in names] if header else None,
    )


def _codes(signals: Table) -> list[list[int]]:
    """Number each action's signals."""
    codes = []
    for row in range(len(signals.lines)):
        spellings: dict[str, str] = {}
        for name, column in signals.columns.items():
            if not (cell := column[row]):
                raise signals.error(name, row, "is no signal; a word such as none would be")
            if (first := spellings.setdefault(re.sub(r"[.,]0*$", "", folded(cell)), cell)) != cell:
                raise signals.error(name, row, f"may or may not be the same signal as {first!r}")
        codes.append(
            [list(spellings.values()).index(each[row]) for each in signals.columns.values()]
        )
    return codes


def _order(names: list[str] | None, wanted: list[str] | None, path: object) -> list[int] | slice:
    """Return the places of the rewards' names among those of the signals."""
    if names is None or wanted is None:
        return slice(None)
    own, other = ([folded(name) for name in each] for each in (names, wanted))
    if own == other:
        return slice(None)
    if sorted(own) != sorted(set(other)):
        raise checks.InputError(
            f"'{path}' must have the rewards' names, {checks.listed(wanted)}, but has "
            f"{checks.listed(names)}. Rename them."
        )
    return [own.index(name) for name in other]
