"""Lets a BoTorch loop or the Tuner play as a policy."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from botorch.models.model import Model
from botorch.utils.sampling import draw_sobol_samples, manual_seed
from torch import Tensor

from kids_bo import checks
from kids_bo.experiments.catalogue import suggestions
from kids_bo.experiments.catalogue.entry import Player
from kids_bo.experiments.catalogue.suggestions import Fit
from kids_bo.problems.ares import Ares
from kids_bo.problems.beamline import Beamline
from kids_bo.tuning import Tuner

# From one run's model, its `n x d` points, `n x m` readings and the box, to a `1 x d` point.
Suggest = Callable[[Model, Tensor, Tensor, Tensor], Tensor]
# Steps aim at this share of their limit, so that rounding cannot take them past it.
STEP_SHARE = 1 - 1e-9


def on_box(
    suggest: Callable[..., Tensor],
    fit: Fit | None = None,
    design: int | None = None,
    **options: Any,
) -> Player:
    """Let a BoTorch loop play a continuous problem. By default its model follows any drift."""

    def player(problem: Any, seed: int) -> Any:
        usual = suggestions.drift_model if problem.drifts else suggestions.stock_model
        fitter, suggester = fit or usual, partial(suggest, **options)
        if isinstance(problem, Beamline | Ares):
            return SteppingPolicy(problem, seed, fitter, suggester)
        bounds = checks.bounds(problem.bounds)
        return SuggestionPolicy(bounds, problem.runs, seed, fitter, suggester, design)

    return player


class SuggestionPolicy:
    """Plays `2 d + 1` Sobol points, and then each run's suggestions, one run at a time.

    Args:
        design: The objective depends on only so many columns. A suggestion may leave the others
            out, and they are then drawn at random.
    """

    def __init__(
        self,
        bounds: Tensor,
        runs: int,
        seed: int,
        fit: Fit,
        suggest: Suggest,
        design: int | None = None,
    ) -> None:
        self._bounds, self._runs, self._fit, self._suggest = bounds, runs, fit, suggest
        self._columns = slice(design)
        self._generator = torch.Generator().manual_seed(seed)
        size = 2 * bounds.shape[-1] + 1
        openings = [draw_sobol_samples(bounds, size, 1, seed=seed) for seed in self._seeds()]
        self._opening = torch.cat(openings, dim=1)  # size x runs x d
        self._actions: list[Tensor] = []
        self._observations: list[Tensor] = []
        self._models: list[Model] = []

    @property
    def model_name(self) -> str:
        return type(self._models[0]).__name__ if self._models else "none yet"

    def ask(self) -> Tensor:
        if not self._models:
            return self._opening[len(self._actions)]
        points = []
        for model, X, Y, seed in zip(self._models, *self.history(), self._seeds(), strict=True):
            with _seeded(seed):
                points.append(self._next_point(model, X, Y))
        return torch.stack(points)

    def tell(self, actions: Tensor, observations: Tensor) -> None:
        self._actions.append(actions)
        self._observations.append(observations.double())
        if len(self._actions) >= len(self._opening):
            self._models = []
            for X, Y, seed in zip(*self.history(), self._seeds(), strict=True):
                with _seeded(seed):
                    self._models.append(self._fit(X, Y, self._bounds))

    def recommend(self) -> Tensor:
        """Return where each model's mean is largest. Before any fit, it is the first point."""
        if not self._models:
            return self._opening[0]
        points = self._bounds[0].repeat(self._runs, 1)
        columns = self._columns
        for point, model, X in zip(points, self._models, self.history()[0], strict=True):
            point[columns] = suggestions.best_mean(model, X[:, columns], self._bounds[:, columns])
        return points

    def history(self) -> tuple[Tensor, Tensor]:
        """Return `runs x n x d` actions and their readings. One that failed counts as the worst."""
        Y = torch.stack(self._observations, dim=1)
        worst = Y.nan_to_num(torch.inf).amin(dim=1, keepdim=True)
        worst = worst.nan_to_num(posinf=0)  # In a run of which all readings failed.
        return torch.stack(self._actions, dim=1), Y.where(~Y.isnan(), worst)

    def _next_point(self, model: Model, X: Tensor, Y: Tensor) -> Tensor:
        """Return one run's suggestion, with random values in the columns that it leaves out."""
        reach = self._reach(X)[:, self._columns]
        suggested = self._suggest(model, X[:, self._columns], Y, reach)[0].detach()
        lower, upper = self._bounds[:, len(suggested) :]
        return torch.cat([suggested, lower.lerp(upper, torch.rand_like(lower))])

    def _reach(self, X: Tensor) -> Tensor:
        """Return the box in which the point after a run's points `X` must lie."""
        return self._bounds

    def _seeds(self) -> list[int]:
        return torch.randint(2**31, (self._runs,), generator=self._generator).tolist()


class SteppingPolicy(SuggestionPolicy):
    """A `SuggestionPolicy` that begins at a machine's start, and keeps its step limits.

    Its models and suggestions work in the unit cube.
    """

    def __init__(self, problem: Beamline | Ares, seed: int, fit: Fit, suggest: Suggest) -> None:
        self._scored = problem.scored
        self._ends = torch.tensor([*problem.variables.values()], dtype=torch.float64).T
        start = self._ends.new_tensor([problem.start[name] for name in problem.variables])
        steps = self._ends.new_tensor([problem.max_step[name] for name in problem.variables])
        self._steps = STEP_SHARE * steps / (self._ends[1] - self._ends[0])
        super().__init__(self._unit(self._ends), problem.runs, seed, fit, suggest)
        # The opening is the start, and then Sobol points within half a step of it.
        offsets = self._opening - 0.5
        offsets[0] = 0
        self._opening = (self._unit(start) + offsets * self._steps).clamp(0, 1)

    def ask(self) -> Tensor:
        return self._ends[0].lerp(self._ends[1], super().ask())

    def tell(self, actions: Tensor, observations: Tensor) -> None:
        super().tell(self._unit(actions).clamp(0, 1), self._scored(observations))

    def recommend(self) -> Tensor:
        return self._ends[0].lerp(self._ends[1], super().recommend())

    def _reach(self, X: Tensor) -> Tensor:
        return torch.stack([X[-1] - self._steps, X[-1] + self._steps]).clamp(0, 1)

    def _unit(self, settings: Tensor) -> Tensor:
        return (settings - self._ends[0]) / (self._ends[1] - self._ends[0])


class TunerPolicy:
    """A Tuner for each run, with the problem's variables, start and step limits."""

    def __init__(self, problem: Beamline | Ares, seed: int, **options: Any) -> None:
        self._problem = problem
        simulated = ", with a simulator" if "simulator" in options else ""
        self.model_name = f"Tuner, drift={options.get('drift', 'model')!r}{simulated}"
        options |= {"start": problem.start, "max_step": problem.max_step}
        self._tuners = [
            Tuner(problem.variables, seed=seed + run, **problem.aim(run), **options)
            for run in range(problem.runs)
        ]

    def ask(self) -> Tensor:
        return _rows([tuner.ask() for tuner in self._tuners])

    def tell(self, actions: Tensor, observations: Tensor) -> None:
        variables, readings = self._problem.variables, self._problem.readings
        for tuner, point, shown in zip(self._tuners, actions, observations, strict=True):
            setting = dict(zip(variables, point, strict=True))
            tuner.tell(setting, dict(zip(readings, shown, strict=True)))

    def recommend(self) -> Tensor:
        return _rows([self._advice(tuner) for tuner in self._tuners])

    def _advice(self, tuner: Tuner) -> Any:
        try:
            return tuner.recommend().setting
        except checks.InputError:
            # No reading has succeeded yet.
            return self._problem.start


def _rows(settings: list[dict[str, Any]]) -> Tensor:
    return torch.tensor([[*each.values()] for each in settings], dtype=torch.float64)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed the global generator, from which BoTorch draws, and hide its warnings of retries."""
    with manual_seed(seed), torch.enable_grad(), warnings.catch_warnings(record=True):
        yield
