"""A user's own problem or game, as an entry of the catalogue."""

import warnings
from functools import partial
from typing import Any

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.experiments.catalogue.entry import Entry, Maker
from kids_bo.experiments.catalogue.index import PROBLEMS, SPECIAL
from kids_bo.experiments.catalogue.kinds import set_up_for, usual_entry, with_drift_model
from kids_bo.games import ContextualGame, FiniteGame, GLBGame, LinearGame
from kids_bo.games.constraints import Constraint
from kids_bo.problems import Problem
from kids_bo.problems.contextual import ContextualProblem
from kids_bo.problems.glb import GLBProblem
from kids_bo.problems.linear import LinearProblem
from kids_bo.problems.outcomes import OutcomeProblem

# With two runs, a result for each run cannot be mistaken for a single one.
TRIAL_RUNS = 2
# Rounding may take a regret this far below 0, or a parameter this far out of its constraint.
REGRET_TOLERANCE = 1e-6
CONSTRAINT_TOLERANCE = 1e-5
# Policies cope with a parameter of up to this multiple of the game's `norm_bound`.
TOLERATED_NORM = 2


def problem_entry(problem: Problem) -> Entry:
    """Give a problem the policies of its name, or else the usual ones for its kind."""
    if problem.catalogued is None:
        _try_out(problem)
    elif problem.catalogued in SPECIAL:
        entry = PROBLEMS[problem.catalogued]._replace(problem=problem.recipe)
        return with_drift_model(entry, problem)
    return usual_entry("", problem.recipe, problem)


def game_entry(game: LinearGame | GLBGame, theta: Any, runs: int | None) -> Entry:
    """Simulate a game under its true parameter, with the usual policies for its kind."""
    if theta is None:
        raise checks.InputError("A game needs its true parameter, but none came. Pass theta=.")
    if game.runs is not None and runs not in (None, game.runs):
        raise checks.InputError(
            f"The game holds actions for {game.runs} runs, but runs is {runs}. Leave it out."
        )
    d = game.features.shape[-1]
    if isinstance(game, FiniteGame):
        theta = checks.distribution("theta", theta, d)
    else:
        theta = checks.tensor("theta", theta, (d,)).detach()
        _check_plausible(game, theta)
    entry = set_up_for(game)("", _simulated(game, theta))
    return entry if game.runs is None else entry._replace(runs=game.runs, batch=game.runs)


def _simulated(game: LinearGame | GLBGame, theta: Tensor) -> Maker:
    """Return the maker of a problem that draws a game's readings."""
    if isinstance(game, FiniteGame):
        return partial(OutcomeProblem, game=game, theta=theta)
    if isinstance(game, GLBGame):
        return partial(GLBProblem, game=game, theta=lambda round_: theta)
    if game.drift_var is not None:
        raise checks.InputError(
            "compare draws readings without a bias, but the game has drift. Leave out with_drift, "
            "or draw them yourself, between ask and tell."
        )
    if isinstance(game, ContextualGame):
        return partial(ContextualProblem, game=game, theta=theta)
    return partial(LinearProblem, game=game, theta=theta)


def _check_plausible(game: LinearGame | GLBGame, theta: Tensor) -> None:
    """Policies believe the game, so a truth that it rules out would only make them look bad."""
    constraint = getattr(game, "constraint", None)
    norm = float(theta.norm())
    if constraint is not None and _breaks(constraint, theta):
        raise checks.InputError(
            f"theta must lie in the game's constraint, but is {theta.tolist()}. Widen that."
        )
    if constraint is None and norm > TOLERATED_NORM * game.norm_bound:
        warnings.warn(
            f"theta has the length {norm:.3g}, far beyond the game's norm_bound of "
            f"{game.norm_bound:g}, so policies will explore too little. Raise norm_bound.",
            stacklevel=5,  # The caller of `compare`.
        )


def _breaks(constraint: Constraint, theta: Tensor) -> bool:
    """Return whether a parameter is past a set's boundary, or off the subspace in which it lies."""
    offset = theta - constraint.centre
    in_subspace = constraint.spread @ (constraint.spread.pinverse() @ offset)
    is_off = (offset - in_subspace).norm() > CONSTRAINT_TOLERANCE * theta.norm()
    is_past = (constraint.slack(theta) < -CONSTRAINT_TOLERANCE).any()
    return bool(is_off or is_past)


def _try_out(problem: Problem) -> None:
    """Play a round, so that a mistake in a user's problem gets its own message."""
    trial = problem.recipe(TRIAL_RUNS, 0)
    actions = _some_action(trial)
    _check_shape(trial, "regret", actions, (TRIAL_RUNS,))
    if not hasattr(trial, "game"):
        _check_shape(trial, "observe", actions, (TRIAL_RUNS, 1))
    regrets = trial.regret(actions)
    if not (regrets >= -REGRET_TOLERANCE).all():
        raise checks.InputError(
            f"{type(trial).__name__}.regret must be at least 0, but gave {regrets.tolist()}. "
            "Return the best reward less that of the action."
        )


def _some_action(trial: Any) -> Tensor:
    """Return for each run the first action of the problem's game, or the middle of its box."""
    name = type(trial).__name__
    if hasattr(trial, "game"):
        if getattr(trial.game, "is_ball", False):
            return trial.game.features[:1].repeat(TRIAL_RUNS, 1)
        return torch.zeros(TRIAL_RUNS, dtype=torch.long)
    if not hasattr(trial, "bounds"):
        raise checks.InputError(
            f"{name} must have 2 x d bounds or a game, but has neither. Set one as an attribute."
        )
    if trial.context():
        raise checks.InputError(
            f"{name} has bounds and a context, but only policies on a game are shown one. Leave "
            "out context, or give it a ContextualGame."
        )
    return checks.bounds(trial.bounds).mean(dim=0).repeat(TRIAL_RUNS, 1)


def _check_shape(trial: Problem, method: str, actions: Tensor, shape: tuple[int, ...]) -> None:
    result = getattr(trial, method)(actions)
    if not isinstance(result, Tensor) or result.shape != shape:
        item = "a row" if len(shape) == 2 else "one value"
        raise checks.InputError(
            f"For two runs, {type(trial).__name__}.{method} must return a tensor of shape {shape}, "
            f"but gave {result!r:.80}. Return {item} for each run."
        )
