"""The problem's side of the loop's protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from inspect import signature
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from kids_bo import checks


class Problem(ABC):
    """`runs` independent plays of a problem, which may each have their own instance.

    A subclass writes `observe` and `regret`, and has either `bounds` or a `game`. Its actions are
    then `runs x d` points or `(runs,)` indices. It draws by `normal` and `uniform`, and as often
    whatever the actions are, so that all policies meet the same instances and noise.

    Attributes:
        drifts: Whether the learner is told to expect a drift in the readings.
        recipe: Builds the same problem anew, from a number of runs and a seed.
    """

    drifts = False
    # The unit of the default drift, in those of the readings.
    _drift_unit = 1.0
    recipe: Callable[[int, int], "Problem"]
    # Its name in `get`, if it came from there.
    catalogued: str | None = None
    # The number of rounds that will be played, for the baselines that need to know.
    rounds: int

    def __new__(cls, *arguments: Any, **settings: Any) -> Self:
        # The arguments are noted here, so that a subclass need not do that itself.
        problem = super().__new__(cls)
        problem.recipe = partial(_rebuilt, cls, arguments, settings)
        return problem

    def __init__(self, runs: int = 1, seed: int = 0) -> None:
        self.runs, self.seed = checks.integer("runs", runs, 1), checks.seed(seed)
        self._generator = torch.Generator().manual_seed(self.seed)

    @cached_property
    def slope(self) -> float | None:
        """The least slope of the regret against `log t` in the long run, where that is known."""
        return None

    def context(self) -> tuple[Tensor, ...]:
        """Return what the policy is shown before it acts, as the arguments of its `ask`."""
        return ()

    @abstractmethod
    def observe(self, actions: Tensor) -> Tensor:
        """Play one round, and return its `runs x m` readings. Larger values are better."""

    @abstractmethod
    def regret(self, actions: Tensor) -> Tensor:
        """Return the `(runs,)` regrets of this round, without noise or bias. It changes nothing."""

    def normal(self, *shape: int) -> Tensor:
        """Draw `runs x shape` standard normal numbers."""
        return torch.randn(self.runs, *shape, generator=self._generator, dtype=torch.float64)

    def uniform(self, *shape: int) -> Tensor:
        """Draw `runs x shape` numbers between 0 and 1."""
        return torch.rand(self.runs, *shape, generator=self._generator, dtype=torch.float64)

    def _shifted(self, observe: Callable[[Tensor], Tensor], actions: Tensor, by: float) -> Tensor:
        """Play a round in which a drift has reached this value."""
        return observe(actions) + by


class Named(NamedTuple):
    """A problem that `get` and `compare` know by a name.

    Attributes:
        summary: The line that `kids-bo list` prints.
        make: Builds the problem from the number of runs, a seed, and any settings by keyword.
    """

    summary: str
    make: Callable[..., Problem]


class ShiftedInside(Problem):
    """A problem whose readings are draws, such as successes, to which no drift can be added.

    Its `observe` shifts their distribution instead, by the drift that it finds in `_shift`.
    """

    _shift = 0.0

    def _shifted(self, observe: Callable[[Tensor], Tensor], actions: Tensor, by: float) -> Tensor:
        self._shift += by
        try:
            return observe(actions)
        finally:
            self._shift = 0.0


def _rebuilt(kind: type, arguments: tuple, settings: dict[str, Any], runs: int, seed: int) -> Any:
    """Build a problem from the arguments of an earlier one, but for the runs and the seed."""
    call = signature(kind.__init__).bind_partial(None, *arguments, **settings)  # type: ignore[misc]
    if not {"runs", "seed"} <= set(call.signature.parameters):
        raise checks.InputError(
            f"{kind.__name__} is built anew for each policy, so its __init__ must take runs and "
            "seed. Add them, and call super().__init__(runs, seed)."
        )
    call.arguments.update(runs=runs, seed=seed)
    _self, *positional = call.args
    return kind(*positional, **call.kwargs)
