"""Generalized linear bandits.

| Symbol | Shape | Meaning |
|---|---|---|
| `theta` | `[runs x] d` | The true parameter |
| `z` | `runs x k` | Each arm's product with it, which the link turns into a mean reward |
| `norm`, `bound` | | The parameter's length, and the limit on it that the learner is told |
"""

import math
from collections.abc import Callable
from functools import partial

import torch
from scipy import stats
from torch import Tensor

from kids_bo import checks
from kids_bo.games import GLBGame
from kids_bo.games.links import Logistic, Poisson
from kids_bo.ids.sampling import pick
from kids_bo.problems.base import Named, ShiftedInside
from kids_bo.problems.linear import unit_vectors


class GLBProblem(ShiftedInside):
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
        if type(game.link) not in (Logistic, Poisson):
            raise checks.InputError(
                f"A problem draws logistic and Poisson rewards, but the link is "
                f"{type(game.link).__name__}. Draw them yourself, between ask and tell."
            )
        self.game, self.theta, self._changing = game, theta, changing
        self._round = 0
        self._advance()

    def context(self) -> tuple[Tensor, ...]:
        return (self._arms,) if self._changing else ()

    def regret(self, actions: Tensor) -> Tensor:
        mean = self.game.link.mean
        return (mean(self._z.amax(dim=-1)) - mean(self._played(actions)).squeeze(-1)).relu()

    def observe(self, actions: Tensor) -> Tensor:
        means = self.game.link.mean(self._played(actions) + self._shift)
        # One uniform draw decides the reward, so that all policies meet the same luck.
        quantiles = self.uniform(1)
        self._advance()
        if isinstance(self.game.link, Logistic):
            return (quantiles < means).double()
        return torch.as_tensor(stats.poisson.ppf(quantiles, means)).relu()

    def _played(self, actions: Tensor) -> Tensor:
        """Return the `runs x 1` products of the arms and the parameter."""
        if self.game.is_ball:
            return (actions * self.theta(self._round)).sum(dim=-1, keepdim=True)
        return pick(self._z, actions)

    def _advance(self) -> None:
        self._round += 1
        self._arms = self.game.features
        if self._changing:
            self._arms = torch.nn.functional.normalize(self.normal(*self._arms.shape[-2:]), dim=-1)
        theta = self.theta(self._round).unsqueeze(-2)
        # Of all arms in the ball, only the best is needed here.
        z = theta.norm(dim=-1) if self.game.is_ball else (self._arms * theta).sum(dim=-1)
        self._z = z.expand(self.runs, -1)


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
    ranks = 7 * steps % 20  # A fixed shuffle of 0 to 19.
    lengths = 0.3 + 0.7 * ranks / 19 if uneven else torch.ones_like(steps)
    arms = torch.view_as_real(torch.polar(lengths, steps * math.pi / 10))

    def theta(round_: int) -> Tensor:
        return norm * arms.new_tensor([math.cos(angle(round_)), math.sin(angle(round_))])

    return GLBProblem(runs, seed, GLBGame(arms, link, bound), theta)


def random_arms(
    runs: int,
    seed: int,
    d: int,
    k: int,
    changing: bool = False,
    link: str = "logistic",
    norm: float = 3.0,
    bound: float = 4.0,
) -> GLBProblem:
    """Each run draws `k` unit arms, and the direction of its parameter."""
    vectors = unit_vectors(seed, runs, checks.integer("k", k, 1) + 1, d)
    game = GLBGame(vectors[:, 1:], link, bound)
    theta = checks.number("norm", norm) * vectors[:, 0]
    return GLBProblem(runs, seed, game, lambda round_: theta, changing)


def ball(
    runs: int, seed: int, d: int = 3, link: str = "logistic", norm: float = 3.0, bound: float = 4.0
) -> GLBProblem:
    theta = checks.number("norm", norm) * unit_vectors(seed, runs, d)
    return GLBProblem(runs, seed, GLBGame.unit_ball(d, link, bound), lambda round_: theta)


_poisson = partial(circle, link="poisson", norm=1.5, bound=2)
NAMED = {
    "logistic": Named("Success or failure of 20 arms on a circle", circle),
    "poisson": Named("Counts from 20 arms on a circle", _poisson),
    "logistic-uneven": Named("Successes of 20 arms of uneven length", partial(circle, uneven=True)),
    "poisson-uneven": Named("Counts from 20 arms of uneven length", partial(_poisson, uneven=True)),
    "logistic-5d": Named("Successes of 20 random arms in 5-D", partial(random_arms, d=5, k=20)),
    "logistic-20d": Named("Successes of 50 random arms in 20-D", partial(random_arms, d=20, k=50)),
    "logistic-switch": Named(
        "The circle, whose parameter jumps after 500 rounds",
        partial(circle, angle=lambda round_: 0.3 if round_ <= 500 else 2.3),
    ),
    "logistic-rotating": Named(
        "The circle, whose parameter turns by 3 radians in 1,000 rounds",
        partial(circle, angle=lambda round_: 0.3 + 0.003 * round_),
    ),
    "logistic-contextual": Named(
        "10 new random arms in 5-D in every round", partial(random_arms, d=5, k=10, changing=True)
    ),
    "logistic-ball": Named("Successes of any arm in the unit ball in 3-D", ball),
}
