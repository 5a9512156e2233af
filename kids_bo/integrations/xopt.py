"""The Tuner as an Xopt generator. Importing this registers it for YAML files, as `ids`."""

# Badger's form understands `Optional[X]`, and not `X | None`.
# ruff: noqa: UP045

import pkgutil
import time
import warnings
from traceback import walk_stack
from typing import Annotated, Any, ClassVar, Optional, Self

import numpy as np
import pandas as pd
import yaml

from kids_bo import checks
from kids_bo.integrations import dumps
from kids_bo.integrations.follower import Follower
from kids_bo.integrations.vocs import task_arguments
from kids_bo.tuning import Recommendation, Tuner
from kids_bo.tuning.records.readings import EPOCH

with checks.extra("xopt"):
    from pydantic import (
        BeforeValidator,
        Field,
        PrivateAttr,
        field_serializer,
        model_serializer,
        model_validator,
    )
    from xopt import Xopt
    from xopt.generator import Generator
    from xopt.generators import generators

__all__ = ["IDSGenerator"]

# The fields that the Tuner takes as they are.
PASSED_ON = ("drift", "start", "max_step", "policy", "beta", "seed", "caution", "instruments")
# In seconds. A row that is older than this is earlier data.
RECENT = 3600
# The fields that are about a run's data, and are no options.
STATE = ("started", "exact_data")


def _traits(given: Any) -> dict[str, Any]:
    """Take a dict, or a line of YAML from Badger's form, which has no tables within tables."""
    if isinstance(given, str):
        braced = given if given.lstrip().startswith("{") else "{" + given + "}"
        try:
            given = yaml.safe_load(braced)
        except yaml.YAMLError:
            raise checks.InputError(
                f"Traits must look like {{step: 0.5, log: true}}, but got {given!r:.80}."
            ) from None
    return checks.named("The traits", given, ())


Traits = Annotated[Any, BeforeValidator(_traits)]


class IDSGenerator(Generator):
    """Suggests what a `Tuner` would, if it were told each row of `data` in turn.

    The fields beside `vocs` are the Tuner's arguments of the same names, and `knobs` adds traits to
    its variables. Time comes from a column `time` or `timestamp`, and else from the order of the
    rows. The machine is at `start` until Xopt has evaluated a setting, and then at the last row.
    """

    name: ClassVar[str] = "ids"
    supports_single_objective: bool = True
    supports_constraints: bool = True
    supports_batch_generation: bool = True
    supports_discrete_variables: bool = True
    supports_contextual_variables: bool = True

    drift: str = Field("model", description="Against drift: model, moving, paired or none")
    start: Optional[dict[str, float]] = Field(None, description="Where the machine is at first")
    max_step: Optional[dict[str, float]] = Field(None, description="Largest moves, in their units")
    knobs: Optional[dict[str, Traits]] = Field(
        None, description="For some variables: step, log, unit or backlash, as in {step: 0.5}"
    )
    policy: str = Field("ids", description="The rule: ids, ucb or ei")
    beta: Optional[float] = Field(None, description="The squared confidence radius")
    seed: int = Field(0, description="Fixes the suggestions")
    caution: float = Field(2.5, description="Standard deviations by which constraints are kept")
    formulas: Optional[dict[str, str]] = Field(None, description="Of observables and variables")
    instruments: Optional[dict[str, Traits]] = Field(
        None, description="Ways to read, each with biased, blocks or cost, as in {cost: 0.1}"
    )
    simulator: Any = Field(
        None, description="A Simulator, of which a dump keeps only the name, or its 'module:name'"
    )
    started: bool = Field(False, exclude=True, description="Set once a setting has been evaluated")
    exact_data: Optional[dict[str, list[float | str]]] = Field(
        None, exclude=True, description="Set by a dump: the columns that it would spoil"
    )

    _follower: Follower = PrivateAttr(default_factory=Follower)
    _has_suggested: bool = PrivateAttr(False)

    def generate(self, n_candidates: int | None = 1) -> list[dict[str, Any]]:
        """Return the next settings, which stay the same until data arrives."""
        count = 1 if n_candidates is None else n_candidates
        tuner = self._told(self._follower)
        self._has_suggested = True
        # Data that does not hold the start is earlier data, and not the first part of this run.
        is_at_start = self.start is not None and not self.started and not _holds_the_start(tuner)
        if not is_at_start:
            return tuner.ask(count)
        self._warn_if_position_is_unclear(tuner)
        # A tuner that knows nothing suggests the start.
        settings = self._new_tuner().ask(min(count, 1))
        if count > 1:
            settings += tuner.ask(count - 1, pending=settings)
        return settings

    def recommend(self, *, context: dict[str, float] | None = None) -> Recommendation:
        """Return the best setting so far, with its gain. By default the context is the last."""
        return self._told(self._follower).recommend(context=context)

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

    def model_dump(self, *args: Any, **options: Any) -> dict[str, Any]:
        """Give the options alone, from which Badger's form begins another run."""
        dump = super().model_dump(*args, **options)
        return {name: value for name, value in dump.items() if name not in STATE}

    @model_serializer(mode="wrap")
    def _with_state(self, dump: Any) -> dict[str, Any]:
        """Add the `STATE` to a dump of Xopt, which holds the data that it belongs with."""
        return dump(self) | {"started": self.started, "exact_data": self._endangered()}

    def _endangered(self) -> dumps.Columns | None:
        readings = self._new_tuner()._task.readings
        names = list(dict.fromkeys([*self.vocs.variable_names, *self.vocs.output_names, *readings]))
        variances = [f"{name}_var" for name in names]
        return dumps.endangered(pd.DataFrame(self.data), names + variances) or None

    @field_serializer("simulator")
    def _simulator_name(self, simulator: Any) -> Any:
        if not simulator or isinstance(simulator, str):
            return simulator
        return self._new_tuner()._task.arguments()["simulator"]

    @model_validator(mode="after")
    def _refuse_early(self) -> Self:
        self._new_tuner()
        return self

    def _warn_if_position_is_unclear(self, tuner: Tuner) -> None:
        """Warn if the machine may be at the last row, and that is more than a step from start."""
        if not self._may_be_at_last_row(tuner):
            return
        task = tuner._task
        last = tuner._session.last or {}
        origin, target = task.space.points([last, task.start or last]).split(1)
        if task.space.steps(origin, target) > 1:
            warnings.warn(
                f"The machine may be at start, {task.start}, or at the last row of the data, "
                f"{last}. start is suggested, which is more than max_step from that row. If the "
                "machine is at the row, set the generator's started to True.",
                stacklevel=3,
            )

    def _may_be_at_last_row(self, tuner: Tuner) -> bool:
        """Return whether the last row is recent or, without dates, whether Xopt evaluated rows."""
        history = tuner.history
        if history.empty:
            return False
        latest = history[tuner._task.column("time")].iloc[-1]
        if latest > EPOCH:
            return time.time() - latest < RECENT
        return "xopt_runtime" in pd.DataFrame(self.data)

    def _new_tuner(self) -> Tuner:
        return Tuner(**self._arguments())

    def _told(self, follower: Follower) -> Tuner:
        table = pd.DataFrame(self.data).drop(columns=self.vocs.constant_names, errors="ignore")
        errors = table.get("xopt_error", pd.Series(False, table.index)).eq(True).fillna(False)
        # An array of shots becomes rows that share their run time.
        shots = table.get("xopt_runtime") if self.drift == "paired" else None
        return follower.tuner(self._arguments(), table, errors, shots)

    def _arguments(self) -> dict[str, Any]:
        """Return the arguments of the Tuner."""
        task = task_arguments(self.vocs, self.knobs or {}, self.formulas)
        options = {name: getattr(self, name) for name in PASSED_ON}
        return task | options | {"simulator": _imported(self.simulator)}


def _imported(simulator: Any) -> Any:
    if not isinstance(simulator, str) or ":" not in simulator:
        return simulator
    try:
        return pkgutil.resolve_name(simulator)
    except (ImportError, AttributeError, ValueError) as error:
        raise checks.InputError(
            f"simulator must be a Simulator or its 'module:name', but {simulator!r:.80} gave: "
            f"{error}. Put the module on the Python path."
        ) from error


def _is_evaluating() -> bool:
    """Return whether Xopt is adding rows that it has just evaluated.

    It adds earlier data by the same call, so only the stack tells the two apart.
    """
    return any(frame.f_code is Xopt.evaluate_data.__code__ for frame, _ in walk_stack(None))


def _holds_the_start(tuner: Tuner) -> bool:
    start = pd.Series(tuner._task.start, dtype=float)
    is_start = np.isclose(tuner.history[start.index], start, atol=0).all(axis=-1)
    return bool(is_start.any())


generators[IDSGenerator.name] = IDSGenerator
