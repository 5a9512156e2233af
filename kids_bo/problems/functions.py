"""Any BoTorch test function as a problem on a continuous box."""

from collections.abc import Callable
from functools import partial

from botorch.test_functions import Branin, Hartmann, SyntheticTestFunction
from botorch.test_functions.base import ConstrainedBaseTestProblem
from torch import Tensor

from kids_bo import checks
from kids_bo.problems.base import Named, Problem


class FunctionProblem(Problem):
    """Shows noisy values, with the sign that makes larger better. The function sets the noise.

    Attributes:
        bounds: `2 x d`. Points are rounded in the columns that take whole numbers.
    """

    def __init__(self, runs: int, seed: int, function: SyntheticTestFunction) -> None:
        super().__init__(runs, seed)
        name = type(function).__name__
        if isinstance(function, ConstrainedBaseTestProblem):
            raise checks.InputError(
                f"problem must be free of outcome constraints, but {name} has "
                f"{function.num_constraints}. Choose an unconstrained test function."
            )
        self._function, self.bounds = function, function.bounds.double()
        self._integers = function.discrete_inds + function.categorical_inds
        self._sign = -1 if function.is_minimization_problem else 1
        self._noise_std = checks.number("noise_std", function.noise_std or 0)
        try:
            self._best = self._sign * function.optimal_value
        except NotImplementedError as error:
            raise checks.InputError(
                f"Regret needs the problem's optimal_value, but {name} has none. "
                "Give it one, or choose another test function."
            ) from error

    def observe(self, actions: Tensor) -> Tensor:
        return self._rewards(actions).unsqueeze(-1) + self._noise_std * self.normal(1)

    def regret(self, actions: Tensor) -> Tensor:
        return (self._best - self._rewards(actions)).clamp_min(0)

    def _rewards(self, actions: Tensor) -> Tensor:
        points = actions.clone()
        points[:, self._integers] = points[:, self._integers].round()
        return self._sign * self._function(points, noise=False)


def _named(kind: Callable[..., SyntheticTestFunction], title: str, noise_std: float) -> Named:
    def make(runs: int, seed: int, noise_std: float = noise_std) -> Problem:
        return FunctionProblem(runs, seed, kind(noise_std=checks.number("noise_std", noise_std)))

    return Named(f"{title} with noise of standard deviation {noise_std}, on a fitted GP", make)


NAMED = {
    "branin": _named(Branin, "Branin in 2-D", noise_std=1.0),
    "hartmann3": _named(partial(Hartmann, 3), "Hartmann in 3-D", noise_std=0.3),
    "hartmann6": _named(partial(Hartmann, 6), "Hartmann in 6-D", noise_std=0.05),
}
