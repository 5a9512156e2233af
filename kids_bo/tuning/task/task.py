"""What a Tuner is asked to do: its arguments, checked once."""

import math
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

from kids_bo import checks
from kids_bo.tuning.task.space import Space, interval

DRIFTS = ("model", "paired", "none")
BETAS = {"ids": 7.0, "ucb": 2.0, "ei": 2.0}
MAX_CONSTRAINTS = 20


class End(NamedTuple):
    """One finite end of a reading's limits."""

    column: int  # Among the task's outputs.
    value: float
    sign: int  # 1 for an upper end, and -1 for a lower one.


class Task:
    """Takes the arguments of `Tuner`, and the `earlier` task of a run that goes on with others.

    Attributes:
        sign: Makes larger values of the objective better.
        outputs: The objective and the constrained readings.
        readbacks: For each variable, the heading of its readback in a table.
    """

    def __init__(
        self,
        variables: Any,
        minimize: Any,
        maximize: Any,
        drift: Any,
        start: Any,
        max_step: Any,
        constraints: Any,
        policy: Any,
        beta: Any,
        seed: Any,
        caution: Any,
        earlier: "Task | None" = None,
    ) -> None:
        self.space: Space = Space(variables, max_step, earlier.space if earlier else None)
        self.sign, self.objective = (1, maximize) if minimize is None else (-1, minimize)
        if None not in (minimize, maximize) or not (
            self.objective and isinstance(self.objective, str)
        ):
            raise checks.InputError(
                f"Exactly one of minimize and maximize must name a reading, but they are "
                f"{minimize!r} and {maximize!r}. Pass for example minimize='size'."
            )
        self.drift = checks.one_of("drift", drift, DRIFTS)
        self.start = None if start is None else self.space.inside("start", start)
        limits = checks.named("constraints", {} if constraints is None else constraints, ())
        checks.integer("The number of constraints", len(limits), 0, MAX_CONSTRAINTS)
        self.limits = {name: _limits(name, ends) for name, ends in limits.items()}
        self.outputs = list(dict.fromkeys([self.objective, *self.limits]))
        self.ends = [
            End(self.outputs.index(name), value, sign)
            for name, ends in self.limits.items()
            for value, sign in zip(ends, (-1, 1), strict=True)
            if math.isfinite(value)
        ]
        self.variances = [f"{name}_var" for name in self.outputs]
        self.names = [*self.space.variables, *self.outputs, *self.variances]
        if (repeated := Counter(self.names).most_common(1)[0])[1] > 1:
            raise checks.InputError(
                f"Variables, readings and their variances need distinct names, but {repeated[0]!r} "
                "stands for two. Rename one."
            )
        self.readbacks = {name: self.column(f"{name} (readback)") for name in self.space.variables}
        self.policy = checks.one_of("policy", policy, BETAS)
        self.beta = BETAS[self.policy] if beta is None else checks.number("beta", beta)
        self.seed = checks.seed(seed)
        self.caution = checks.number("caution", caution)

    def column(self, name: str, taken: Collection[str] = ()) -> str:
        """Return the heading for a column of our own, which gives way to the user's names."""
        return self.column(f"{name}_", taken) if name in self.names or name in taken else name

    def arguments(self) -> dict[str, Any]:
        """Return the arguments in a form that JSON can hold."""
        variables = self.space.variables.items()
        return {
            "variables": {name: variable[:2] for name, variable in variables},
            "maximize" if self.sign > 0 else "minimize": self.objective,
            "drift": self.drift,
            "start": self.start,
            "max_step": {name: step for name, (*_, step) in variables if step < math.inf},
            "constraints": {
                name: [end if math.isfinite(end) else None for end in ends]
                for name, ends in self.limits.items()
            },
            "policy": self.policy,
            "beta": self.beta,
            "seed": self.seed,
            "caution": self.caution,
        }


def _limits(name: str, ends: Any) -> tuple[float, float]:
    lower, upper = interval(f"the limits of {name!r}", ends)
    if lower == upper or (math.isinf(lower) and math.isinf(upper)):
        raise checks.InputError(
            f"the limits of {name!r} must leave a range with at least one finite end, but got "
            f"{ends!r}. Pass for example (None, 0.5)."
        )
    return lower, upper
