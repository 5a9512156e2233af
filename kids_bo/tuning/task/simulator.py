"""A user's model of the machine, with the priors of its unknown parameters.

| Name | Shape | Meaning |
|---|---|---|
| `X` | `k x d` | Points of the `Space` |
| `means`, `stds` | `p` | The prior of each parameter |
| `scores` | `... x p` | Parameters, in prior standard deviations from their prior means |
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.tuning.task.functions import checked_result, flat_copies, name_of, users_code
from kids_bo.tuning.task.space import Space

MAX_PARAMETERS = 200
# The step of the finite differences, in prior standard deviations. It suits float32 too.
NUDGE = 1e-3
# The most pairs of a setting and parameters in one call.
BATCH = 50_000
# A simulator is first tried at these shares of each range. They avoid the middle and the ends,
# where a formula is most likely to be singular.
TRIAL_SHARES = (0.37, 0.53, 0.61)

Tensors = dict[str, Tensor]


class Simulator:
    """Predicts readings. The Tuner learns its parameters, and what it gets wrong.

    Args:
        function: Takes the setting and the parameters, as two dicts of float64 tensors that
            broadcast against each other. It returns a dict of tensors: some or all readings.
        parameters: Each unknown's prior `(mean, standard deviation)`.
    """

    def __init__(
        self,
        function: Callable[[Tensors, Tensors], Mapping[str, Tensor]],
        parameters: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        if not callable(function):
            raise checks.InputError(
                f"A Simulator needs a function of the setting and the parameters, but got "
                f"{function!r:.80}. Pass the function itself."
            )
        priors = checks.named("parameters", {} if parameters is None else parameters, ())
        checks.integer("The number of parameters", len(priors), 0, MAX_PARAMETERS)
        self.function = function
        self.parameters = {name: _prior(name, prior) for name, prior in priors.items()}

    def __deepcopy__(self, memo: object) -> "Simulator":
        """A copy shares it, since it never changes and its function may hold much memory."""
        return self

    def __repr__(self) -> str:
        return f"<Simulator {name_of(self.function)}: {len(self.parameters)} parameters>"


class Simulation:
    """A simulator that takes the model's points, and scores for its parameters.

    Attributes:
        readings: The names of the readings that it predicts.
    """

    def __init__(self, simulator: Any, space: Space) -> None:
        if not isinstance(simulator, Simulator):
            raise checks.InputError(
                f"simulator must be a Simulator, but got {simulator!r:.80}. Pass for example "
                "kids_bo.tuning.Simulator(function, {'offset': (0, 1e-4)})."
            )
        self._function = simulator.function
        self._space = space
        self.name = name_of(simulator.function)
        self.priors = dict(simulator.parameters)
        priors = torch.tensor(list(self.priors.values()), dtype=torch.float64)
        self.means, self.stds = priors.reshape(-1, 2).T
        # While this is empty, `predict` gives whatever the function returns.
        self.readings: list[str] = []
        lower, upper = space.box()
        trials = lower.lerp(upper, lower.new_tensor(TRIAL_SHARES)[:, None])
        # No context is known yet, so the result may well be NaN.
        self.readings = list(self.predict(trials, 0 * self.means, finite=not space.context))

    def within(self, space: Space) -> "Simulation":
        """Return the simulation in another context."""
        result = copy.copy(self)
        result._space = space
        return result

    def stored(self) -> dict[str, Any]:
        priors = {name: list(prior) for name, prior in self.priors.items()}
        return {"function": self.name, "parameters": priors, "readings": self.readings}

    def predict(self, X: Tensor, scores: Tensor, finite: bool = True) -> Tensors:
        """Return each reading's `... x k` values at `k x d` points. By default NaN is refused."""
        points_per_call = max(BATCH // scores.shape[:-1].numel(), 1)
        pieces = [self._predict(piece, scores, finite) for piece in X.split(points_per_call)]
        return {name: torch.cat([each[name] for each in pieces], dim=-1) for name in pieces[0]}

    def linearized(self, X: Tensor, scores: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
        """Return each reading's `k` values, and their `k x p` derivatives by the `p` scores."""
        nudged = scores + torch.full_like(scores, NUDGE).diag()
        predictions = self.predict(X, torch.cat([scores[None], nudged])).items()
        return {name: (y[0], (y[1:] - y[0]).T / NUDGE) for name, y in predictions}

    def _predict(self, X: Tensor, scores: Tensor, finite: bool) -> Tensors:
        shape = torch.Size([*scores.shape[:-1], len(X)])
        if not len(X):
            return dict.fromkeys(self.readings, X.new_zeros(shape))
        setting = self._space.values(X, clipped=False)
        values = (self.means + self.stds * scores).unsqueeze(-2).unbind(-1)
        parameters = dict(zip(self.priors, values, strict=True))
        result = self._call(setting, parameters, shape)
        if finite:
            self._check_finite(result, X)
        return result

    def _call(self, setting: Tensors, parameters: Tensors, shape: torch.Size) -> Tensors:
        """Call the user's function on tensors that broadcast to a shape, and check its result."""
        what = f"The simulator {self.name!r}"
        with users_code(what):
            given = self._function(flat_copies(setting, shape), flat_copies(parameters, shape))
            given = checks.named(f"{what}: its result", given, self.readings)
            checks.integer(f"{what}: its number of readings", len(given), 1)
            return {
                name: checked_result(f"{what}: its {name!r}", given[name], shape)
                for name in self.readings or given
            }

    def _check_finite(self, predictions: Tensors, X: Tensor) -> None:
        for name, y in predictions.items():
            if not y.isfinite().all():
                *trial, row = (~y.isfinite()).nonzero()[0].tolist()
                raise checks.InputError(
                    f"The simulator {self.name!r} must give finite readings, but gave {name} = "
                    f"{y[*trial, row]} at {self._space.setting(X[row])}. Correct it, or narrow the "
                    "bounds or its priors; no reading is lost."
                )


def _prior(name: str, prior: Any) -> tuple[float, float]:
    try:
        mean, std = [] if isinstance(prior, str | Mapping | set) else prior
    except (TypeError, ValueError):
        raise checks.InputError(
            f"The prior of {name!r} must be a pair (mean, standard deviation), but got "
            f"{prior!r:.80}. Pass for example (0, 1e-4)."
        ) from None
    mean = checks.finite(f"The mean of {name!r}", mean)
    return mean, checks.number(f"The standard deviation of {name!r}", std)
