"""Finite games, in which each round draws a hidden outcome."""

from torch import Tensor

from kids_bo.games import FiniteGame
from kids_bo.games.classics import all_bits
from kids_bo.ids.sampling import draw, pick
from kids_bo.problems.base import Problem


class OutcomeProblem(Problem):
    """`theta` holds `[runs x] d` distributions. By default each run draws one uniformly or, for
    outcomes that are independent `bits`, the chance of each bit."""

    def __init__(
        self, runs: int, seed: int, game: FiniteGame, theta: Tensor | None = None, bits: int = 0
    ) -> None:
        super().__init__(runs, seed)
        if theta is None and bits:
            theta = (self._uniform(bits, 1) - 1 + all_bits("bits", bits)).abs().prod(dim=-2)
        elif theta is None:
            theta = -(1 - self._uniform(len(game.outcome_names))).log()
        self.game, self.theta = game, (theta / theta.sum(dim=-1, keepdim=True)).expand(runs, -1)
        rewards = self.theta @ game.rewards.T
        self._gaps = rewards.amax(dim=-1, keepdim=True) - rewards

    def observe(self, actions: Tensor) -> Tensor:
        return self.game.signals[actions, draw(self.theta, self._generator)]

    def regret(self, actions: Tensor) -> Tensor:
        return pick(self._gaps, actions).squeeze(-1)
