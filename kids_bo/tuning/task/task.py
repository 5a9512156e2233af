"""What a Tuner is asked to do: its arguments, checked once."""

import copy
import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import pandas as pd

from kids_bo import checks
from kids_bo.tuning.task.exact import ExactLimits
from kids_bo.tuning.task.formulas import Formulas
from kids_bo.tuning.task.instruments import checked_instruments
from kids_bo.tuning.task.simulator import Simulation
from kids_bo.tuning.task.space import Setting, Space
from kids_bo.tuning.task.variables import interval

DRIFTS = ("model", "moving", "paired", "none")
# The default squared confidence radius of each policy.
BETAS = {"ids": 7.0, "ucb": 2.0, "ei": 2.0}
MAX_CONSTRAINTS = 250
# The most readings that formulas may need, since each gets a model of its own.
MAX_READINGS = 50
# With more constrained readings than this, the worst of them stands for all.
MODELLED_APART = 20


class End(NamedTuple):
    """One finite end of a reading's limits."""

    column: int  # Among the task's outputs.
    value: float
    sign: int  # 1 for an upper end, and -1 for a lower one.


# The end that is nearest to being passed in a shot, whichever that is.
WORST = End(-1, 0.0, 1)


class Task:
    """The arguments of a `Tuner`, checked, and the lists of names that follow from them.

    Args:
        earlier: The task before `Tuner.resume` changed its arguments. The rest are the Tuner's.

    Attributes:
        sign: The factor that makes larger values of the objective better.
        follows: Whether the optimum is said to move with time.
        moves: Whether it is said to move at all, with time or with a context.
        is_plain: Whether the objective is one reading, without a simulator or instruments.
        roams: Whether to choose far goals. A simulator tells of far places, and so does a reading's
            slope if it has a target. The slope at the foot of a peak does not.
        absent: The Python functions that a journal names but that were not passed again, each
            spelt as the argument to pass.

        limits: The lower and the upper limit of each constrained quantity.
        exact: The limits on formulas of the variables alone.
        outputs: The objective, and then the constrained quantities that depend on readings.
        ends: The finite ends of the outputs' limits.
        watched: The ends that get models of their own.

        required: The outputs that are readings themselves. A shot without one of them has failed.
        needed: Those, and then the readings that the other outputs are computed from.
        readings: Those, and then any others that the simulator predicts.
        gauged: The readings that need a model of their own, beside those of the outputs.
        columns: All quantities that a shot has a number for, with the outputs first.
        variances: The name under which each reading's noise variance may be told.

        names: All names that the user has given a meaning.
        keys: The keys of the dict that `ask` returns.
        instrument_key: The one of those that names the instrument.
        headings: The columns that a table of readings must have.
        readbacks: For each variable but a category, the heading of its readback in a table.
    """

    def __init__(
        self,
        variables: Any,
        *,
        minimize: Any = None,
        maximize: Any = None,
        drift: Any,
        start: Any,
        max_step: Any,
        constraints: Any,
        policy: Any,
        beta: Any,
        seed: Any,
        caution: Any,
        formulas: Any = None,
        simulator: Any = None,
        instruments: Any = None,
        context: Any = None,
        earlier: "Task | None" = None,
    ) -> None:
        self.space: Space = Space(variables, max_step, context, earlier.space if earlier else None)
        self.sign, self.objective = _sense(minimize, maximize)
        self.drift = checks.one_of("drift", drift, DRIFTS)
        self.follows = self.drift == "moving"
        self.moves = self.follows or bool(self.space.context)
        self.policy = checks.one_of("policy", policy, BETAS)
        self.beta = BETAS[self.policy] if beta is None else checks.number("beta", beta)
        self.seed = checks.seed(seed)
        self.caution = checks.number("caution", caution)
        self.formulas = Formulas(formulas, [*self.space.variables, *self.space.context])
        self.instruments = checked_instruments(instruments)
        self._set_simulator(simulator)
        self._set_limits(constraints)
        self._set_readings()
        self._set_models()
        self._refuse_combinations()
        self._set_names()
        self.start = None if start is None else self.inside("start", start)

    def at(self, now: Mapping[str, float], share: float) -> "Task":
        """Return the task in a context, and with a share of the declared backlash."""
        if not now and share == 1:
            return self
        result = copy.copy(self)
        result.space = self.space.at(now, share)
        result.exact = ExactLimits(self._exact_limits, self.formulas, result.space)
        result.simulation = self.simulation and self.simulation.within(result.space)
        return result

    def context(self, given: Any) -> dict[str, float] | None:
        """Return the context that a user gave, checked."""
        if given is None:
            return None
        given = checks.named("context", given, self.space.context, self.space.context)
        return {name: checks.finite(f"The context {name!r}", given[name]) for name in given}

    def inside(self, where: str, setting: Any) -> Setting:
        """Return a setting, which must keep the bounds, the grid and the exact limits."""
        setting = self.space.inside(where, setting)
        if broken := self.exact.broken_by(setting):
            name = broken[0]
            raise checks.InputError(
                f"{where} must keep the limits {self.limits[name]} of {name!r}, but {setting} "
                "does not. Move it, or widen the limits."
            )
        return setting

    def action(self, where: str, told: Any) -> tuple[Any, str | None]:
        """Split what `ask` gives into the setting and its instrument, which may be left out."""
        if not self.instruments:
            return told, None
        setting = checks.named(where, told, ())
        name = setting.pop(self.instrument_key, None)
        # A table gives an empty cell as NaN or as empty text.
        if pd.isna(name) is True or name == "":
            return setting, None
        return setting, checks.one_of("instrument", name, self.instruments)

    def with_instrument(self, setting: Setting, instrument: str | None) -> dict[str, Any]:
        """Join a setting and its instrument, as `ask` gives them."""
        if instrument is None:
            return dict(setting)
        return {**setting, self.instrument_key: instrument}

    def require_functions(self) -> None:
        """Raise if a Python function of the run was not passed again."""
        if self.absent:
            raise checks.InputError(
                "This run needs Python functions, which no file can hold. Pass "
                f"{' and '.join(self.absent)} again, to Tuner.resume, read_log or the generator."
            )

    def column(self, name: str, taken: Collection[str] = ()) -> str:
        """Return the heading for a column of our own, which gives way to the user's names."""
        while name in self.names or name in taken:
            name += "_"
        return name

    def arguments(self) -> dict[str, Any]:
        """Return the arguments in a form that JSON can hold."""
        variables = self.space.variables.items()
        optional = {
            "context": self.space.context,
            "formulas": self.formulas.stored(),
            "simulator": self._stored_simulator,
            "instruments": {name: each._asdict() for name, each in self.instruments.items()},
        }
        return {
            "variables": {name: each.stored for name, each in variables},
            "maximize" if self.sign > 0 else "minimize": self.objective,
            "drift": self.drift,
            "start": self.start,
            "max_step": {name: v.max_step for name, v in variables if v.max_step < math.inf},
            "constraints": {
                name: [end if math.isfinite(end) else None for end in ends]
                for name, ends in self.limits.items()
            },
            "policy": self.policy,
            "beta": self.beta,
            "seed": self.seed,
            "caution": self.caution,
            **{name: argument for name, argument in optional.items() if argument},
        }

    def _set_simulator(self, simulator: Any) -> None:
        self.simulation: Simulation | None = None
        self.absent = [f"formulas={{{name!r}: ...}}" for name in self.formulas.absent]
        match simulator:
            case None | False:
                self._stored_simulator = {}
            case {"function": str(name), "readings": list()}:  # As a journal has it.
                self._stored_simulator = dict(simulator)
                self.absent.append(f"simulator=Simulator({name}, ...)")
            case _:
                self.simulation = Simulation(simulator, self.space)
                self._stored_simulator = self.simulation.stored()

    def _set_limits(self, constraints: Any) -> None:
        limits = checks.named("constraints", {} if constraints is None else constraints, ())
        checks.integer("The number of constraints", len(limits), 0, MAX_CONSTRAINTS)
        self.limits = {name: _limits(name, ends) for name, ends in limits.items()}
        self._exact_limits = {
            name: ends
            for name, ends in self.limits.items()
            if name in self.formulas and not self.formulas.unknowns([name])
        }
        self.exact = ExactLimits(self._exact_limits, self.formulas, self.space)
        uncertain = [name for name in self.limits if name not in self._exact_limits]
        self.outputs = list(dict.fromkeys([self.objective, *uncertain]))
        self.ends = [
            End(self.outputs.index(name), value, sign)
            for name in uncertain
            for value, sign in zip(self.limits[name], (-1, 1), strict=True)
            if math.isfinite(value)
        ]
        self.watched = self.ends if len(uncertain) <= MODELLED_APART else [WORST]

    def _set_readings(self) -> None:
        formulas = self.formulas
        self._derived = [name for name in self.outputs if name in formulas]
        self.required = [name for name in self.outputs if name not in formulas]
        self.needed = _distinct(self.required, formulas.readings(self.outputs))
        if not self.needed or len(formulas.readings(self._derived)) > MAX_READINGS:
            raise checks.InputError(
                f"The objective and the constraints must need a reading, and their formulas at "
                f"most {MAX_READINGS}, but they need {len(self.needed)}. A formula's names that "
                "are no variables are readings."
            )
        predicted = self._stored_simulator.get("readings", [])
        self._check_predicted(predicted)
        # A simulator may well compute a formula too, but that is never read.
        self._predicted = [name for name in predicted if name not in formulas]
        self.readings = _distinct(self.needed, self._predicted)

    def _check_predicted(self, predicted: list[str]) -> None:
        """Refuse a simulator whose results are not named as the readings are."""
        if predicted and not set(predicted) & set(self.needed):
            raise checks.InputError(
                f"The simulator must predict some of the readings {checks.listed(self.needed)}, "
                f"but gives {checks.listed(predicted)}. Name its results as the readings are."
            )
        unpredicted = {name.casefold(): name for name in self.needed if name not in predicted}
        for name in predicted:
            if name not in self.needed and (meant := unpredicted.get(name.casefold())):
                raise checks.InputError(
                    f"The simulator gives {name!r}, but the reading is {meant!r}. Rename it."
                )

    def _set_models(self) -> None:
        """Decide which quantities are modelled, and how far their models are trusted."""
        simulated = self._predicted if self.simulation else []
        self.is_plain = self.objective in self.required and not (simulated or self.instruments)
        self.roams = bool(simulated) or self._has_target()
        computed = self._derived if self.is_plain else [self.objective, *self._derived]
        self.gauged = _distinct(self.formulas.unknowns(computed), simulated)
        self.columns = _distinct(self.outputs, self.gauged)

    def _has_target(self) -> bool:
        """Return whether the objective asks for a certain value of a reading, amid the bounds."""
        middle = self.space.setting(self.space.box().mean(dim=0))
        numbers = self.space.numbers(middle) | dict.fromkeys(self.space.context, 1.0)
        return self.formulas.has_target(self.objective, self.sign, numbers)

    def _set_names(self) -> None:
        self.variances = [f"{name}_var" for name in self.readings]
        self.names = [*self.space.variables, *self.space.context, *self.formulas]
        self.names += [*self.readings, *self.variances]
        commonest, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise checks.InputError(
                "Variables, contexts, formulas, readings and their variances need distinct names, "
                f"but {commonest!r} stands for two. Rename one."
            )
        self.readbacks = {name: self.column(f"{name} (readback)") for name in self.space.numeric}
        self.instrument_key = self.column("instrument")
        self.keys = list(self.space.variables)
        if self.instruments:
            self.keys.append(self.instrument_key)
        self.headings = [*self.keys, *self.needed, *self.space.context]

    def _refuse_combinations(self) -> None:
        if both := [name for name in [self.objective, *self.limits] if name in self.space.context]:
            raise checks.InputError(
                f"{both[0]!r} is a context, on which the settings have no effect, so it can be "
                "neither the objective nor constrained. Take it out of one or the other."
            )
        if self.drift == "paired" and not self.is_plain:
            raise checks.InputError(
                'drift="paired" compares two readings of the objective itself, so it does not '
                'combine with an objective from formulas, a simulator or instruments. Use "model".'
            )
        if self.instruments and self.policy != "ids":
            raise checks.InputError(
                f"policy={self.policy!r} cannot choose among instruments, since it knows no price "
                'for information. Use "ids".'
            )


def _distinct(first: list[str], second: list[str]) -> list[str]:
    """Join two lists of names, and keep each name where it first appears."""
    return list(dict.fromkeys([*first, *second]))


def _sense(minimize: Any, maximize: Any) -> tuple[int, str]:
    """Return the objective's sign and its name."""
    sign, objective = (1, maximize) if minimize is None else (-1, minimize)
    if None not in (minimize, maximize) or not (objective and isinstance(objective, str)):
        raise checks.InputError(
            f"Exactly one of minimize and maximize must name a reading, but they are "
            f"{minimize!r} and {maximize!r}. Pass for example minimize='size'."
        )
    return sign, objective


def _limits(name: str, ends: Any) -> tuple[float, float]:
    lower, upper = interval(f"the limits of {name!r}", ends)
    if lower == upper or (math.isinf(lower) and math.isinf(upper)):
        raise checks.InputError(
            f"the limits of {name!r} must leave a range with at least one finite end, but got "
            f"{ends!r}. Pass for example (None, 0.5)."
        )
    return lower, upper
