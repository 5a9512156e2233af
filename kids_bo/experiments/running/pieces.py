"""A comparison falls into pieces, whose results depend on neither where nor when they run."""

import copy
import io
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from kids_bo import checks
from kids_bo.experiments.catalogue.entry import Entry
from kids_bo.experiments.running.loop import Policy, Trace, play
from kids_bo.policies.ids import compile_if_possible
from kids_bo.problems.base import Problem

# The threads of one process play their pieces in turn, since torch's settings are shared.
_TURN = threading.Lock()


class Piece(NamedTuple):
    """One policy's play of one batch of runs, which are the `entry`'s."""

    entry: Entry
    policy: str
    seed: int
    batch: int = 0
    device: str = "cpu"
    record: bool = False
    compile: bool = False

    def problem(self) -> Problem:
        problem_seed, _ = self._seeds()
        problem = self.entry.problem(self.entry.runs, problem_seed)
        problem.rounds = self.entry.rounds
        return problem

    def set_up(self) -> tuple[Problem, Policy]:
        """Return a fresh problem, and the policy that is ready to play it."""
        _, policy_seed = self._seeds()
        problem = self.problem()
        player = self.entry.policies[self.policy]
        policy = player(_seen_on(self.device, problem), policy_seed)
        if self.compile:
            compile_if_possible(policy)
        return problem, policy

    def play(self, on_round: Callable[[], object] = lambda: None) -> Trace:
        with _alone():
            return play(*self.set_up(), self.entry.rounds, on_round, self.record)

    def _seeds(self) -> list[int]:
        """Return the seeds of the problem and the policy. Each batch takes the next two."""
        up_to_ours = np.random.SeedSequence(self.seed).generate_state(2 * (self.batch + 1))
        return up_to_ours[-2:].tolist()


def pieces_of(
    entry: Entry, seed: int, device: str, record: bool = False, compile: bool = False
) -> list[Piece]:
    batches = np.array_split(range(entry.runs), math.ceil(entry.runs / entry.batch))
    return [
        Piece(entry._replace(runs=len(runs)), policy, seed, batch, device, record, compile)
        for policy in entry.policies
        for batch, runs in enumerate(batches)
    ]


def _seen_on(device: str, problem: Any) -> Any:
    """Return the problem with its game on a device.

    The truth stays on the CPU, so that all devices meet the same noise.
    """
    if device == "cpu":
        return problem
    if not hasattr(problem, "game"):
        raise checks.InputError(
            f"device={device!r} needs a problem with a game, whose runs are batched. This one "
            "fits a small model for each run, on the CPU. Leave out the device."
        )
    checks.device(device)
    # Saving and loading finds every tensor of the game, however deep it lies.
    buffer = io.BytesIO()
    torch.save(problem.game, buffer)
    buffer.seek(0)
    seen = copy.copy(problem)
    seen.game = torch.load(buffer, partial(_moved, device), weights_only=False)
    return seen


def _moved(device: str, storage: Any, origin: str) -> Any:
    return storage.to(device=torch.device(device))


@contextmanager
def _alone() -> Iterator[None]:
    """Let one piece play at a time, on one thread and with torch's own default dtype.

    Rounding depends on those settings, and BoTorch draws from a generator that threads share.
    """
    with _TURN:
        threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
        torch.set_num_threads(1)
        torch.set_default_dtype(torch.float32)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
            torch.set_default_dtype(dtype)
