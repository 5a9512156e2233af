"""The Tuner as an Xopt generator. Importing this registers it for YAML files, as `ids`."""

import time
import warnings
from traceback import walk_stack
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from kids_bo import checks
from kids_bo.integrations import dumps
from kids_bo.integrations.follower import Follower
from kids_bo.tuning import Recommendation, Tuner

with checks.extra("xopt"):
    from gest_api.vocs import (
        BoundsConstraint,
        GreaterThanConstraint,
        LessThanConstraint,
        MaximizeObjective,
        MinimizeObjective,
    )
    from pydantic import Field, PrivateAttr, field_serializer, model_validator
    from xopt import Xopt
    from xopt.generator import Generator
    from xopt.generators import generators

__all__ = ["IDSGenerator"]

SENSES = {MinimizeObjective: "minimize", MaximizeObjective: "maximize"}
# In seconds. A row that is older than this is earlier data.
RECENT = 3600
# A time above this counts from 1970.
EPOCH = 1e9


class IDSGenerator(Generator):
    """Suggests what a `Tuner` would, if it were told each row of `data` in turn.

    The fields beside `vocs` are the Tuner's arguments of the same names. Time comes from a column
    `time` or `timestamp`, and else from the order of the rows. The machine is at `start`
    until Xopt has evaluated a setting, and from then on at the last row.
    """

    name: ClassVar[str] = "ids"
    supports_single_objective: bool = True
    supports_constraints: bool = True

    drift: str = Field("model", description="The defence against drift: model, paired or none")
    start: dict[str, float] | None = Field(None, description="Where the machine is at first")
    max_step: dict[str, float] | None = Field(None, description="Largest moves, in physical units")
    policy: str = Field("ids", description="The rule: ids, ucb or ei")
    beta: float | None = Field(None, description="The squared confidence radius")
    seed: int = Field(0, description="Fixes the suggestions")
    caution: float = Field(2.5, description="Standard deviations by which constraints are kept")
    formulas: dict[str, str] | None = Field(None, description="Of observables and variables")
    instruments: dict[str, dict[str, Any]] | None = Field(None, description="Ways to read")
    simulator: Any = Field(None, description="A Simulator. A dump keeps only its name.")
    started: bool = Field(False, description="Set once a setting has been evaluated")
    exact_data: dict[str, list[float | str]] | None = Field(
        None, description="Set by a dump: the columns that it would spoil"
    )

    _follower: Follower = PrivateAttr(default_factory=Follower)
    _has_suggested: bool = PrivateAttr(False)

    def generate(self, n_candidates: int | None = 1) -> list[dict[str, Any]]:
        """Return the next setting, which stays the same until data arrives."""
        if n_candidates not in (1, None):
            raise checks.InputError(
                f"IDSGenerator moves one machine, so it gives one candidate at a time, but "
                f"{n_candidates} were asked for. Set the evaluator's max_workers to 1."
            )
        tuner, self._has_suggested = self._told(self._follower), True
        if self.start is not None and not self.started:
            start = pd.Series(self.start)
            # Data that does not hold the start is earlier data, and not the first part of this run.
            if not np.isclose(tuner.history[start.index], start, atol=0).all(axis=-1).any():
                self._warn_if_position_is_unclear(tuner)
                return [Tuner(**self._arguments()).ask()]
        return [tuner.ask()]

    def recommend(self) -> Recommendation:
        """Return the best setting so far, with its gain."""
        return self._told(self._follower).recommend()

    def tuner(self) -> Tuner:
        """Return a new `Tuner` that has been told the data, for its plots and its report."""
        return self._told(Follower())

    def add_data(self, new_data: pd.DataFrame | None) -> None:
        """Append rows. Those that come from a dump get their digits back, also in Xopt's table."""
        if new_data is not None:
            dumps.restore(new_data, self.exact_data or {})
            self.exact_data = None
            self.started = self.started or self._has_suggested or _is_evaluating()
            super().add_data(new_data)

    def __setattr__(self, name: str, value: Any) -> None:
        """Undo a refused assignment, which Pydantic leaves in place."""
        fields = dict(self.__dict__)
        try:
            super().__setattr__(name, value)
        except ValueError:
            self.__dict__.update(fields)
            raise

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Give a generator that an earlier release pickled the fields that it lacks."""
        super().__setstate__(state)
        for name, field in type(self).model_fields.items():
            self.__dict__.setdefault(name, field.default)

    @field_serializer("exact_data")
    def _endangered(self, unused: Any) -> dumps.Columns | None:
        names = [*self.vocs.variable_names, *self.vocs.output_names]
        names += Tuner(**self._arguments())._task.readings
        names = list(dict.fromkeys(names))
        names += [f"{name}_var" for name in names]
        return dumps.endangered(pd.DataFrame(self.data), names) or None

    @field_serializer("simulator")
    def _named(self, simulator: Any) -> Any:
        return simulator and Tuner(**self._arguments())._task.arguments()["simulator"]

    @model_validator(mode="after")
    def _refuse_early(self) -> Self:
        Tuner(**self._arguments())
        return self

    def _warn_if_position_is_unclear(self, tuner: Tuner) -> None:
        """Rows that Xopt evaluated, or that are new, may be earlier data or the machine's last."""
        if not len(history := tuner.history):
            return
        last, task, table = tuner._session.last or {}, tuner._task, pd.DataFrame(self.data)
        latest, may_be_live = history[task.column("time")].iloc[-1], "xopt_runtime" in table
        if latest > EPOCH:
            may_be_live = time.time() - latest < RECENT
        steps = {name: variable.step for name, variable in task.space.variables.items()}
        if may_be_live and any(
            abs(last[name] - value) > steps[name] for name, value in (task.start or {}).items()
        ):
            warnings.warn(
                f"The machine may be at start, {task.start}, or at the last row of the data, "
                f"{last}. "
                "start is suggested, which is more than max_step from that row. If the machine "
                "is at the row, set the generator's started to True.",
                stacklevel=3,
            )

    def _told(self, follower: Follower) -> Tuner:
        table = pd.DataFrame(self.data).drop(columns=self.vocs.constant_names, errors="ignore")
        errors = table.get("xopt_error", pd.Series(False, table.index)).eq(True).fillna(False)
        # An array of shots becomes rows that share their run time.
        shots = table.get("xopt_runtime") if self.drift == "paired" else None
        return follower.tuner(self._arguments(), table, errors, shots)

    def _arguments(self) -> dict[str, Any]:
        ((objective, sense),) = self.vocs.objectives.items()
        if type(sense) not in SENSES:
            raise checks.InputError(
                f"The objective {objective!r} must be MINIMIZE or MAXIMIZE, but is "
                f"{type(sense).__name__}. To explore, use Xopt's bayesian_exploration."
            )
        own = "drift", "start", "max_step", "policy", "beta", "seed", "caution", "instruments"
        constants = {name: each.value for name, each in self.vocs.constants.items()}
        numbers = {name: value for name, value in constants.items() if type(value) in (int, float)}
        return {
            "formulas": self.formulas and numbers | self.formulas,
            "simulator": self.simulator,
            "variables": {name: _domain(name, each) for name, each in self.vocs.variables.items()},
            SENSES[type(sense)]: objective,
            "constraints": {name: _ends(name, end) for name, end in self.vocs.constraints.items()},
            **{name: getattr(self, name) for name in own},
        }


def _is_evaluating() -> bool:
    """Return whether rows come straight from the machine. Xopt passes old ones on just alike."""
    return any(frame.f_code is Xopt.evaluate_data.__code__ for frame, _ in walk_stack(None))


def _domain(name: str, variable: Any) -> list[float]:
    if variable.dtype is not None and np.dtype(variable.dtype).kind != "f":
        raise checks.InputError(
            f"The variable {name!r} must be a float, but has the dtype {variable.dtype!r}. Leave "
            "that out, and round in the evaluator."
        )
    return variable.domain


def _ends(name: str, constraint: Any) -> list[float | None]:
    match constraint:
        case LessThanConstraint():
            return [None, constraint.value]
        case GreaterThanConstraint():
            return [constraint.value, None]
        case BoundsConstraint():
            return constraint.range
    raise checks.InputError(
        f"The constraint {name!r} must be LESS_THAN, GREATER_THAN or BOUNDS, but is {constraint!r}."
    )


generators[IDSGenerator.name] = IDSGenerator
