"""The one loop, in which a policy plays a problem."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from kids_bo.problems.base import Problem

# Regrets are kept at so many evenly spaced rounds, and at so many more for a log axis.
EVEN_ROUNDS = 200
LOG_ROUNDS = 50


class Policy(Protocol):
    """Acts for all runs at once. `ask` takes the problem's context, if there is one.

    It may also have `recommend`, which takes the same, and a `game` or a `model_name`.
    """

    @property
    def ask(self) -> Callable[..., Tensor]: ...

    def tell(self, actions: Tensor, observations: Tensor) -> None: ...


class Trace(NamedTuple):
    """What is kept of one policy's play."""

    rounds: list[int]  # Those at which the regrets were kept.
    regret: Tensor  # runs x len(rounds), cumulative
    seconds_per_round: float  # In the policy, for all runs together.
    simple_regret: Tensor  # runs x len(rounds), or NaN if the policy recommends nothing
    model: str
    actions: Tensor | None = None  # runs x all rounds x ..., if they were recorded
    readings: Tensor | None = None

    @classmethod
    def joined(cls, batches: Sequence["Trace"]) -> "Trace":
        """Return the trace of all runs, from those of their batches."""
        tensors = {
            name: torch.cat([getattr(each, name) for each in batches])
            for name, value in batches[0]._asdict().items()
            if isinstance(value, Tensor)
        }
        seconds = sum(each.seconds_per_round for each in batches)
        return batches[0]._replace(seconds_per_round=seconds, **tensors)  # type: ignore[arg-type]


def kept_rounds(rounds: int) -> set[int]:
    even = np.linspace(1, rounds, EVEN_ROUNDS)
    logarithmic = np.geomspace(1, rounds, LOG_ROUNDS)
    return set(np.concatenate([even, logarithmic]).round().astype(int).tolist())


def play(
    problem: Problem,
    policy: Policy,
    rounds: int,
    on_round: Callable[[], object] = lambda: None,
    record: bool = False,
) -> Trace:
    """Play, and keep the regret of a few hundred rounds, so that memory does not grow with time."""
    kept = kept_rounds(rounds)
    seconds = 0.0
    total = torch.zeros(problem.runs, dtype=torch.float64)
    totals, simple_regrets, played = [], [], []
    for round_ in range(1, rounds + 1):
        context = problem.context()
        start = time.perf_counter()
        actions = policy.ask(*context).cpu()
        seconds += time.perf_counter() - start
        total = total + problem.regret(actions)
        observations = problem.observe(actions)
        if record:
            played.append((actions.clone(), observations.reshape(problem.runs, -1).clone()))
        start = time.perf_counter()
        policy.tell(actions, observations)
        seconds += time.perf_counter() - start
        if round_ in kept:
            totals.append(total)
            simple_regrets.append(_simple_regret(problem, policy))
        on_round()
    regret = torch.stack(totals, dim=-1)
    simple_regret = torch.stack(simple_regrets, dim=-1)
    trace = Trace(sorted(kept), regret, seconds / rounds, simple_regret, _model_name(policy))
    if not record:
        return trace
    all_actions, all_readings = (torch.stack(each, dim=1) for each in zip(*played, strict=True))
    return trace._replace(actions=all_actions, readings=all_readings)


def _simple_regret(problem: Problem, policy: Any) -> Tensor:
    """Return the regret that the policy's recommendation would have in the next round."""
    advice = policy.recommend(*problem.context()) if hasattr(policy, "recommend") else None
    if advice is None:
        return torch.full((problem.runs,), torch.nan, dtype=torch.float64)
    return problem.regret(advice.cpu()).double()


def _model_name(policy: Any) -> str:
    game = getattr(policy, "game", None)
    if game is None:
        return getattr(policy, "model_name", "none")
    drift = "" if getattr(game, "drift_var", None) is None else " with drift"
    compiled = ", compiled" if getattr(policy, "_compiled", None) else ""
    return type(game).__name__ + drift + compiled
