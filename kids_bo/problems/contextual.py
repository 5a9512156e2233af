"""The contextual games of Kirschner (2021), §8.1. All their data is synthetic."""

import math
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from kids_bo.games import ContextualGame, kernel_features
from kids_bo.ids.sampling import draw
from kids_bo.problems.base import Named
from kids_bo.problems.linear import LinearProblem, unit_vectors


class ContextualProblem(LinearProblem):
    """A linear problem whose actions depend on a context, which each run draws before each round.

    The game lists the actions of all contexts in one row, so an action is looked up by both.
    """

    def __init__(self, runs: int, seed: int, game: ContextualGame, theta: Tensor | None) -> None:
        super().__init__(runs, seed, game, theta)
        gaps = self._gaps.unflatten(-1, (game.contexts, -1))
        self._gaps = (gaps - gaps.amin(dim=-1, keepdim=True)).flatten(1)
        self._chances = game.probabilities.expand(runs, -1)
        self._context = draw(self._chances, self._generator)

    @cached_property
    def slope(self) -> None:
        return None

    def context(self) -> tuple[Tensor]:
        return (self._context,)

    def observe(self, actions: Tensor) -> Tensor:
        readings = super().observe(self._in_context(actions))
        self._context = draw(self._chances, self._generator)
        return readings

    def regret(self, actions: Tensor) -> Tensor:
        return super().regret(self._in_context(actions))

    def _in_context(self, actions: Tensor) -> Tensor:
        return actions + self.game.num_actions * self._context


def random_contexts(
    runs: int, seed: int, contexts: int = 5, k: int = 20, d: int = 4, **options: Any
) -> ContextualProblem:
    game = ContextualGame(unit_vectors(seed, runs, contexts, k, d), **options)
    return ContextualProblem(runs, seed, game, None)


def other_context(runs: int, seed: int, **options: Any) -> ContextualProblem:
    """Return a problem in which one context can be played well only by learning in the other.

    The first context must guess the sign of `θ[1]`, and reads nothing. The second has an action
    that is known to be its best, and a worse one that reads `θ[1]`.
    """
    features = torch.tensor([[[0, 1], [0, -1]], [[1, 0], [0, 0]]], dtype=torch.float64)
    feedback = torch.zeros(2, 2, 1, 2, dtype=torch.float64)
    feedback[1, :, 0] = torch.eye(2)
    signs = unit_vectors(seed, runs, 1)
    theta = 0.5 * torch.cat([torch.ones_like(signs), signs], dim=-1)
    return ContextualProblem(runs, seed, ContextualGame(features, feedback, **options), theta)


def air_quality(runs: int, seed: int, noise_var: float = 1.0) -> ContextualProblem:
    """§8.1.3: 8 traffic plans in 3 kinds of weather, read by 5 stations, of which 3 count.

    Air quality is a Gaussian process over the plan, the weather and the station.
    """
    sizes = 3, 8, 5  # Of the weather, the plans and the stations.
    lengthscales = torch.tensor([1.0, 0.3, 0.7], dtype=torch.float64)
    axes = (torch.linspace(0, 1, size, dtype=torch.float64) for size in sizes)
    points = torch.cartesian_prod(*axes) / lengthscales
    covariance = (-torch.cdist(points, points).square() / 2).exp()
    stations = kernel_features(covariance, tolerance=1e-3).unflatten(0, sizes)
    station_weights = stations.new_tensor([0.5, 0, 0.3, 0, 0.2])
    features = (station_weights.unsqueeze(-1) * stations).sum(dim=-2)
    game = ContextualGame(features, stations, noise_var=noise_var, probabilities=[0.6, 0.3, 0.1])
    d = features.shape[-1]
    return ContextualProblem(runs, seed, game, math.sqrt(d) * unit_vectors(seed, runs, d))


def ice_cream(runs: int, seed: int, survey: bool, noise_var: float = 0.05) -> ContextualProblem:
    """§8.1.4: 5 flavours of 4 recipes, whose made-up ratings lie between 0.5 and 1.

    In the survey, a sale reads nothing, and asking for a rating earns nothing. A rating is its
    recipe's own part, on top of a level that all share.
    """
    flavours, recipes = 5, 4
    count = flavours * recipes
    level, spread = 0.75, 0.15
    own = torch.eye(count, dtype=torch.float64).view(flavours, recipes, count)
    ratings = torch.cat([own.new_full((flavours, recipes, 1), level), spread * own], dim=-1)
    farthest = 5 / 3  # So many spreads from the level are the ratings 0.5 and 1.
    parts = (math.sqrt(count) * unit_vectors(seed, runs, count)).clamp(-farthest, farthest)
    theta = torch.cat([parts.new_ones(runs, 1), parts], dim=-1)
    features, feedback = ratings, None
    if survey:
        # The first actions sell each recipe, and the others ask for its rating.
        features = torch.cat([ratings, 0 * ratings], dim=-2)
        feedback = torch.cat([0 * ratings, ratings], dim=-2).unsqueeze(-2)
    chances = [0.35, 0.25, 0.2, 0.15, 0.05]
    game = ContextualGame(features, feedback, noise_var=noise_var, probabilities=chances)
    return ContextualProblem(runs, seed, game, theta)


NAMED = {
    "random-contexts": Named("5 contexts of 20 random arms in 4-D", random_contexts),
    "other-context": Named("A choice whose answer only another context can teach", other_context),
    "air-quality": Named("Traffic plans by the weather, read by simulated stations", air_quality),
    "ice-cream-survey": Named(
        "Sell a recipe, or give it away for a rating; the ratings are synthetic",
        partial(ice_cream, survey=True),
    ),
    "ice-cream-bandit": Named(
        "The same, where every sale is rated", partial(ice_cream, survey=False)
    ),
}
