"""The catalogue's finite and contextual games."""

from collections.abc import Callable
from functools import partial
from typing import Any

from kids_bo.experiments.catalogue.entry import Entry, Player, on_game
from kids_bo.games import FiniteGame, classics
from kids_bo.policies import IDS, UCB, ContextualIDS, ExploreThenCommit, Greedy, ThompsonSampling
from kids_bo.problems import contextual
from kids_bo.problems.outcomes import OutcomeProblem


def explore_then_commit(factor: float = 1.0) -> Player:
    """It is told the number of rounds `n`, and explores for `factor * n ** (2/3)`."""
    return lambda problem, seed: ExploreThenCommit(
        problem.game, problem.runs, seed, explore=round(factor * problem.rounds ** (2 / 3))
    )


def finite_entry(summary: str, game: Callable[[], FiniteGame], **options: Any) -> Entry:
    players = {
        "ids": on_game(IDS),
        "ids-logdet": on_game(IDS, gain="logdet"),
        "etc": explore_then_commit(),
        "greedy": on_game(Greedy),
        "ts": on_game(ThompsonSampling),
    }

    def problem(runs: int, seed: int) -> OutcomeProblem:
        return OutcomeProblem(runs, seed, game(), **options)

    return Entry(summary, problem, players, 2000, 100)


def contextual_entry(summary: str, problem: Callable[..., Any]) -> Entry:
    players = {
        "ids": on_game(ContextualIDS),
        "ids-logdet": on_game(ContextualIDS, gain="logdet"),
        "ids-conditional": on_game(IDS),
        "ucb": on_game(UCB),
        "ts": on_game(ThompsonSampling),
        "greedy": on_game(Greedy),
    }
    return Entry(summary, problem, players, 2000)


FINITE_PROBLEMS = {
    "apple-tasting": finite_entry("Sell an apple unseen, or taste it", classics.apple_tasting),
    "label-efficient": finite_entry("Guess a label blindly, or buy it", classics.label_efficient),
    "dynamic-pricing": finite_entry(
        "Three prices, and only whether each sale was made", classics.dynamic_pricing
    ),
    "bernoulli-bandit": finite_entry(
        "Three coins, as a finite game", partial(classics.bernoulli_bandit, 3), bits=3
    ),
    "finite-dueling": finite_entry(
        "Duels of three coins, as a finite game", partial(classics.finite_dueling, 3), bits=3
    ),
    "blind-choice": finite_entry(
        "No feedback, but one action that is always better", classics.blind_choice
    ),
    "random-contexts": contextual_entry(
        "5 contexts of 20 random arms in 4-D", contextual.random_contexts
    ),
    "other-context": contextual_entry(
        "A choice whose answer only another context can teach", contextual.other_context
    ),
    "air-quality": contextual_entry(
        "Traffic plans by the weather, read by simulated stations", contextual.air_quality
    ),
    "ice-cream-survey": contextual_entry(
        "Sell a recipe, or give it away for a rating; the ratings are synthetic",
        partial(contextual.ice_cream, survey=True),
    ),
    "ice-cream-bandit": contextual_entry(
        "The same, where every sale is rated", partial(contextual.ice_cream, survey=False)
    ),
}
