"""The policies that play the linear games. In each, all that take a radius get the same."""

from functools import partial
from typing import Any

from kids_bo.experiments.catalogue.entry import Entry, Maker, Player, SetUp, on_game
from kids_bo.policies import (
    BOSE,
    EI,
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

BASELINES = {"ucb": on_game(UCB), "ei": on_game(EI)}


def linear_entry(summary: str, problem: Maker) -> Entry:
    policies = {"ids": on_game(IDS), "ts": on_game(ThompsonSampling), **BASELINES}
    return Entry(summary, problem, policies)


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
    """The variants of IDS, but for `ids` itself, have the gap of Algorithm 2 (Kirschner 2021)."""
    interval_ids = partial(on_game, IDS, gap="interval", **radius)
    return {
        "ids": on_game(IDS, **radius),
        "ids-logdet": interval_ids(gain="logdet", method="exact"),
        "ids-logdet-fast": interval_ids(gain="logdet"),
        "ids-logdet-dirac": interval_ids(gain="logdet", method="deterministic"),
        "ids-ucb": interval_ids(gain="ucb"),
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


def camelback_entry(summary: str, problem: Maker, drifts: bool = True) -> Entry:
    policies = {
        "ids": on_game(IDS, drift=drifts),
        "ids-two-point": on_game(TwoPointIDS),
        "ids-one-point": on_game(OnePointIDS),
        **BASELINES,
        "ucb-bias-model": on_game(UCB, drift=True),
    }
    return Entry(summary, problem, policies, batch=10)


def _played_by(policies: dict[str, Player], rounds: int, runs: int = 20) -> SetUp:
    """Return a set-up with these policies, and with the baselines whose names they leave free."""
    lacking = {name: each for name, each in BASELINES.items() if name not in policies}
    return partial(Entry, policies=policies | lacking, rounds=rounds, runs=runs)


_laser = _played_by({"ids": on_game(IDS), "ids-logdet": on_game(IDS, gain="logdet")}, rounds=2000)
_unequal_noise = _played_by(noise_players(), rounds=1000, runs=100)
_confounded = _played_by(confounded_players(), rounds=2000)
_duels = duel_players(beta="practical")

# The problems that are played by the policies of their chapter of the thesis.
SPECIAL: dict[str, SetUp] = {
    "camelback": partial(camelback_entry, drifts=False),
    "camelback-drift": camelback_entry,
    "camelback-calibration": camelback_entry,
    "laser-invasive": _laser,
    "laser-invasive-off-centre": _laser,
    "laser-transductive": _laser,
    "laser-transductive-off-centre": _laser,
    "laser-original-invasive": _laser,
    "laser-original-transductive": _laser,
    "random-arms": _played_by(bandit_players(beta="practical"), rounds=1000, runs=100),
    "unequal-noise": _unequal_noise,
    "two-spheres": _unequal_noise,
    "end-of-optimism": _played_by(bandit_players(beta="logarithmic"), rounds=10_000),
    "dueling": _played_by(_duels | {"maxinp": on_game(MaxInP)}, rounds=2000),
    "localized-dueling": _played_by(_duels, rounds=10_000),
    "confounded-none": _confounded,
    "confounded-repeat": _confounded,
    "confounded-drift": _confounded,
}
