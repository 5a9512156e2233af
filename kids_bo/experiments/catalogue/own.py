"""A user's own problem, game and policies, as entries of the one loop."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.experiments.catalogue.continuous import box_entry
from kids_bo.experiments.catalogue.entry import Entry, Maker, Player, on_game
from kids_bo.experiments.catalogue.finite import contextual_entry, finite_entry
from kids_bo.experiments.catalogue.glb import glb_entry
from kids_bo.experiments.catalogue.index import PROBLEMS
from kids_bo.experiments.catalogue.linear import BASELINES
from kids_bo.experiments.catalogue.outside import Acquiring
from kids_bo.games import ContextualGame, FiniteGame, GLBGame, LinearGame
from kids_bo.policies import IDS, UCB, ContextualIDS, ThompsonSampling
from kids_bo.problems import Problem
from kids_bo.problems.actions import checked_actions
from kids_bo.problems.contextual import ContextualProblem
from kids_bo.problems.functions import FunctionProblem
from kids_bo.problems.glb import GLBProblem
from kids_bo.problems.linear import LinearProblem
from kids_bo.problems.outcomes import OutcomeProblem


def problem_entry(problem: Problem) -> Entry:
    """Give a problem the policies of its name, or else the usual ones for its kind."""
    game = getattr(problem, "game", None)
    if problem.catalogued and not isinstance(problem, FunctionProblem):
        entry = PROBLEMS[problem.catalogued]._replace(problem=problem.recipe)
    elif game is None:
        _try_out(problem)
        entry = box_entry("", problem.recipe, problem.drifts)
    else:
        _try_out(problem)
        entry = _usual_entry(game, problem.recipe)
    if not (problem.drifts and _can_drift(game)):
        return entry
    ids = ContextualIDS if isinstance(game, ContextualGame) else IDS
    aware = {"ids": on_game(ids, drift=True), "ucb-bias-model": on_game(UCB, drift=True)}
    return entry._replace(policies={**entry.policies, **aware})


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
        return finite_entry("", partial(OutcomeProblem, game=game, theta=theta))
    theta = checks.tensor("theta", theta, (d,)).detach()
    _check_plausible(game, theta)
    problem: Maker
    if isinstance(game, GLBGame):
        problem = partial(GLBProblem, game=game, theta=lambda round_: theta)
    elif game.drift_var is not None:
        raise checks.InputError(
            "compare draws readings without a bias, but the game has drift. Leave out with_drift, "
            "or draw them yourself, between ask and tell."
        )
    elif isinstance(game, ContextualGame):
        problem = partial(ContextualProblem, game=game, theta=theta)
    else:
        problem = partial(LinearProblem, game=game, theta=theta)
    entry = _usual_entry(game, problem)
    return entry if game.runs is None else entry._replace(runs=game.runs, batch=game.runs)


def _usual_entry(game: Any, problem: Maker) -> Entry:
    kinds = {FiniteGame: finite_entry, GLBGame: glb_entry, ContextualGame: contextual_entry}
    for kind, set_up in kinds.items():
        if isinstance(game, kind):
            return set_up("", problem)
    return Entry("", problem, {"ids": on_game(IDS), "ts": on_game(ThompsonSampling), **BASELINES})


def _try_out(problem: Any) -> None:
    """Play a round of two runs, so that a mistake in a user's problem gets its own message."""
    name, trial = type(problem).__name__, problem.recipe(2, 0)
    shapes: dict[str, tuple[int, ...]]
    if hasattr(trial, "game"):
        actions, shapes = torch.zeros(2, dtype=torch.long), {"regret": (2,)}
    elif not hasattr(trial, "bounds"):
        raise checks.InputError(
            f"{name} must have 2 x d bounds or a game, but has neither. Set one as an attribute."
        )
    elif trial.context():
        raise checks.InputError(
            f"{name} has bounds and a context, but only policies on a game are shown one. Leave "
            "out context, or give it a ContextualGame."
        )
    else:
        actions = checks.bounds(trial.bounds).mean(dim=0).repeat(2, 1)
        shapes = {"regret": (2,), "observe": (2, 1)}
    if getattr(getattr(trial, "game", None), "is_ball", False):
        actions = trial.game.features[:1].repeat(2, 1)
    for method, shape in shapes.items():
        result = getattr(trial, method)(actions)
        if not isinstance(result, Tensor) or result.shape != shape:
            item = "a row" if len(shape) == 2 else "one value"
            raise checks.InputError(
                f"For two runs, {name}.{method} must return a tensor of shape {shape}, but gave "
                f"{result!r:.80}. Return {item} for each run."
            )
    if not (trial.regret(actions) >= -1e-6).all():
        raise checks.InputError(
            f"{name}.regret must be at least 0, but gave {trial.regret(actions).tolist()}. Return "
            "the best reward less that of the action."
        )


def _can_drift(game: Any) -> bool:
    return isinstance(game, LinearGame) and not isinstance(game, FiniteGame)


def own_players(entry: Entry, policies: Mapping[str, Any]) -> dict[str, Player]:
    """Check named policies: the entry's own names, acquisitions, or functions of a game."""
    players: dict[str, Player] = {}
    has_game = hasattr(entry.problem(entry.runs, 0), "game")
    for name, policy in checks.named("policies", policies, ()).items():
        # A spreadsheet would take some other names for formulas, and a legend would drop some.
        if not (name[0].isalnum() and (callable(policy) or isinstance(policy, str | Acquiring))):
            raise checks.InputError(
                "policies must map names that start with a letter or digit to classes or functions "
                f"of (game, runs, seed), but has {name!r}: {policy!r:.60}. Pass for example "
                "{'mine': functools.partial(IDS, gain='logdet'), 'ucb': 'ucb'}."
            )
        if isinstance(policy, str):
            players[name] = entry.policies[checks.one_of("policy", policy, entry.policies)]
        elif isinstance(policy, Acquiring) == has_game:
            raise checks.InputError(
                f"{name!r} is an acquisition, which needs a continuous problem, but this one has "
                "finitely many actions. Choose for example 'branin' or 'camelback-drift-fitted'."
                if has_game
                else f"{name!r} needs a problem with a game, but this one is continuous. Wrap a "
                "function that builds an acquisition in from_acquisition."
            )
        elif isinstance(policy, Acquiring):
            players[name] = policy.player(entry)
        else:
            players[name] = partial(_Checked, name, policy)
    return players


class _Checked:
    """A user's policy, whose actions are checked before a problem sees them."""

    def __init__(self, name: str, policy: Callable[..., Any], problem: Any, seed: int) -> None:
        self._what, self._problem = f"The actions of {name!r}", problem
        self._policy, self.game = _on_our_model(policy, problem, seed)
        self.tell = self._policy.tell

    def ask(self, *context: Tensor) -> Tensor:
        return self._checked(self._policy.ask(*context))

    def recommend(self, *context: Tensor) -> Tensor | None:
        recommend = getattr(self._policy, "recommend", None)
        return recommend and self._checked(recommend(*context))

    def _checked(self, actions: Any) -> Tensor:
        return checked_actions(self._what, self._problem, actions)


def _on_our_model(policy: Callable[..., Any], problem: Any, seed: int) -> tuple[Any, Any]:
    """Return a policy and its game, which models any drift as ours do, unless that is refused."""
    if problem.drifts and _can_drift(problem.game):
        with suppress(checks.InputError):
            return policy(game := problem.game.with_drift(), problem.runs, seed), game
    return policy(problem.game, problem.runs, seed), problem.game


def _check_plausible(game: LinearGame | GLBGame, theta: Tensor) -> None:
    """Policies believe the game, so a truth that it rules out would only make them look bad."""
    if (constraint := getattr(game, "constraint", None)) is not None:
        offset = theta - constraint.centre
        across = offset - constraint.spread @ (constraint.spread.pinverse() @ offset)
        if (constraint.slack(theta) < -1e-5).any() or across.norm() > 1e-5 * theta.norm():
            raise checks.InputError(
                f"theta must lie in the game's constraint, but is {theta.tolist()}. Widen that."
            )
    elif (norm := float(theta.norm())) > 2 * game.norm_bound:
        warnings.warn(
            f"theta has the length {norm:.3g}, far beyond the game's norm_bound of "
            f"{game.norm_bound:g}, so policies will explore too little. Raise norm_bound.",
            stacklevel=5,
        )
