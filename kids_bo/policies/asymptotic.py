"""Asymptotically optimal IDS (Kirschner 2021, Algorithm 5 and §6.5)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import LinearGame
from kids_bo.ids.gaps import gaps_below
from kids_bo.policies.alternatives import Alternatives, in_cells, in_half_spaces
from kids_bo.policies.linear import ConfidencePolicy
from kids_bo.policies.radius import Beta, Schedule
from kids_bo.policies.rule import RatioPolicy
from kids_bo.policies.scores import free_greedy
from kids_bo.policies.snapshot import Snapshot

GAIN_NAMES = ("a-ucb", "a", "a-ucb-cell", "a-cell", "mutual-cell")


class Belief(NamedTuple):
    """All that changes only when a reading is used."""

    now: Snapshot
    alternatives: Alternatives
    nearest: Tensor  # runs x 1, the least squared distance to an alternative


def asymptotic_gain(
    now: Snapshot, alternatives: Alternatives, eta: Tensor | float, optimistic: Tensor | None
) -> Tensor:
    """Return the `runs x k` evidence against a weighted mean of the alternatives (Eq. 6.14).

    Args:
        eta: The rate at which near alternatives outweigh far ones.
        optimistic: The `(runs,)` actions that get a bonus for optimism, or `None` for all.
    """
    shifts, distances = alternatives
    excess = distances - distances.amin(dim=-1, keepdim=True)
    weights = (-eta / 2 * excess).nan_to_num(-torch.inf).exp()
    weights = weights / weights.sum(dim=-1, keepdim=True).clamp_min(1)
    covariance, signals = now.feedback_covariance, now.feedback_under(shifts)
    if covariance.shape[-1] == 1:
        largest_variance = covariance[..., 0, 0]
        signals = signals.squeeze(-2).abs()
    else:
        largest_variance = torch.linalg.eigvalsh(covariance)[..., -1]
        signals = signals.norm(dim=-2)
    bonus = (now.beta * largest_variance.clamp_min(0)).sqrt()
    if optimistic is not None:
        actions = torch.arange(bonus.shape[-1], device=bonus.device)
        bonus = bonus * (actions == optimistic[:, None])
    squares = (signals + bonus.unsqueeze(-1)).square() * weights.unsqueeze(-2)
    return squares.sum(dim=-1) / (2 * now.noise_var.squeeze(-1))


def laplace_information(now: Snapshot, alternatives: Alternatives) -> Tensor:
    """Return Laplace's approximation to the `runs x k` information about the best action.

    Each alternative counts by its chance `q`, times `log(q of the greedy action / q)`.
    """
    shifts, distances = alternatives
    odds = (-distances / 2).exp()
    weights = -torch.special.xlogy(odds, odds) / (1 + odds.sum(dim=-1, keepdim=True))
    squares = now.feedback_under(shifts).square().sum(dim=-2) * weights.unsqueeze(-2)
    return squares.sum(dim=-1) / (2 * now.noise_var.squeeze(-1))


class AsymptoticIDS(ConfidencePolicy, RatioPolicy):
    """Explores by IDS until every other action is ruled out, and else plays the greedy one.

    What it reads in those greedy rounds is discarded, as the analysis requires.

    Args:
        beta, delta: As for `UCB`, but `"logarithmic"` by default. If it is provable, the gaps
            and gains of the `s`-th exploration have `delta = 1 / s²`.
        gain: `"a"` (Eq. 5.6) adds optimism to every action's gain, and `"a-ucb"` (Eq. 5.13) to the
            UCB action's only. With `"-cell"` (Eq. 5.14) an alternative makes its action optimal,
            and not just better than the greedy one. `"mutual-cell"` is Laplace's approximation of
            the mutual information with the best action (§5.1.7).
        eta: The rate at which near alternatives outweigh far ones. The default is Algorithm 5's.
        method: The rule of `ids_distribution`.

    Attributes:
        gaps, gains, distribution: `runs x k` values behind the last `ask`, or `None` before it.
            Where a run exploits, its greedy action has the gap 0.
        explorations: `(runs,)` counts of the readings that were used.
    """

    def __init__(
        self,
        game: LinearGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        beta: Beta | None = None,
        delta: Schedule | None = None,
        gain: str = "a-ucb",
        eta: float | None = None,
        method: str = "approximate",
    ) -> None:
        super().__init__(
            game, runs, seed, beta="logarithmic" if beta is None else beta, delta=delta
        )
        self._gain = checks.one_of("gain", gain, GAIN_NAMES)
        self._eta = None if eta is None else checks.number("eta", eta)
        self._set_rule(method)
        self.explorations = torch.zeros_like(self._estimator.mean[:, 0])
        # The farthest that the nearest alternative has ever been. It sets the default `eta`.
        self._farthest = torch.zeros_like(self.explorations).unsqueeze(-1)
        self._kept_belief: Belief | None = None
        self._kept_exploring: Tensor | None = None
        # Whether `gaps` and `gains` are already those of this belief with all runs exploiting.
        self._settled = False

    def _choose(self) -> Tensor:
        now, alternatives, _ = self._current()
        exploring = self._exploring()
        if self._settled and not exploring.any():
            return now.greedy
        self._settled = not exploring.any()
        bounds = now.upper_bounds if self.game.is_bandit else now.relative_bounds
        gaps = free_greedy(gaps_below(bounds, now.rewards), now.greedy, unless=exploring)
        if self._gain == "mutual-cell":
            gains = laplace_information(now, alternatives)
        else:
            gains = asymptotic_gain(now, alternatives, self._rate(), self._optimistic(now))
        return torch.where(exploring.squeeze(-1), self._draw(gaps, gains), now.greedy)

    def _optimistic(self, now: Snapshot) -> Tensor | None:
        """Return the actions whose gain gets the bonus, or `None` if all do."""
        if "ucb" not in self._gain:
            return None
        if self.game.is_bandit:
            return now.argmax(now.upper_bounds)
        # The UCB action may read nothing, so we take the one that teaches most about its lead.
        return now.argmax(now.information_between(now.rival, now.greedy))

    def _learn(self, actions: Tensor, observations: Tensor) -> None:
        used = self._exploring().squeeze(-1) | (actions != self._current().now.greedy)
        self._kept_exploring = None
        if self.game.drift_var is not None or used.any():
            self._estimator.learn(actions, observations, used)
            self.explorations = self.explorations + used
            self._kept_belief = None
            self._settled = False

    def _current(self) -> Belief:
        if self._kept_belief is None:
            delta = (1 + self.explorations.unsqueeze(-1)) ** -2
            now = Snapshot(self._estimator, self._radius.at(self._round, delta), self._generator)
            alternatives = in_cells(now) if "cell" in self._gain else in_half_spaces(now)
            nearest = alternatives.distances.amin(dim=-1, keepdim=True)
            self._farthest = self._farthest.maximum(nearest)
            self._kept_belief = Belief(now, alternatives, nearest)
        return self._kept_belief

    def _exploring(self) -> Tensor:
        """Return `runs x 1` flags of the runs that have an alternative within the radius."""
        if self._kept_exploring is None:
            self._kept_exploring = self._current().nearest < self._beta()
        return self._kept_exploring

    def _rate(self) -> Tensor | float:
        """Return `eta`, which by default is that of Algorithm 5."""
        if self._eta is not None:
            return self._eta
        return math.log(self.game.num_actions) * (self._farthest / 2).clamp_min(1e-12).rsqrt()
