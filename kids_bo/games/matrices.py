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
    """A file's cells, apart from the names of its rows and of its columns, if it has them."""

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
    reward_grid = read_grid(rewards, actions, outcomes)
    signal_grid = read_grid(signals, actions, outcomes)
    earned = _rewards(reward_grid, signals_corner=_corner(signal_grid))
    shown = _signals(signal_grid, earned)
    numbers = _finite_numbers(earned.table)
    cells = np.array(_cells(shown.table))
    cells = cells[_order(shown.actions, earned.actions, signals)]
    cells = cells[:, _order(shown.outcomes, earned.outcomes, signals)]
    return FiniteGame(
        numbers,
        cells,
        actions=earned.actions or shown.actions,
        outcomes=earned.outcomes or shown.outcomes,
    )


def _rewards(grid: Table, signals_corner: str) -> Matrix:
    """Split off the rewards' names: a first row or a first column that holds no numbers.

    Numbers can be names too, if the top left corner is a title or is blank in both files.
    """
    (corner, *first_column), *other_columns = grid.columns.values()
    header = bool(first_column) and not any(is_number(column[0]) for column in other_columns)
    labels = bool(other_columns) and not any(map(is_number, first_column))
    if corner == "":
        # A blank corner alone proves nothing, since it may be a missing reward.
        header = labels = header or labels or signals_corner == ""
    elif is_number(corner):
        header = labels = False
    elif not (header or labels or re.search(r"\d", corner)):
        # The corner is a title. With a digit in it, it could be a mistyped reward.
        header = labels = bool(first_column and other_columns)
    return _without_names(grid, header, labels)


def _signals(grid: Table, rewards: Matrix) -> Matrix:
    """Split off the signals' names: the row and the column that they have beyond the rewards.

    Signals may be words themselves, so a word does not show that a cell is a name.
    """
    rows, columns = _shape(rewards.table)
    own_rows, own_columns = _shape(grid)
    extra = own_rows - rows, own_columns - columns
    signals = _without_names(grid, header=extra[0] != 0, labels=extra[1] != 0)
    rewards_names = bool(rewards.outcomes), bool(rewards.actions)
    has_no_names = extra == (0, 0)
    is_named_alike = extra == rewards_names
    is_fully_named = extra == (1, 1) and _is_title(_corner(grid), signals.table)
    if not (has_no_names or is_named_alike or is_fully_named):
        beside = " beside its names" if any(rewards_names) else ""
        raise checks.InputError(
            f"'{rewards.table.path}' has {rows} x {columns} rewards{beside}, but '{grid.path}' has "
            f"{own_rows} x {own_columns} cells. Give one signal for each reward, and name both "
            "files alike."
        )
    if has_no_names and not any(rewards_names):
        _refuse_numbered_header(rewards.table, signals.table)
    return signals


def _is_title(corner: str, signals: Table) -> bool:
    """Return whether a top left cell is blank, or is a word that none of the signals is."""
    words = {folded(cell) for column in signals.columns.values() for cell in column}
    return corner == "" or not (is_number(corner) or folded(corner) in words)


def _refuse_numbered_header(rewards: Table, signals: Table) -> None:
    """Refuse two files that both start with the row 0, 1, ..., which may number the columns."""
    numbering = [str(place) for place in range(len(rewards.columns))]
    if len(numbering) > 1 and _first_row(rewards) == _first_row(signals) == numbering:
        remedy = "Remove that row from both files if it is one, and else put names above it."
        raise rewards.error(next(iter(rewards.columns)), 0, "may start a header", remedy)


def _finite_numbers(rewards: Table) -> torch.Tensor:
    columns = rewards.numbers(rewards.columns)
    for name, column in columns.items():
        for row, number in enumerate(column):
            if not math.isfinite(number):
                raise rewards.error(name, row, "is no finite reward")
    return torch.tensor(list(columns.values()), dtype=torch.float64).T


def _shape(grid: Table) -> tuple[int, int]:
    return len(grid.lines), len(grid.columns)


def _first_row(grid: Table) -> list[str]:
    return [column[0] for column in grid.columns.values()]


def _corner(grid: Table) -> str:
    return _first_row(grid)[0]


def _without_names(grid: Table, header: bool, labels: bool) -> Matrix:
    """Take the first row as the outcomes' names if `header`, and the first column if `labels`."""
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
            cell = column[row]
            if not cell:
                raise signals.error(name, row, "is no signal; a word such as none would be")
            # `Yes` and `yes` have the same plain form, and so have `1` and `1.0`.
            plain = re.sub(r"[.,]0*$", "", folded(cell))
            first = spellings.setdefault(plain, cell)
            if first != cell:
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
