"""SOLID (Tirinzoni, Pirotta, Restelli and Lazaric 2020), as Kirschner (2021) ran it in §5.3.

It seeks the allocation of most reward among those that gather enough evidence, in phases.

| Symbol | Shape | Meaning |
|---|---|---|
| `logits` | `runs x k` | The logarithms of the allocation, which the primal steps move |
| `multiplier` | `runs x 1` | The price of evidence, which the dual steps move |
| `z` | `runs x 1` | A round must gather the evidence `1 / z`. It grows with each phase. |
| `phase_end` | `runs x 1` | The number of explorations at which the phase ends |
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.games import LinearGame
from kids_bo.ids.sampling import draw, pick
from kids_bo.policies.linear import ConfidencePolicy
from kids_bo.policies.radius import Beta, Schedule
from kids_bo.policies.snapshot import Snapshot

# The first phase's length, which is also its `z`.
FIRST_PHASE = 30.0
MAX_MULTIPLIER = 10.0
# The sizes of the primal and the dual step: in the first phase, and in the later ones of SOLID++.
FIRST_RATES = 0.5, 0.1
LATER_RATES = 0.1, 0.5
# SOLID++ measures the evidence as if each action had this much more weight.
EXTRA_WEIGHT = 0.001


class Contest(NamedTuple):
    """The greedy action against the runner-up."""

    now: Snapshot
    difference: Tensor  # runs x d, the greedy action's features less the runner-up's
    exploring: Tensor  # runs x 1, whether the runner-up may still be the better one


class SOLID(ConfidencePolicy):
    """Until the runner-up is ruled out, draws from an allocation that primal-dual steps improve.

    Args:
        beta, delta: As for `UCB`, but `"logarithmic"` by default. The provable radius has
            `delta = 1 / t` by default.
        restart: Whether each phase starts afresh. `False` is SOLID++.

    Attributes:
        allocation: `runs x k` probabilities, for the rounds that explore.
    """

    def __init__(
        self,
        game: LinearGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        beta: Beta | None = None,
        delta: Schedule | None = None,
        restart: bool = True,
    ) -> None:
        delta = _one_over_t if beta == "provable" and delta is None else delta
        super().__init__(
            game, runs, seed, beta="logarithmic" if beta is None else beta, delta=delta
        )
        self._require_bandit()
        self._restart = restart
        # Its constants suppose rewards of size 1.
        self._unit = math.sqrt(game.reading_var) or 1.0
        self._logits = torch.zeros_like(self.estimated_rewards)
        zeros = torch.zeros_like(self._logits[:, :1])
        self._multiplier = self._explorations = zeros
        self._phase = zeros + 1
        self._z = self._phase_end = zeros + FIRST_PHASE
        self._primal_rate, self._dual_rate = (zeros + rate for rate in FIRST_RATES)
        self._contest: Contest | None = None

    @property
    def allocation(self) -> Tensor:
        return self._logits.softmax(dim=-1)

    def _choose(self) -> Tensor:
        now, _, exploring = self._current()
        return torch.where(exploring[:, 0], draw(self.allocation, self._generator), now.greedy)

    def _current(self) -> Contest:
        if self._contest is None:
            self._contest = _contest(Snapshot(self._estimator, self._beta(), self._generator))
        return self._contest

    def _learn(self, actions: Tensor, observations: Tensor) -> None:
        now, difference, exploring = self._current()
        if exploring.any():
            self._step(now, difference, exploring)
        super()._learn(actions, observations)
        self._contest = None

    def _step(self, now: Snapshot, difference: Tensor, exploring: Tensor) -> None:
        """Take one primal and one dual step in the runs that explore."""
        self._explorations = self._explorations + exploring
        beta = self._radius.at(self._round, 1 / self._explorations.clamp_min(1))
        bonus = (beta * now.reward_variance).sqrt() / self._unit
        noise_var = self._estimator.noise_var / self._unit**2
        direction = now.rewards / self._unit + bonus * (1 + self._multiplier / noise_var)
        logits = self._logits + exploring * self._primal_rate * direction
        self._logits = logits.log_softmax(dim=-1)
        slack = self._evidence(now, difference) + (self.allocation * bonus).sum(-1, keepdim=True)
        step = exploring * self._dual_rate * (slack - 1 / self._z)
        self._multiplier = (self._multiplier - step).clamp(0, MAX_MULTIPLIER)
        if (ended := self._explorations >= self._phase_end).any():
            self._next_phase(ended)

    def _evidence(self, now: Snapshot, difference: Tensor) -> Tensor:
        """Return the squared distance to the runner-up's half-space under the allocation."""
        weights = self.allocation if self._restart else self.allocation + EXTRA_WEIGHT
        noise_var = self._estimator.noise_var
        features = now.features * (self.game.norm_bound / self._unit)
        design = features.mT @ ((weights * noise_var.max() / noise_var).unsqueeze(-1) * features)
        design.diagonal(dim1=-2, dim2=-1).add_(1e-9)
        variance = (difference * torch.linalg.solve(design, difference)).sum(-1, keepdim=True)
        lead = (difference * now.mean).sum(dim=-1, keepdim=True) / self.game.norm_bound
        return (lead.square() / variance).nan_to_num(0)

    def _next_phase(self, ended: Tensor) -> None:
        phase = self._phase + 1
        z = (self._z * (phase / (phase - 1)).exp()).floor()
        length = (z * phase.exp()).floor()
        rates = (length.rsqrt(), length.rsqrt()) if self._restart else LATER_RATES
        self._phase = self._phase + ended
        self._z = torch.where(ended, z, self._z)
        self._phase_end = self._phase_end + ended * length
        self._primal_rate = torch.where(ended, rates[0], self._primal_rate)
        self._dual_rate = torch.where(ended, rates[1], self._dual_rate)
        if self._restart:
            self._logits, self._multiplier = self._logits * ~ended, self._multiplier * ~ended


def _contest(now: Snapshot) -> Contest:
    greedy = now.features_of(now.greedy)
    distinct = (now.features != greedy.unsqueeze(-2)).any(dim=-1)
    second = now.argmax(now.rewards.masked_fill(~distinct, -torch.inf))
    lead = pick(now.rewards, now.greedy) - pick(now.rewards, second)
    is_close = lead.square() <= now.beta * pick(now.difference_variance, second)
    return Contest(now, greedy - now.features_of(second), is_close & pick(distinct, second))


def _one_over_t(round_: int) -> float:
    return 1 / max(round_, 2)
