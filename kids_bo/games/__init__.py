"""What a learner may know about a problem with finitely many actions, and what follows from it.

| Symbol | Shape | Meaning |
|---|---|---|
| `k`, `d`, `m` | | The numbers of actions, of unknowns and of readings that one action gives |
| `θ` | `d` | The unknown parameter |
| `features` | `k x d` | Action `a` earns `features[a] @ θ` |
| `feedback` | `k x m x d` | It shows `feedback[a] @ θ` plus noise |
| lead | `d` | One action's features less another's |
| cell | | The set of parameters under which an action is optimal |
"""

from kids_bo.games.alignment import alignment_bound
from kids_bo.games.bounds import lower_bound, optimal_allocation
from kids_bo.games.classes import Classification, classify, explain, neighbourhood_graph
from kids_bo.games.classics import (
    apple_tasting,
    bernoulli_bandit,
    dynamic_pricing,
    finite_dueling,
    label_efficient,
)
from kids_bo.games.constraints import Ball, Box, Simplex
from kids_bo.games.contextual import ContextualGame
from kids_bo.games.covering import oracle_ids, primal_dual
from kids_bo.games.examples import (
    bandit,
    combinatorial,
    dueling,
    full_information,
    graph_feedback,
    localized_dueling,
    transductive,
)
from kids_bo.games.finite import FiniteGame
from kids_bo.games.glb import GLBGame
from kids_bo.games.kernel import kernel_features
from kids_bo.games.linear import LinearGame
from kids_bo.games.links import Link
from kids_bo.games.matrices import read_game
from kids_bo.games.plots import plot_cells
from kids_bo.games.polytope import Polytope

__all__ = [
    "Ball",
    "Box",
    "Classification",
    "ContextualGame",
    "FiniteGame",
    "GLBGame",
    "LinearGame",
    "Link",
    "Polytope",
    "Simplex",
    "alignment_bound",
    "apple_tasting",
    "bandit",
    "bernoulli_bandit",
    "classify",
    "combinatorial",
    "dueling",
    "dynamic_pricing",
    "explain",
    "finite_dueling",
    "full_information",
    "graph_feedback",
    "kernel_features",
    "label_efficient",
    "localized_dueling",
    "lower_bound",
    "neighbourhood_graph",
    "optimal_allocation",
    "oracle_ids",
    "plot_cells",
    "primal_dual",
    "read_game",
    "transductive",
]
