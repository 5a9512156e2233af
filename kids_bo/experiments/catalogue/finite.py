"""The policies that play the finite and contextual games."""

from kids_bo.experiments.catalogue.entry import Entry, Maker, Player, on_game
from kids_bo.experiments.catalogue.linear import BASELINES
from kids_bo.policies import IDS, ContextualIDS, ExploreThenCommit, Greedy, ThompsonSampling


def explore_then_commit(factor: float = 1.0) -> Player:
    """Return a player that explores for `factor * n ** (2/3)` of the problem's `n` rounds."""
    return lambda problem, seed: ExploreThenCommit(
        problem.game, problem.runs, seed, explore=round(factor * problem.rounds ** (2 / 3))
    )


def finite_entry(summary: str, problem: Maker) -> Entry:
    players = {
        "ids": on_game(IDS),
        "ids-logdet": on_game(IDS, gain="logdet"),
        "etc": explore_then_commit(),
        "greedy": on_game(Greedy),
        "ts": on_game(ThompsonSampling),
        **BASELINES,
    }
    return Entry(summary, problem, players, rounds=2000, runs=100)


def contextual_entry(summary: str, problem: Maker) -> Entry:
    players = {
        "ids": on_game(ContextualIDS),
        "ids-logdet": on_game(ContextualIDS, gain="logdet"),
        "ids-conditional": on_game(IDS),
        **BASELINES,
        "ts": on_game(ThompsonSampling),
        "greedy": on_game(Greedy),
    }
    return Entry(summary, problem, players, rounds=2000)
