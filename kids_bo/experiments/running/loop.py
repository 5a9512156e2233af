"""The one loop, in which a policy plays a problem."""

import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from kids_bo.problems.base import Problem


class Policy(Protocol):
    """Acts for all runs at once. `ask` takes the problem's context, if there is one."""

    @property
    def ask(self) -> Callable[..., Tensor]: ...

    def tell(self, actions: Tensor, observations: Tensor) -> None: ...


class Trace(NamedTuple):
    rounds: list[int]
    regret: Tensor  # runs x len(rounds), cumulative
    seconds_per_round: float  # In the policy, for all runs together.


def kept_rounds(rounds: int) -> set[int]:
    spaced = np.concatenate([np.linspace(1, rounds, 200), np.geomspace(1, rounds, 50)])
    return set(spaced.round().astype(int).tolist())


def play(
    problem: Problem, policy: Policy, rounds: int, on_round: Callable[[], object] = lambda: None
) -> Trace:
    """Play, and keep the regret of a few hundred rounds, so that memory does not grow with time."""
    kept = kept_rounds(rounds)
    total, totals, seconds = torch.zeros(problem.runs, dtype=torch.float64), [], 0.0
    for round_ in range(1, rounds + 1):
        context = problem.context()
        start = time.perf_counter()
        actions = policy.ask(*context).cpu()
        seconds += time.perf_counter() - start
        total = total + problem.regret(actions)
        observations = problem.observe(actions)
        start = time.perf_counter()
        policy.tell(actions, observations)
        seconds += time.perf_counter() - start
        if round_ in kept:
            totals.append(total)
        on_round()
    return Trace(sorted(kept), torch.stack(totals, dim=-1), seconds / rounds)
