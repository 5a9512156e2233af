"""What a learner may know about a problem with finitely many actions, and what follows from it."""

from kids_bo.games.bounds import lower_bound, optimal_allocation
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
from kids_bo.games.geometry import alignment_bound, classify, neighbourhood_graph
from kids_bo.games.kernel import kernel_features
from kids_bo.games.linear import LinearGame

__all__ = [
    "LinearGame",
    "alignment_bound",
    "bandit",
    "classify",
    "combinatorial",
    "dueling",
    "full_information",
    "graph_feedback",
    "kernel_features",
    "localized_dueling",
    "lower_bound",
    "neighbourhood_graph",
    "optimal_allocation",
    "oracle_ids",
    "primal_dual",
    "transductive",
]
