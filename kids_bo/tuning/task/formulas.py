"""Named formulas of the variables, the readings and each other.

Any name in a formula that is neither a variable, a context nor an earlier formula is a reading.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.tuning.task.functions import checked_result, flat_copies, name_of, users_code
from kids_bo.tuning.task.parser import Program

MAX_FORMULAS = 200
# A function is tried on so many values, to learn which names it reads.
TRIED = torch.Size([7])
# Pairs of values of a reading that are near, far and farthest, whatever its units.
PROBES = ((0, 1), (-1e20, 1e20), (-1e40, 1e40))

Values = Mapping[str, Tensor]


class Formula(NamedTuple):
    names: tuple[str, ...]  # Those that it reads.
    function: Callable[[Values], Tensor] | None  # `None` if a journal only names it.
    stored: str | dict[str, Any]  # As a journal holds it.


class Formulas:
    """The formulas of a task, in an order in which each needs only earlier ones.

    Args:
        formulas: The Tuner's argument. A function may also stand there as a journal holds it.
        variables: The names of the variables and contexts.

    Attributes:
        functions: The names of the formulas that are Python functions.
        absent: Those of them that were not passed again. Their stored values serve as readings.
    """

    def __init__(self, formulas: Any, variables: Collection[str]) -> None:
        formulas = checks.named("formulas", {} if formulas is None else formulas, ())
        checks.integer("The number of formulas", len(formulas), 0, MAX_FORMULAS)
        self._variables = variables
        self._formulas: dict[str, Formula] = {}
        for name, source in formulas.items():
            with checks.located(f"The formula {name!r}"):
                formula = _formula(name, source)
                self._check_order(name, formula, formulas)
            self._formulas[name] = formula
        self.functions = [name for name, each in self.stored().items() if isinstance(each, dict)]
        self.absent = [name for name in self.functions if self._formulas[name].function is None]

    def _check_order(self, name: str, formula: Formula, all_names: Collection[str]) -> None:
        ahead = [each for each in formula.names if each in all_names and each not in self._formulas]
        if ahead:
            raise checks.InputError(
                f"it names {'itself' if ahead[0] == name else repr(ahead[0])}, but may only name "
                "earlier formulas, which rules out a cycle. Reorder or rename them."
            )

    def __iter__(self) -> Iterator[str]:
        return iter(self._formulas)

    def __contains__(self, name: str) -> bool:
        return name in self._formulas

    def stored(self) -> dict[str, Any]:
        return {name: formula.stored for name, formula in self._formulas.items()}

    def readings(self, names: Iterable[str]) -> list[str]:
        """Return the readings that some quantities need. A reading needs itself."""
        return [name for name in self.sources(names) if not self._is_known(name)]

    def unknowns(self, names: Iterable[str]) -> list[str]:
        """Return the same as `readings`, with each absent function in place of its readings."""
        sources = self.sources(names, self.absent)
        return [name for name in sources if name in self.absent or not self._is_known(name)]

    def variables(self, name: str) -> list[str]:
        """Return the variables and contexts that a quantity depends on."""
        return [each for each in self.sources([name], self.absent) if each in self._variables]

    def evaluate(self, name: str, values: Values) -> Tensor:
        """Return a quantity, from tensors of the variables and its unknowns that broadcast."""
        values = dict(values)
        needed = self.sources([name], self.absent)
        for each, formula in self._formulas.items():
            if each in needed and formula.function is not None:
                values[each] = formula.function(values)
        return values[name]

    def column(self, name: str, columns: pd.DataFrame) -> np.ndarray:
        """Return a formula for each row of a table: NaN if it lacks a reading, or is undefined."""
        sources = self.sources([name], self.absent)
        inputs = [each for each in sources if each not in self._formulas or each in self.absent]
        numeric = columns.reindex(columns=inputs).apply(pd.to_numeric, errors="coerce")
        table = numeric.to_numpy(float).T
        is_whole = ~np.isnan(table).any(axis=0)
        result = np.full(len(columns), np.nan)
        if is_whole.any():
            values = dict(zip(inputs, torch.from_numpy(table[:, is_whole]), strict=True))
            result[is_whole] = self.evaluate(name, values).numpy()
        return np.where(np.isfinite(result), result, np.nan)

    def has_target(self, name: str, sign: int, setting: Mapping[str, float]) -> bool:
        """Return whether some reading can be both too high and too low, as in `abs(x - 3)`.

        Args:
            name: The quantity, of which `sign` times the value is to be large.
            setting: The numbers of the variables and contexts at which to try it.
        """
        probes = torch.tensor(PROBES, dtype=torch.float64)
        readings = self.unknowns([name])
        usual = {**setting, **dict.fromkeys(readings, 1.0)}
        others = {each: probes.new_full((), value) for each, value in usual.items()}
        for reading in readings:
            merits = sign * self.evaluate(name, others | {reading: probes})
            near, far, farthest = merits.nan_to_num(-torch.inf)
            falls_on_both_sides = (farthest <= far).all() and (farthest < near.max()).all()
            if falls_on_both_sides:
                return True
        return False

    def _is_known(self, name: str) -> bool:
        return name in self._formulas or name in self._variables

    def sources(self, names: Iterable[str], opaque: Collection[str] = ()) -> dict[str, None]:
        """Return some names and all that they rest on, without looking into the opaque ones."""
        result = dict.fromkeys(names)
        for name, formula in reversed(self._formulas.items()):
            if name in result and name not in opaque:
                result |= dict.fromkeys(formula.names)
        return result


class _Function:
    """A formula in Python, which is given just the names that it was seen to read."""

    def __init__(self, name: str, function: Callable[[Values], Tensor]) -> None:
        self._function = function
        self._name = name
        probe = _Probe()
        what = f"the function {name_of(function)!r}"
        with users_code(what):
            checked_result(f"the result of {what}", function(probe), TRIED)
        self.names = tuple(probe)
        if not self.names:
            raise checks.InputError(f"{what} looks up no name. Read each as values['name'].")

    def __call__(self, values: Values) -> Tensor:
        values = {name: values[name] for name in self.names}
        shape = torch.broadcast_shapes(*(each.shape for each in values.values()))
        what = f"The formula {self._name!r}"
        with users_code(what):
            return checked_result(what, self._function(flat_copies(values, shape)), shape)


class _Probe(dict[str, Tensor]):
    """Makes up values for every name that is looked up, and so records those names."""

    def __missing__(self, name: str) -> Tensor:
        return self.setdefault(name, torch.linspace(0.2, 0.8, *TRIED, dtype=torch.float64))

    def get(self, name: str, default: Any = None) -> Tensor:
        return self[name]


def _formula(name: str, source: Any) -> Formula:
    match source:
        case str() | int() | float():
            program = Program(str(source))
            return Formula(program.names, program, str(source))
        case {"function": str(), "names": list(names)}:  # As a journal holds it.
            return Formula(tuple(names), None, dict(source))
        case _ if callable(source):
            function = _Function(name, source)
            stored = {"function": name_of(source), "names": list(function.names)}
            return Formula(function.names, function, stored)
    raise checks.InputError(
        f"it must be text or a function, but is {source!r:.80}. Pass for example 'abs(x - 0.4)'."
    )


def updated(stored: Mapping[str, Any], given: Any) -> dict[str, Any]:
    """Return a run's formulas with some replaced, added or, by `None`, removed.

    If all of the run's are given, they take the given order. Otherwise a new one goes before the
    next old one that is given, since that may need it.
    """
    given = checks.named("formulas", given, ())
    order = list(given) if given.keys() >= stored.keys() else _interleaved(stored, given)
    merged = {**stored, **given}
    return {name: merged[name] for name in order if merged[name] is not None}


def _interleaved(stored: Mapping[str, Any], given: Mapping[str, Any]) -> list[str]:
    order = list(stored)
    place = len(order)
    for name in reversed(list(given)):
        if name in stored:
            place = order.index(name)
        else:
            order.insert(place, name)
    return order
