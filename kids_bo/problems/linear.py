"""The linear games of Kirschner (2021), chapters 3 to 6 and §8.2.4."""

import math
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from kids_bo import checks, games
from kids_bo.games import LinearGame
from kids_bo.problems.base import Named
from kids_bo.problems.finite import GameProblem

CONFOUNDERS = ("none", "repeat", "drift")
# With more actions than this, the lower bound could take longer than the play.
SLOPE_ACTIONS = 200


class LinearProblem(GameProblem):
    """The game is the whole truth, for a `[runs x] d` parameter. The default is `(1, 0, ...)`."""

    def __init__(self, runs: int, seed: int, game: LinearGame, theta: Any = None) -> None:
        first = torch.eye(game.features.shape[-1], dtype=torch.float64)[0]
        self.theta = first if theta is None else torch.as_tensor(theta, dtype=torch.float64)
        rewards = (game.features * self.theta.unsqueeze(-2)).sum(dim=-1)
        readings = (game.feedback * self.theta[..., None, None, :]).sum(dim=-1)
        super().__init__(runs, seed, game, rewards, readings)

    @cached_property
    def slope(self) -> float | None:
        is_shared = self.game.runs is None and self.theta.ndim == 1
        is_solvable = self.game.constraint is None and self.game.num_actions <= SLOPE_ACTIONS
        return games.lower_bound(self.game, self.theta) if is_shared and is_solvable else None


class ConfoundedProblem(LinearProblem):
    """A linear bandit whose readings have a bias.

    Args:
        confounder: `"repeat"` subtracts the last round's reward from a reading. `"drift"` subtracts
            `0.1 t`, and then shows the change since the last reading, which keeps the bias bounded.
    """

    def __init__(self, runs: int, seed: int, game: LinearGame, confounder: str) -> None:
        super().__init__(runs, seed, game)
        self._confounder, self._played = confounder, 0
        self._last: Tensor | float = 0.0

    @cached_property
    def slope(self) -> None:
        return None

    def observe(self, actions: Tensor) -> Tensor:
        readings = super().observe(actions)
        last = self._last
        if self._confounder == "repeat":
            self._last = self._readings[self._each_run, actions]
        elif self._confounder == "drift":
            readings = readings - 0.1 * self._played
            self._last = readings
        self._played += 1
        return readings - last


def unit_vectors(seed: int, *shape: int) -> Tensor:
    """Draw directions, from other random numbers than a problem with this seed uses as noise."""
    for size in shape:
        checks.integer("Each number of arms or dimensions", size, 1)
    generator = torch.Generator().manual_seed(seed + 1)
    vectors = torch.randn(shape, generator=generator, dtype=torch.float64)
    return vectors / vectors.norm(dim=-1, keepdim=True)


def random_arms(runs: int, seed: int, k: int = 6, d: int = 2, **options: Any) -> LinearProblem:
    return LinearProblem(runs, seed, LinearGame(unit_vectors(seed, runs, k, d), **options))


def unequal_noise(runs: int, seed: int, least: float = 0.1, most: float = 3.0) -> LinearProblem:
    """The noise's standard deviations are spread evenly on a log scale."""
    ends = (checks.number("Each of least and most", each, strict=True) for each in (least, most))
    log_least, log_most = map(math.log, ends)
    stds = torch.linspace(log_least, log_most, 30, dtype=torch.float64).exp()
    return random_arms(runs, seed, k=30, d=3, noise_var=stds.square())


def two_spheres(runs: int, seed: int, gap: float = 0.1, outer_std: float = 10.0) -> LinearProblem:
    """Example 3.1 with 12 arms on each circle. The inner ones have noise of variance 1."""
    angles = torch.arange(12, dtype=torch.float64) * math.pi / 6
    circle = torch.stack([angles.cos(), angles.sin()], dim=-1)
    noise_var = angles.new_tensor([outer_std**2, 1]).repeat_interleave(12)
    game = LinearGame(torch.cat([circle, (1 - gap) * circle]), noise_var=noise_var)
    return LinearProblem(runs, seed, game, unit_vectors(seed, runs, 2))


def end_of_optimism(runs: int, seed: int, gap: float = 0.01, **options: Any) -> LinearProblem:
    """The bad third arm is the cheapest way to tell the first two apart (Example 5.1)."""
    gap = checks.number("gap", gap, strict=True)
    arms = torch.tensor([[1, 0], [1 - gap, 4 * gap], [0, 1]], dtype=torch.float64)
    return LinearProblem(runs, seed, LinearGame(arms, **options))


def dueling(runs: int, seed: int, k: int = 6, d: int = 2, **options: Any) -> LinearProblem:
    return LinearProblem(runs, seed, games.dueling(unit_vectors(seed, runs, k, d), **options))


def localized_dueling(runs: int, seed: int, **options: Any) -> LinearProblem:
    """The two good items can only be compared through the bad one between them."""
    return LinearProblem(runs, seed, games.localized_dueling(torch.eye(3), **options), [1, 0, 0.9])


def confounded(
    runs: int, seed: int, confounder: str, k: int = 20, d: int = 4, noise_var: float = 1.0
) -> ConfoundedProblem:
    game = LinearGame(unit_vectors(seed, runs, k, d), noise_var=noise_var)
    return ConfoundedProblem(runs, seed, game, checks.one_of("confounder", confounder, CONFOUNDERS))


def _named_confounded(confounder: str, bias: str) -> Named:
    return Named(f"20 random arms in 4-D, {bias}", partial(confounded, confounder=confounder))


NAMED = {
    "random-arms": Named("6 random arms in 2-D", random_arms),
    "unequal-noise": Named("30 random arms in 3-D, with known and unequal noise", unequal_noise),
    "two-spheres": Named("Good noisy arms around slightly worse quiet ones", two_spheres),
    "end-of-optimism": Named("Three arms, of which the worst teaches most", end_of_optimism),
    "dueling": Named("Duels among 6 random items in 2-D", dueling),
    "localized-dueling": Named(
        "Three items in a row, of which only neighbours duel", localized_dueling
    ),
    "confounded-none": _named_confounded("none", "without a bias"),
    "confounded-repeat": _named_confounded("repeat", "read less the last round's reward"),
    "confounded-drift": _named_confounded("drift", "read as changes under a steady drift"),
}
