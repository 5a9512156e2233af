"""The policies that play the finite and contextual games."""

from kids_bo.experiments.catalogue.entry import Entry, Maker, Player, SetUp, on_game
from kids_bo.experiments.catalogue.linear import BASELINES
from kids_bo.policies import IDS, ContextualIDS, ExploreThenCommit, Greedy, ThompsonSampling


def explore_then_commit(factor: float = 1.0) -> Player:
    """It is told the number of rounds `n`, and explores for `factor * n ** (2/3)`."""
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
    return Entry(summary, problem, players, 2000, 100)


def contextual_entry(summary: str, problem: Maker) -> Entry:
    players = {
        "ids": on_game(ContextualIDS),
        "ids-logdet": on_game(ContextualIDS, gain="logdet"),
        "ids-conditional": on_game(IDS),
        **BASELINES,
        "ts": on_game(ThompsonSampling),
        "greedy": on_game(Greedy),
    }
    return Entry(summary, problem, players, 2000)


FINITE: dict[str, SetUp] = {
    **dict.fromkeys(["apple-tasting", "label-efficient", "dynamic-pricing"], finite_entry),
    **dict.fromkeys(["bernoulli-bandit", "finite-dueling", "blind-choice"], finite_entry),
    **dict.fromkeys(["random-contexts", "other-context", "air-quality"], contextual_entry),
    **dict.fromkeys(["ice-cream-survey", "ice-cream-bandit"], contextual_entry),
}
