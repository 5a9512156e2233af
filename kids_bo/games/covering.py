"""Sequential solvers of the lower bound, for a known parameter (Kirschner 2021, chapter 4).

With finitely many alternatives the bound is a covering programme (Eq. 4.2): the plays must gather
enough evidence against each one. Both solvers weigh the alternatives by exponential weights.

| Symbol | Shape | Meaning |
|---|---|---|
| `alternatives` | `n x d` | Other parameters than the true one |
| `divergences` | `n x k` | The evidence against an alternative from one play of an action |
| `allocation` | `k` | The plays so far |
| `rate` | | The evidence that is needed against each alternative |
| `eta` | | How fast an alternative's weight falls with the evidence against it |
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games.bounds import true_gaps
from kids_bo.games.linear import LinearGame
from kids_bo.ids.distribution import minimize_ratio


class Covering:
    """Keeps the evidence that an allocation has gathered, in units of the most from one play."""

    def __init__(self, game: LinearGame, theta: Any, alternatives: Any, rate: float) -> None:
        self.gaps = true_gaps(game, theta)
        d = game.features.shape[-1]
        alternatives = checks.tensor("alternatives", alternatives, ("n", d)).to(self.gaps)
        shifts = alternatives - checks.tensor("theta", theta).to(self.gaps)
        divergences = (game.feedback @ shifts.T).square().sum(dim=-2).T / (2 * game.noise_var)
        optimal = self.gaps == 0
        # An optimal action's plays are free, so they refute any alternative that they can see.
        refuted = divergences[:, optimal].sum(dim=-1) > 1e-12 * divergences.sum(dim=-1)
        rivals = _has_another_optimum(alternatives @ game.features.T, self.gaps) & ~refuted
        if (rivals & ~divergences.any(dim=-1)).any():
            raise checks.InputError(
                "Each alternative must change some action's feedback, but one does not, so the "
                "lower bound is infinite. Remove it, or add an action that reads it."
            )
        divergences = divergences[rivals] * ~optimal
        unit = float(divergences.max()) if rivals.any() else 1.0
        self._divergences = divergences / unit
        self._rate = checks.number("rate", rate, strict=True) / unit
        self._eta = math.sqrt(2 * math.log(max(len(divergences), 1)) / (self._rate + 1))
        self.allocation = torch.zeros_like(self.gaps)

    def gains(self) -> Tensor | None:
        """Return each action's weighted evidence, or `None` once there is enough."""
        evidence = self._divergences @ self.allocation
        if (evidence > self._rate).all():
            return None
        return (-self._eta * evidence).softmax(dim=0) @ self._divergences


def _has_another_optimum(rewards: Tensor, gaps: Tensor) -> Tensor:
    """Return in which rows of `n x k` rewards an action with a gap catches up with all without."""
    best = rewards[:, gaps == 0].amax(dim=-1, keepdim=True)
    # The nearest alternatives lie on the border of the optimal cell, so a tie counts.
    catches_up = rewards - best >= -1e-6 * gaps
    return (catches_up & (gaps > 0)).any(dim=-1)


def primal_dual(game: LinearGame, theta: Any, alternatives: Any, rate: float) -> Tensor:
    """Always play the action with the most evidence for its regret (Algorithm 3).

    Args:
        game: A game with one set of actions.
        theta: The true `(d,)` parameter.
        alternatives: `n x d` other parameters. Those under which no other action catches up with
            the optimal one are dropped, and so are those that the optimal one itself refutes.
        rate: The evidence needed against each, in nats. `log n` serves a horizon `n`.

    Returns:
        `(k,)` plays of the suboptimal actions. Their regret over `rate` tends to the lower bound.
    """
    covering = Covering(game, theta, alternatives, rate)
    while (gains := covering.gains()) is not None:
        covering.allocation[(gains / covering.gaps).nan_to_num(0).argmax()] += 1
    return covering.allocation


def oracle_ids(
    game: LinearGame,
    theta: Any,
    alternatives: Any,
    rate: float,
    horizon: int,
    error: Callable[[int], float] = lambda round_: round_**-0.5,
) -> Tensor:
    """Play IDS on the true gaps plus an error (Algorithm 4), and return the `(k,)` expected plays.

    Args:
        game, theta, alternatives, rate: As for `primal_dual`.
        horizon: The number of rounds. If they are too few, the evidence stays short of `rate`.
        error: What is added to all gaps in a round, counted from 1.
    """
    covering = Covering(game, theta, alternatives, rate)
    for played in range(checks.integer("horizon", horizon, 1)):
        if (gains := covering.gains()) is None:
            covering.allocation[covering.gaps.argmin()] += horizon - played
            break
        gaps = covering.gaps + checks.number("error", error(played + 1), strict=True)
        covering.allocation += minimize_ratio(gaps, gains, "exact", 2.0, None)
    return covering.allocation
