"""The catalogue's generalized linear bandits."""

from collections.abc import Callable
from functools import partial
from typing import Any

from kids_bo.experiments.catalogue.entry import Entry, on_game
from kids_bo.policies import GLMUCB, IDS, OFUGLB, ECOLog, EllipsoidUCB
from kids_bo.problems.glb import circle, random_arms


def glb_entry(summary: str, problem: Callable[..., Any], discount: float = 1.0) -> Entry:
    player = partial(on_game, discount=discount)
    players = {
        "ids": player(IDS),
        "ids-logdet": player(IDS, gain="logdet"),
        "ofuglb": player(OFUGLB),
        "ofuglb-likelihood-ratio": player(OFUGLB, confidence="likelihood-ratio"),
        "ofuglb-convex": player(OFUGLB, confidence="convex"),
        "ellipsoid": player(EllipsoidUCB),
        "ecolog": player(ECOLog),
        "ecolog-ts": player(ECOLog, thompson=True),
        "glm-ucb": player(GLMUCB),
        "glm-ucb-provable": player(GLMUCB, beta="provable"),
    }
    undiscounted = {"ids-undiscounted": on_game(IDS), "ofuglb-undiscounted": on_game(OFUGLB)}
    return Entry(summary, problem, players | undiscounted if discount < 1 else players)


def kappa_entry(norm: float) -> Entry:
    return glb_entry("", partial(circle, norm=norm, bound=norm + 1, uneven=True))


poisson = partial(circle, link="poisson", norm=1.5, bound=2)

GLB_PROBLEMS = {
    "logistic": glb_entry("Success or failure of 20 arms on a circle", circle),
    "poisson": glb_entry("Counts from 20 arms on a circle", poisson),
    "logistic-uneven": glb_entry(
        "Successes of 20 arms of uneven length", partial(circle, uneven=True)
    ),
    "poisson-uneven": glb_entry(
        "Counts from 20 arms of uneven length", partial(poisson, uneven=True)
    ),
    "logistic-5d": glb_entry("Successes of 20 random arms in 5-D", partial(random_arms, d=5, k=20)),
    "logistic-20d": glb_entry(
        "Successes of 50 random arms in 20-D", partial(random_arms, d=20, k=50)
    ),
    "logistic-switch": glb_entry(
        "The circle, whose parameter jumps after 500 rounds",
        partial(circle, angle=lambda round_: 0.3 if round_ <= 500 else 2.3),
        discount=0.99,
    ),
    "logistic-rotating": glb_entry(
        "The circle, whose parameter turns by 3 radians in 1,000 rounds",
        partial(circle, angle=lambda round_: 0.3 + 0.003 * round_),
        discount=0.99,
    ),
    "logistic-contextual": glb_entry(
        "10 new random arms in 5-D in every round", partial(random_arms, d=5, k=10, changing=True)
    )._replace(rounds=500, runs=10),
}
