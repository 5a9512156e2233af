"""Lets a BoTorch loop or the Tuner play as a policy."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from botorch.utils.sampling import draw_sobol_samples, manual_seed
from torch import Tensor

from kids_bo.problems.ares import Ares
from kids_bo.problems.beamline import Beamline
from kids_bo.tuning import Tuner

# From one run's `n x d` points, `n x m` observations and the bounds, to its next `1 x d` point.
Suggest = Callable[[Tensor, Tensor, Tensor], Tensor]


class SuggestionPolicy:
    """Plays `2 d + 1` Sobol points, and then each run's suggestions, one run at a time."""

    def __init__(self, bounds: Tensor, runs: int, seed: int, suggest: Suggest) -> None:
        self._bounds, self._suggest = bounds, suggest
        self._runs, self._generator = runs, torch.Generator().manual_seed(seed)
        size = 2 * self._bounds.shape[-1] + 1
        designs = [draw_sobol_samples(self._bounds, size, 1, seed=seed) for seed in self._seeds()]
        self._design = torch.cat(designs, dim=1)
        self._actions: list[Tensor] = []
        self._observations: list[Tensor] = []

    def ask(self) -> Tensor:
        if len(self._actions) < len(self._design):
            return self._design[len(self._actions)]
        X, Y = self.history()
        points = []
        for run, seed in enumerate(self._seeds()):
            # BoTorch draws from the global generator, and warns of each retry that it makes.
            with manual_seed(seed), torch.enable_grad(), warnings.catch_warnings(record=True):
                points.append(self._suggest(X[run], Y[run], self._bounds).detach())
        return torch.cat(points)

    def tell(self, actions: Tensor, observations: Tensor) -> None:
        self._actions.append(actions)
        self._observations.append(observations)

    def history(self) -> tuple[Tensor, Tensor]:
        """Return the `runs x n x d` actions and `runs x n x m` observations so far."""
        return torch.stack(self._actions, dim=1), torch.stack(self._observations, dim=1)

    def _seeds(self) -> list[int]:
        return torch.randint(2**31, (self._runs,), generator=self._generator).tolist()


class TunerPolicy:
    """A Tuner for each run, with the problem's variables, start and step limits."""

    def __init__(self, problem: Beamline | Ares, seed: int, **options: Any) -> None:
        self._problem = problem
        options |= {"start": problem.start, "max_step": problem.max_step}
        self._tuners = [
            Tuner(problem.variables, seed=seed + run, **problem.aim(run), **options)
            for run in range(problem.runs)
        ]

    def ask(self) -> Tensor:
        return torch.tensor(
            [[*tuner.ask().values()] for tuner in self._tuners], dtype=torch.float64
        )

    def tell(self, actions: Tensor, observations: Tensor) -> None:
        variables, readings = self._problem.variables, self._problem.readings
        for tuner, point, shown in zip(self._tuners, actions, observations, strict=True):
            tuner.tell(
                dict(zip(variables, point, strict=True)), dict(zip(readings, shown, strict=True))
            )
