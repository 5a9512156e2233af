"""The time of a round of `IDS` beside a plain NumPy LinUCB loop, and how it scales; one thread."""

import time
from functools import partial

import numpy as np
import torch
import typer
from report import mean_and_error, print_row, ratio
from sizes import size

from kids_bo.experiments.running.loop import play
from kids_bo.games import LinearGame
from kids_bo.policies import IDS, UCB
from kids_bo.problems.linear import LinearProblem, unit_vectors

# Unless the rounds are given, a timing lasts until this many actions are scored in all runs.
SCORED_ACTIONS = 5_000_000
COMPILED = "`IDS`, 100 runs, compiled"
# Each policy, and its number of runs.
ROWS = {
    "`IDS`, 100 runs": (IDS, 100),
    COMPILED: (partial(IDS, compile=True), 100),
    "`IDS`, 1,000 runs": (IDS, 1000),
    "`UCB`, 100 runs": (UCB, 100),
}


def numpy_linucb(seed, rounds):
    """Return the microseconds per round of one run."""
    features, inverse, response = unit_vectors(seed, 50, 5).numpy(), np.eye(5), np.zeros(5)
    noise = 0.1**0.5 * np.random.default_rng(seed).normal(size=rounds)
    start = time.perf_counter()
    for round_ in range(rounds):
        widths = np.sqrt(((features @ inverse) * features).sum(axis=1))
        x = features[np.argmax(features @ (inverse @ response) + 0.4**0.5 * widths)]
        moved = inverse @ x
        inverse -= np.outer(moved, moved) / (1 + x @ moved)
        response += (x[0] + noise[round_]) * x
    return 1e6 * (time.perf_counter() - start) / rounds


def microseconds(policy, runs, k, seed, rounds):
    """Return the microseconds per run and round."""
    rounds = rounds or max(SCORED_ACTIONS // (runs * k), 30)
    problem = LinearProblem(runs, seed, LinearGame(unit_vectors(seed, k, 5)))
    trace = play(problem, policy(problem.game, runs, seed), rounds)
    return 1e6 * trace.seconds_per_round / runs


def main(
    repeats: int = size(8, 2),
    rounds: int | None = size(None, 2),
    compile: bool = size(True, False),
    seed: int = 0,
) -> None:
    """`--no-compile` leaves out the compiled row, whose compiling takes half a minute."""
    torch.set_num_threads(1)
    seeds = range(seed, seed + repeats)
    rows = {title: row for title, row in ROWS.items() if compile or title != COMPILED}
    peer, ours = [], {title: [] for title in rows}
    # The policies take turns, so that a change in the load falls on all of them alike.
    for seed in seeds:
        peer.append(numpy_linucb(seed, rounds or 10_000))
        for title, (policy, runs) in rows.items():
            ours[title].append(microseconds(policy, runs, 50, seed, rounds))
    print_row("d = 5, k = 50", "µs per run and round", "NumPy LinUCB over it", header=True)
    print_row("NumPy LinUCB", mean_and_error(peer), "")
    for title, own in ours.items():
        print_row(title, mean_and_error(own, 2), ratio(peer, own))
    print_row("`IDS`, 100 runs: k", "ns per run, round and action", header=True)
    for k in 100, 1000, 10_000:
        own = [1000 * microseconds(IDS, 100, k, seed, rounds) / k for seed in seeds]
        print_row(f"{k:,}", mean_and_error(own))


if __name__ == "__main__":
    typer.run(main)
