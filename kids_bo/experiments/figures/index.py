"""The figures of Kirschner (2021), at its radii and settings where it states them.

Those named `glb` follow Faury's slides on generalized linear bandits.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from kids_bo.experiments.catalogue.entry import Entry, on_game
from kids_bo.experiments.catalogue.glb import glb_entry, kappa_entry
from kids_bo.experiments.catalogue.index import PROBLEMS
from kids_bo.experiments.catalogue.linear import (
    bandit_players,
    confounded_players,
    duel_players,
    noise_players,
)
from kids_bo.experiments.figures.panels import (
    Axis,
    ConfidenceSets,
    Curves,
    GainShares,
    Matrix,
    Panel,
    Size,
    Trend,
)
from kids_bo.policies import IDS, UCB, AsymptoticIDS, ContextualIDS, MaxInP
from kids_bo.problems import linear
from kids_bo.problems.named import NAMED

PROVABLE: dict[str, Any] = {"beta": "provable"}
# The thesis's least squares has the penalty 1, whatever the noise.
RIDGE: dict[str, Any] = {"prior_var": 0.1}


class Plan(NamedTuple):
    """A figure's panels, and its two sizes. The full one is that of its source."""

    panels: list[Panel]
    quick: Size
    full: Size


def chapter_5(title: str, problem: Callable[..., Any]) -> Entry:
    """Set up a bandit with all variants of asymptotic IDS, and their baselines."""
    asymptotic = partial(on_game, AsymptoticIDS, **PROVABLE)
    players = bandit_players(**PROVABLE) | {
        "ids-a-ucb-cell": asymptotic(gain="a-ucb-cell"),
        "ids-a-ucb-exact": asymptotic(method="exact"),
        "ids-a-cell": asymptotic(gain="a-cell"),
        "ids-a-exact": asymptotic(gain="a", method="exact"),
    }
    return Entry(title, partial(problem, **RIDGE), players)


def versus_bayes(title: str, problem: Callable[..., Any]) -> Panel:
    """Compare with the Bayesian policies. They need the prior `N(0, I)`, so all have it."""
    players = bandit_players(**PROVABLE) | {"ids-a-ucb-beta-1": on_game(AsymptoticIDS, beta=1)}
    return Curves(Entry(title, problem, players), "ids-bayes,ts,ids-a-ucb-beta-1,ids-a-ucb,ucb")


def spheres(policy: str, gap: float, outer_std: float) -> Entry:
    """Set up one policy beside UCB, on one instance of the two spheres."""
    players = noise_players(**PROVABLE)
    problem = partial(linear.two_spheres, gap=gap, outer_std=outer_std)
    return Entry("", problem, players).with_only([policy, "ucb"])


def radii_and_rates(entry: Entry) -> Panel:
    """Show the regret of asymptotic IDS by its `beta` and `eta`, with UCB as a last column."""

    def cell(beta: float, eta: Any) -> Entry:
        if eta == "UCB":
            return entry._replace(policies={"ucb": on_game(UCB, beta=beta)})
        ids = on_game(AsymptoticIDS, beta=beta, eta=None if eta == "default" else eta)
        return entry._replace(policies={"ids-a-ucb": ids})

    rows, columns = Axis("beta", [4, 16, 64]), Axis("eta", [0.1, 1, "default", "UCB"])
    return Matrix(f"{entry.summary}: regret", cell, rows, columns)


def contexts(name: str, policies: str, note: str = "") -> Panel:
    """Compare the solvers of contextual IDS on a named problem. The note follows its title."""
    contextual = partial(on_game, ContextualIDS, gain="logdet")
    players = {
        "ids-logdet": contextual(),
        "ids-fw-100": contextual(method="frank-wolfe", steps=100),
        "ids-fw-1000": contextual(method="frank-wolfe", steps=1000),
        "ids-conditional": on_game(IDS, gain="logdet"),
    }
    title = f"{name} ({note})" if note else name
    return Curves(Entry(title, NAMED[name].make, players), policies)


def ice_cream(name: str) -> Panel:
    return contexts(name, "ids-logdet,ids-fw-100,ids-conditional", note="synthetic ratings")


RANDOM = chapter_5("Random arms", linear.random_arms)
OPTIMISM = chapter_5("End of optimism", linear.end_of_optimism)
DUELS = duel_players(**PROVABLE) | {"maxinp": on_game(MaxInP, **PROVABLE)}
NOISES: dict[str, Callable[..., Any]] = {
    "Equal noise": partial(linear.unequal_noise, least=1, most=1),
    "Unequal noise": linear.unequal_noise,
}

FIGURES = {
    "3.1": Plan(
        [
            Matrix(
                f"Regret of ucb less {name}",
                partial(spheres, name),
                Axis("gap", [0.01, 0.1, 0.4]),
                Axis("outer_std", [1, 3, 10]),
            )
            for name in ("ids-logdet-fast", "ids-ucb")
        ],
        quick=Size(500, 20),
        full=Size(1000, 100),
    ),
    "3.2": Plan(
        [
            Curves(
                Entry(title, problem, noise_players(**PROVABLE)),
                "ids,ids-logdet,ids-logdet-fast,ids-logdet-dirac,ids-ucb,ucb,ucb-unweighted",
            )
            for title, problem in NOISES.items()
        ],
        quick=Size(1000, 100),
        full=Size(10**4, 100),
    ),
    "5.2": Plan([GainShares(OPTIMISM)], quick=Size(10**4, 5), full=Size(10**6, 100)),
    "5.3": Plan(
        [Curves(RANDOM, "ids-a-ucb,ids-a,ucb,solid,solid++")],
        quick=Size(2000, 20),
        full=Size(10**5, 100),
    ),
    "5.4": Plan(
        [Curves(OPTIMISM, "ids-a-ucb,ids-a,ucb,solid,solid++", log_time=True)],
        quick=Size(5000, 20),
        full=Size(10**6, 100),
    ),
    "5.5": Plan([radii_and_rates(RANDOM)], quick=Size(1000, 20), full=Size(10**4, 100)),
    "5.6": Plan([radii_and_rates(OPTIMISM)], quick=Size(2000, 20), full=Size(10**6, 100)),
    "5.7": Plan(
        [
            Curves(entry, "ids-a-ucb,ids-a-ucb-cell,ids-a-ucb-exact,ids-a,ids-a-cell,ids-a-exact")
            for entry in (RANDOM, OPTIMISM)
        ],
        quick=Size(1000, 20),
        full=Size(10**5, 100),
    ),
    "5.8": Plan(
        [
            versus_bayes("Random arms", linear.random_arms),
            versus_bayes("End of optimism", linear.end_of_optimism),
        ],
        quick=Size(1000, 20),
        full=Size(10**5, 100),
    ),
    "6.2": Plan(
        [
            Curves(
                Entry("Dueling", partial(linear.dueling, **RIDGE), DUELS),
                "ids-logdet,ids-plausible,gcb,pege-wc,pege-log,maxinp",
            ),
            Curves(
                Entry("Localized dueling", partial(linear.localized_dueling, **RIDGE), DUELS),
                "ids-logdet,ids-plausible,gcb,pege-wc,pege-log",
            ),
        ],
        quick=Size(2000, 20),
        full=Size(10**4, 100),
    ),
    "8.1": Plan(
        [
            contexts("random-contexts", "ids-logdet,ids-fw-100,ids-fw-1000,ids-conditional"),
            ice_cream("ice-cream-survey"),
            ice_cream("ice-cream-bandit"),
        ],
        quick=Size(400, 5),
        full=Size(10**4, 100),
    ),
    "8.2": Plan(
        [
            Curves(
                Entry(
                    f"Confounder: {name}",
                    partial(linear.confounded, confounder=name),
                    confounded_players(delta=0.05, **PROVABLE),
                ),
                "ids,ids-one-point,ucb,bose,semits",
            )
            for name in linear.CONFOUNDERS
        ],
        quick=Size(1000, 10),
        full=Size(10**4, 100),
    ),
    "8.3": Plan(
        [
            Curves(PROBLEMS[name]._replace(summary=name), "ids-two-point,ids-one-point,ucb")
            for name in ("camelback-calibration", "camelback-drift")
        ],
        quick=Size(1000, 5),
        full=Size(1000, 100),
    ),
    "8.4": Plan(
        [
            Curves(PROBLEMS[name]._replace(summary=name), "ids,ids-logdet,ucb")
            for name in ("laser-invasive", "laser-transductive")
        ],
        quick=Size(1000, 10),
        full=Size(10**4, 100),
    ),
    "glb-sets": Plan(
        [ConfidenceSets(glb_entry(name, NAMED[name].make)) for name in ("logistic", "poisson")],
        quick=Size(1000, 1),
        full=Size(10**4, 1),
    ),
    "glb-kappa": Plan(
        [
            Trend(
                "kappa", [kappa_entry(norm) for norm in (2, 4, 6, 8)], "ids,ofuglb,glm-ucb-provable"
            )
        ],
        quick=Size(500, 5),
        full=Size(1000, 100),
    ),
}
