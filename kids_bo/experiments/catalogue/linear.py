"""The catalogue's linear games. In each, all policies that take a radius get the same."""

from functools import partial
from typing import Any

from kids_bo.experiments.catalogue.entry import Entry, Player, on_game
from kids_bo.policies import (
    BOSE,
    GCB,
    IDS,
    PEGE,
    SOLID,
    UCB,
    AsymptoticIDS,
    BayesianIDS,
    MaxInP,
    OnePointIDS,
    SemiTS,
    ThompsonSampling,
    TwoPointIDS,
)
from kids_bo.problems import linear


def bandit_players(**radius: Any) -> dict[str, Player]:
    return {
        "ids": on_game(IDS, **radius),
        "ids-a-ucb": on_game(AsymptoticIDS, **radius),
        "ids-a": on_game(AsymptoticIDS, gain="a", **radius),
        "ids-bayes": on_game(BayesianIDS),
        "ucb": on_game(UCB, **radius),
        "ts": on_game(ThompsonSampling),
        "solid": on_game(SOLID, **radius),
        "solid++": on_game(SOLID, restart=False, **radius),
    }


def noise_players(**radius: Any) -> dict[str, Player]:
    """All but `ids` have the gap of Algorithm 2."""
    chapter = partial(on_game, IDS, gap="interval", **radius)
    return {
        "ids": on_game(IDS, **radius),
        "ids-logdet": chapter(gain="logdet", method="exact"),
        "ids-logdet-fast": chapter(gain="logdet"),
        "ids-logdet-dirac": chapter(gain="logdet", method="deterministic"),
        "ids-ucb": chapter(gain="ucb"),
        "ucb": on_game(UCB, **radius),
        "ucb-unweighted": on_game(UCB, weighted=False, **radius),
        "ts": on_game(ThompsonSampling),
    }


def duel_players(**radius: Any) -> dict[str, Player]:
    return {
        "ids": on_game(IDS, **radius),
        "ids-logdet": on_game(IDS, gain="logdet", **radius),
        "ids-plausible": on_game(IDS, gain="plausible", **radius),
        "ids-a-ucb": on_game(AsymptoticIDS, **radius),
        "ids-bayes": on_game(BayesianIDS),
        "gcb": on_game(GCB),
        "pege-wc": on_game(PEGE),
        "pege-log": on_game(PEGE, schedule="logarithmic"),
    }


def confounded_players(**radius: Any) -> dict[str, Player]:
    return {
        "ids": on_game(TwoPointIDS, **radius),
        "ids-one-point": on_game(OnePointIDS, **radius),
        "ucb": on_game(UCB, **radius),
        "bose": on_game(BOSE),
        "semits": on_game(SemiTS),
    }


def _confounded(confounder: str, bias: str) -> Entry:
    problem = partial(linear.confounded, confounder=confounder)
    return Entry(f"20 random arms in 4-D, {bias}", problem, confounded_players(), 2000)


LINEAR_PROBLEMS = {
    "random-arms": Entry(
        "6 random arms in 2-D", linear.random_arms, bandit_players(beta="practical"), 1000, 100
    ),
    "unequal-noise": Entry(
        "30 random arms in 3-D, with known and unequal noise",
        linear.unequal_noise,
        noise_players(),
        1000,
        100,
    ),
    "two-spheres": Entry(
        "Good noisy arms around slightly worse quiet ones",
        linear.two_spheres,
        noise_players(),
        1000,
        100,
    ),
    "end-of-optimism": Entry(
        "Three arms, of which the worst teaches most",
        linear.end_of_optimism,
        bandit_players(beta="logarithmic"),
        10_000,
    ),
    "dueling": Entry(
        "Duels among 6 random items in 2-D",
        linear.dueling,
        duel_players(beta="practical") | {"maxinp": on_game(MaxInP)},
        2000,
    ),
    "localized-dueling": Entry(
        "Three items in a row, of which only neighbours duel",
        linear.localized_dueling,
        duel_players(beta="practical"),
        10_000,
    ),
    "confounded-none": _confounded("none", "without a bias"),
    "confounded-repeat": _confounded("repeat", "read less the last round's reward"),
    "confounded-drift": _confounded("drift", "read as changes under a steady drift"),
}
