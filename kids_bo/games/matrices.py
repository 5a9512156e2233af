"""A finite game from two tables."""

import math
import re
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import torch

from kids_bo import checks
from kids_bo.games.finite import MAX_OUTCOMES, FiniteGame
from kids_bo.tables.cells import Table, folded, is_number
from kids_bo.tables.layout import MAX_ROWS, read_grid


class Matrix(NamedTuple):
    table: Table
    actions: list[str] | None
    outcomes: list[str] | None


def read_game(rewards: str | PathLike[str], signals: str | PathLike[str]) -> FiniteGame:
    """Read two matrices with a row for each action and a column for each outcome.

    Signals may be words. Each file may name its rows, its columns or both.
    """
    return read_game_within(rewards, signals, MAX_ROWS, MAX_OUTCOMES)


def read_game_within(
    rewards: str | PathLike[str], signals: str | PathLike[str], actions: int, outcomes: int
) -> FiniteGame:
    """Read a game, or refuse at once files that have far too many actions or outcomes."""
    first, second = (read_grid(path, actions, outcomes) for path in (rewards, signals))
    earned = _rewards(first, both_blank=_corner(second) == "")
    shown = _signals(second, earned)
    numbers = earned.table.numbers(earned.table.columns)
    for name, column in numbers.items():
        for row, number in enumerate(column):
            if not math.isfinite(number):
                raise earned.table.error(name, row, "is no finite reward")
    cells = np.array(_cells(shown.table))[_order(shown.actions, earned.actions, signals)]
    return FiniteGame(
        torch.tensor(list(numbers.values()), dtype=torch.float64).T,
        cells[:, _order(shown.outcomes, earned.outcomes, signals)],
        actions=earned.actions or shown.actions,
        outcomes=earned.outcomes or shown.outcomes,
    )


def _rewards(grid: Table, both_blank: bool) -> Matrix:
    """Names are what is no number. Numbers can be names only beside a corner that is none."""
    (corner, *first), *others = grid.columns.values()
    header = bool(first) and not any(is_number(column[0]) for column in others)
    labels = bool(others) and not any(map(is_number, first))
    if corner == "":
        # It may also be a missing reward.
        header = labels = header or labels or both_blank
    elif is_number(corner):
        header = labels = False
    elif not (header or labels or re.search(r"\d", corner)):
        header = labels = bool(first and others)
    return _without_names(grid, header, labels)


def _signals(grid: Table, rewards: Matrix) -> Matrix:
    """Here words prove nothing, so names are the row and the column that the rewards lack."""
    shapes = [(len(each.lines), len(each.columns)) for each in (rewards.table, grid)]
    extra, named = (
        np.subtract(shapes[1], shapes[0]).tolist(),
        [bool(each) for each in rewards[:0:-1]],
    )
    matrix = _without_names(grid, bool(extra[0]), bool(extra[1]))
    cells = {folded(cell) for column in matrix.table.columns.values() for cell in column}
    titled = _corner(grid) == "" or not (is_number(_corner(grid)) or folded(_corner(grid)) in cells)
    if extra not in ([0, 0], named) and not (extra == [1, 1] and titled):
        first, second = (f"{rows} x {columns}" for rows, columns in shapes)
        raise checks.InputError(
            f"'{rewards.table.path}' has {first} rewards{' beside its names' * any(named)}, but "
            f"'{grid.path}' has {second} cells. Give one signal for each reward, and name both "
            "files alike."
        )
    tops = [[column[0] for column in each.table.columns.values()] for each in (rewards, matrix)]
    counting = tops[0] == tops[1] == list(map(str, range(len(tops[0]))))
    if counting and not any(named + extra) and len(tops[0]) > 1:
        remedy = "Remove that row from both files if it is one, and else put names above it."
        raise rewards.table.error(
            next(iter(rewards.table.columns)), 0, "may start a header", remedy
        )
    return matrix


def _corner(grid: Table) -> str:
    return next(iter(grid.columns.values()))[0]


def _without_names(grid: Table, header: bool, labels: bool) -> Matrix:
    names = list(grid.columns)[labels:]
    columns = {name: grid.columns[name][header:] for name in names}
    return Matrix(
        grid._replace(columns=columns, lines=grid.lines[header:]),
        list(next(iter(grid.columns.values()))[header:]) if labels else None,
        [grid.columns[name][0] for name in names] if header else None,
    )


def _cells(signals: Table) -> list[list[Any]]:
    """Return the rows of signals, as integers if all of them are."""
    for row in range(len(signals.lines)):
        spellings: dict[str, str] = {}
        for name, column in signals.columns.items():
            if not (cell := column[row]):
                raise signals.error(name, row, "is no signal; a word such as none would be")
            if (first := spellings.setdefault(re.sub(r"[.,]0*$", "", folded(cell)), cell)) != cell:
                raise signals.error(name, row, f"may or may not be the same signal as {first!r}")
    rows = [list(row) for row in zip(*signals.columns.values(), strict=True)]
    whole = all(re.fullmatch(r"[+-]?\d{1,15}", cell) for row in rows for cell in row)
    return [list(map(int, row)) for row in rows] if whole else rows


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
