"""The policies that play the generalized linear bandits."""

from functools import partial

from kids_bo.experiments.catalogue.entry import Entry, Maker, SetUp, on_game
from kids_bo.policies import GLMUCB, IDS, OFUGLB, ECOLog, EllipsoidUCB
from kids_bo.policies.glb.optimistic import EllipsoidEI
from kids_bo.problems.glb import circle


def glb_entry(summary: str, problem: Maker, discount: float = 1.0) -> Entry:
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
        "ucb": player(EllipsoidUCB),
        "ei": player(EllipsoidEI),
    }
    if discount < 1:
        players |= {"ids-undiscounted": on_game(IDS), "ofuglb-undiscounted": on_game(OFUGLB)}
    return Entry(summary, problem, players)


def kappa_entry(norm: float) -> Entry:
    """Set up the uneven circle. A longer parameter flattens the link, and so raises κ."""
    return glb_entry("", partial(circle, norm=norm, bound=norm + 1, uneven=True))


def _with_new_arms(summary: str, problem: Maker) -> Entry:
    """Set up fewer rounds and runs, since each round adds an arm to the loss and so costs more."""
    return glb_entry(summary, problem)._replace(rounds=500, runs=10)


# Where the parameter changes, a reading's weight falls by this factor in each round.
_forgetful = partial(glb_entry, discount=0.99)

# The problems whose policies or size do not follow from their kind.
SPECIAL: dict[str, SetUp] = {
    "logistic-switch": _forgetful,
    "logistic-rotating": _forgetful,
    "logistic-contextual": _with_new_arms,
    "logistic-ball": _with_new_arms,
}
