"""Generalized linear bandits."""

import math
from collections.abc import Callable

import torch
from scipy import stats
from torch import Tensor

from kids_bo.games import GLBGame
from kids_bo.games.links import Logistic
from kids_bo.ids.sampling import pick
from kids_bo.problems.base import Problem
from kids_bo.problems.linear import unit_vectors


class GLBProblem(Problem):
    """Rewards are coin tosses for the logistic link, and else counts.

    Args:
        theta: From the round, counted from 1, to `[runs x] d` parameters.
        changing: Whether each round draws new unit arms, which are its context.
    """

    def __init__(
        self,
        runs: int,
        seed: int,
        game: GLBGame,
        theta: Callable[[int], Tensor],
        changing: bool = False,
    ) -> None:
        super().__init__(runs, seed)
        self.game, self.theta, self._changing, self._round = game, theta, changing, 0
        self._advance()

    def context(self) -> tuple[Tensor, ...]:
        return (self._arms,) if self._changing else ()

    def regret(self, actions: Tensor) -> Tensor:
        return self._means.amax(dim=-1) - pick(self._means, actions).squeeze(-1)

    def observe(self, actions: Tensor) -> Tensor:
        means, chances = pick(self._means, actions), self._uniform(1)
        self._advance()
        if isinstance(self.game.link, Logistic):
            return (chances < means).double()
        return torch.as_tensor(stats.poisson.ppf(chances, means)).relu()

    def _advance(self) -> None:
        self._round, self._arms = self._round + 1, self.game.features
        if self._changing:
            self._arms = torch.nn.functional.normalize(self._normal(*self._arms.shape[-2:]), dim=-1)
        z = (self._arms * self.theta(self._round).unsqueeze(-2)).sum(dim=-1)
        self._means = self.game.link.mean(z).expand(self.runs, -1)


def circle(
    runs: int,
    seed: int,
    link: str = "logistic",
    norm: float = 4.0,
    bound: float = 5.0,
    uneven: bool = False,
    angle: Callable[[int], float] = lambda round_: 0.3,
) -> GLBProblem:
    """20 arms around the circle. If `uneven`, their lengths are scattered from 0.3 to 1."""
    steps = torch.arange(20, dtype=torch.float64)
    lengths = 0.3 + 0.7 * (7 * steps % 20) / 19 if uneven else 0 * steps + 1
    arms = torch.view_as_real(torch.polar(lengths, steps * math.pi / 10))

    def theta(round_: int) -> Tensor:
        return norm * arms.new_tensor([math.cos(angle(round_)), math.sin(angle(round_))])

    return GLBProblem(runs, seed, GLBGame(arms, link, bound), theta)


def random_arms(runs: int, seed: int, d: int, k: int, changing: bool = False) -> GLBProblem:
    """Logistic rewards, for a parameter of length 3 under the bound 4."""
    vectors = unit_vectors(seed, runs, k + 1, d)
    game, theta = GLBGame(vectors[:, 1:], norm_bound=4), 3 * vectors[:, 0]
    return GLBProblem(runs, seed, game, lambda round_: theta, changing)
