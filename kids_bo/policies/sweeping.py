"""Baselines for partial monitoring that explore by sweeps over a random observer set.

| Symbol | Shape | Meaning |
|---|---|---|
| `observers` | `runs x k` | The actions in random order. A sweep plays the first `length`. |
| `position` | `runs` | How many of them the sweep under way has played |
| `readings` | `runs x d` | That sweep's sum of `mapsᵀ (observation - its prior mean)` |
| `decoder` | `runs x d x d` | Turns a whole sweep's sum into its least-squares estimate |
| `estimate` | `runs x d` | The estimated parameter, less the prior's centre |
"""

import math
from abc import abstractmethod

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import LinearGame
from kids_bo.ids.sampling import argmax, pick
from kids_bo.policies.linear import LinearPolicy

# An eigenvalue below this share of the largest adds nothing to a rank.
RANK_TOLERANCE = 1e-12


class _Sweeper(LinearPolicy):
    """A sweep plays each observer once, and gives one unbiased estimate of the parameter.

    Readings between sweeps are ignored, and so is a game's drift.
    """

    def __init__(self, game: LinearGame, runs: int, seed: int | None) -> None:
        super().__init__(game, runs, seed)
        self._features = game.features.expand(self.runs, -1, -1)
        self._feedback = game.feedback.expand(self.runs, -1, -1, -1)
        self._centre = game.prior()[0]
        self._expected = self._feedback @ self._centre
        if game.constraint is not None:
            spread = game.constraint.spread
            self._feedback = self._feedback @ spread @ spread.pinverse()
        self._each_run = torch.arange(self.runs, device=game.features.device)
        self._observers, self._length, self._decoder = self._observer_set()
        self._position = torch.zeros_like(self._length)
        self._estimate = self._readings = torch.zeros_like(self._features[:, 0])
        self._greedy = argmax(self._rewards(), self._generator)

    @property
    def estimated_rewards(self) -> Tensor:
        return self._rewards() + self.game.level

    def _rewards(self) -> Tensor:
        return (self._features @ (self._centre + self._estimate).unsqueeze(-1)).squeeze(-1)

    def _estimates(self, context: Tensor | None) -> Tensor:
        return torch.nn.functional.one_hot(self._greedy, self.game.num_actions)

    def _choose(self) -> Tensor:
        observer = pick(self._observers, self._position)[:, 0]
        return torch.where(self._sweeping(), observer, self._greedy)

    @abstractmethod
    def _wants_sweep(self) -> Tensor:
        """Return which of the runs that are between sweeps start one."""

    @abstractmethod
    def _after_round(self, idle: Tensor, finished: Tensor, estimate: Tensor) -> None:
        """Take in the `runs x d` estimates of the sweeps just finished, which are else 0."""

    def _sweeping(self) -> Tensor:
        return (self._position > 0) | (self._wants_sweep() & (self._length > 0))

    def _learn(self, actions: Tensor, observations: Tensor) -> None:
        self._require_asked(actions, self._choose(), "it follows a fixed plan")
        sweeping = self._sweeping()
        maps = self._feedback[self._each_run, actions]
        surprise = observations - self._expected[self._each_run, actions]
        reading = (maps * surprise.unsqueeze(-1)).sum(dim=-2)
        self._readings = self._readings + sweeping.unsqueeze(-1) * reading
        self._position = self._position + sweeping
        finished = sweeping & (self._position == self._length)
        whole = self._readings * finished.unsqueeze(-1)
        estimate = (self._decoder @ whole.unsqueeze(-1)).squeeze(-1)
        self._after_round(~sweeping, finished, estimate)
        self._position = self._position * ~finished
        self._readings = self._readings - whole
        if finished.any():
            greedy = argmax(self._rewards(), self._generator)
            self._greedy = torch.where(finished, greedy, self._greedy)

    def _observer_set(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the observers, the length of a sweep and the decoder.

        It takes actions that read something, in random order, until more would raise no rank.
        """
        reads = self._feedback.flatten(-2).any(dim=-1)
        keys = torch.rand(
            reads.shape, generator=self._generator, device=reads.device, dtype=torch.float64
        )
        order = (keys - reads.double()).argsort(dim=-1)
        scale = self._feedback.abs().amax(dim=(1, 2)).unsqueeze(-2)
        scale = torch.where(scale > 0, scale, 1)
        stacked = self._feedback.flatten(1, 2) / scale
        full_gram = stacked.mT @ stacked
        full_rank = torch.linalg.matrix_rank(full_gram, rtol=RANK_TOLERANCE)
        gram, length = torch.zeros_like(full_gram), torch.zeros_like(full_rank)
        for actions in order.T:
            short = torch.linalg.matrix_rank(gram, rtol=RANK_TOLERANCE) < full_rank
            if not short.any():
                break
            maps = self._feedback[self._each_run, actions] / scale * short[:, None, None]
            gram = gram + maps.mT @ maps
            length = length + short
        return order, length, torch.linalg.pinv(gram, rtol=RANK_TOLERANCE) / scale / scale.mT


class GCB(_Sweeper):
    """Sweeps until the greedy action's lead is clear (Lin, Abrahao, Kleinberg, Lui and Chen 2014).

    Args:
        alpha: After `N` sweeps, a lead is clear above `sqrt(10 noise_var alpha log(t k²) / N)`.
            At the noise variance 0.1 that is the thesis's rule.
    """

    def __init__(
        self, game: LinearGame, runs: int = 1, seed: int | None = None, *, alpha: float = 1.0
    ) -> None:
        super().__init__(game, runs, seed)
        self._threshold = 10 * game.noise_var.max() * checks.number("alpha", alpha, strict=True)
        self._sweeps = self._lead = torch.zeros_like(self._estimate[:, 0])

    def _wants_sweep(self) -> Tensor:
        played = self._round - 1
        level = math.log(max(played, 2)) + 2 * math.log(self.game.num_actions)
        clear = self._sweeps * self._lead.square() > self._threshold * level
        return ~clear & (self._sweeps <= played ** (2 / 3) * level)

    def _after_round(self, idle: Tensor, finished: Tensor, estimate: Tensor) -> None:
        if finished.any():
            self._sweeps = self._sweeps + finished
            share = (finished / self._sweeps.clamp_min(1)).unsqueeze(-1)
            self._estimate = self._estimate.lerp(estimate, share)
            rewards = self._rewards()
            best, greedy = rewards.max(dim=-1)
            twins = (self._features == self._features[self._each_run, greedy, None]).all(dim=-1)
            self._lead = best - rewards.masked_fill(twins, -torch.inf).amax(dim=-1)
            self._lead = torch.where(self._sweeps > 0, self._lead, 0)


class PEGE(_Sweeper):
    """Alternates sweeps with greedy play, in phases `b = 1, 2, ...` (Chaudhuri and Tewari 2016).

    Args:
        schedule: `"worst-case"` takes 2 sweeps and `⌊√b⌋ + 1` greedy rounds in a phase, and
            `"logarithmic"` takes `b + 1` and `⌊exp(b)⌋ + 1`.
    """

    def __init__(
        self,
        game: LinearGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        schedule: str = "worst-case",
    ) -> None:
        super().__init__(game, runs, seed)
        checks.one_of("schedule", schedule, ["worst-case", "logarithmic"])
        self._logarithmic = schedule == "logarithmic"
        # The phases that are over, the sweeps of the present one, and the greedy rounds still due.
        self._phases = self._sweeps = self._rest = torch.zeros_like(self._estimate[:, 0])
        # The sum of the estimates from those sweeps.
        self._total = torch.zeros_like(self._estimate)

    def _wants_sweep(self) -> Tensor:
        return self._rest <= 0

    def _after_round(self, idle: Tensor, finished: Tensor, estimate: Tensor) -> None:
        phase = self._phases + 1
        sweeps, rest = (phase + 1, phase.exp()) if self._logarithmic else (2, phase.sqrt())
        self._sweeps, self._total = self._sweeps + finished, self._total + estimate
        done = self._sweeps == sweeps
        mean = self._total / self._sweeps.clamp_min(1).unsqueeze(-1)
        self._estimate = self._estimate.lerp(mean, (done / phase).unsqueeze(-1))
        self._rest = torch.where(done, rest.floor() + 1, self._rest - idle.double())
        self._phases, self._sweeps = self._phases + done, self._sweeps * ~done
        self._total = self._total * ~done.unsqueeze(-1)
