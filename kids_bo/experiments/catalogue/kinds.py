"""The usual policies for each kind of problem."""

from typing import Any

from kids_bo.experiments.catalogue.continuous import ares_entry, beamline_entry, box_entry
from kids_bo.experiments.catalogue.entry import Entry, Maker, SetUp, on_game
from kids_bo.experiments.catalogue.finite import contextual_entry, finite_entry
from kids_bo.experiments.catalogue.glb import glb_entry
from kids_bo.experiments.catalogue.linear import linear_entry
from kids_bo.games import ContextualGame, FiniteGame, GLBGame, LinearGame
from kids_bo.policies import IDS, UCB, ContextualIDS
from kids_bo.problems import Problem
from kids_bo.problems.ares import Ares
from kids_bo.problems.beamline import Beamline


def usual_entry(summary: str, problem: Maker, example: Problem) -> Entry:
    """Give a problem the policies of its kind, which an example that it made shows."""
    if hasattr(example, "game"):
        entry = set_up_for(example.game)(summary, problem)
        return with_drift_model(entry, example)
    if isinstance(example, Beamline):
        return beamline_entry(summary, problem)
    if isinstance(example, Ares):
        return ares_entry(summary, problem)
    return box_entry(summary, problem, example.drifts)


def set_up_for(game: LinearGame | GLBGame) -> SetUp:
    if isinstance(game, FiniteGame):
        return finite_entry
    if isinstance(game, ContextualGame):
        return contextual_entry
    if isinstance(game, GLBGame):
        return glb_entry
    return linear_entry


def with_drift_model(entry: Entry, example: Any) -> Entry:
    """If the problem drifts, let `ids` model that, beside a UCB that has the same model."""
    if not has_drift_to_model(example):
        return entry
    ids = ContextualIDS if isinstance(example.game, ContextualGame) else IDS
    return entry.with_policies(
        {"ids": on_game(ids, drift=True), "ucb-bias-model": on_game(UCB, drift=True)}
    )


def has_drift_to_model(problem: Problem) -> bool:
    """Return whether a problem drifts, and has a game to whose readings a bias can be added."""
    game = getattr(problem, "game", None)
    return problem.drifts and isinstance(game, LinearGame) and not isinstance(game, FiniteGame)
