"""A user's own game and policies, as entries of the one loop."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch import Tensor

from kids_bo import checks
from kids_bo.experiments.catalogue.entry import Entry, Player, on_game
from kids_bo.experiments.catalogue.finite import contextual_entry, finite_entry
from kids_bo.experiments.catalogue.glb import glb_entry
from kids_bo.games import ContextualGame, FiniteGame, GLBGame, LinearGame
from kids_bo.games.links import Logistic, Poisson
from kids_bo.policies import IDS, UCB, ThompsonSampling
from kids_bo.problems.contextual import ContextualProblem
from kids_bo.problems.glb import GLBProblem
from kids_bo.problems.linear import LinearProblem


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
        return finite_entry("", lambda: game, theta=checks.distribution("theta", theta, d))
    theta = checks.tensor("theta", theta, (d,)).detach()
    _check_plausible(game, theta)
    if isinstance(game, GLBGame):
        if type(game.link) not in (Logistic, Poisson):
            raise checks.InputError(
                f"compare draws logistic and Poisson rewards, but the link is "
                f"{type(game.link).__name__}. Draw them yourself, between ask and tell."
            )
        entry = glb_entry("", partial(GLBProblem, game=game, theta=lambda round_: theta))
    elif game.drift_var is not None:
        raise checks.InputError(
            "compare draws readings without a bias, but the game has drift. Leave out with_drift, "
            "or draw them yourself, between ask and tell."
        )
    elif isinstance(game, ContextualGame):
        entry = contextual_entry("", partial(ContextualProblem, game=game, theta=theta))
    else:
        players = {"ids": on_game(IDS), "ucb": on_game(UCB), "ts": on_game(ThompsonSampling)}
        entry = Entry("", partial(LinearProblem, game=game, theta=theta), players)
    return entry if game.runs is None else entry._replace(runs=game.runs, batch=game.runs)


def own_players(entry: Entry, policies: Mapping[str, Any]) -> dict[str, Player]:
    """Check named policies: the entry's own names, or functions of a game, runs and a seed."""
    players: dict[str, Player] = {}
    for name, policy in checks.named("policies", policies, ()).items():
        # A spreadsheet would take some other names for formulas, and a legend would drop some.
        if not (name[0].isalnum() and (callable(policy) or isinstance(policy, str))):
            raise checks.InputError(
                "policies must map names that start with a letter or digit to classes or functions "
                f"of (game, runs, seed), but has {name!r}: {policy!r:.60}. Pass for example "
                "{'mine': functools.partial(IDS, gain='logdet'), 'ucb': 'ucb'}."
            )
        if isinstance(policy, str):
            players[name] = entry.policies[checks.one_of("policy", policy, entry.policies)]
        else:
            players[name] = on_game(partial(_Checked, name, policy))
    if any(map(callable, policies.values())) and not hasattr(entry.problem(entry.runs, 0), "game"):
        raise checks.InputError(
            "Policies of your own need a problem with a game, but this one is continuous. "
            f"Choose from: {', '.join(entry.policies)}."
        )
    return players


class _Checked:
    """A user's policy, whose actions are checked before a problem sees them."""

    def __init__(
        self, name: str, policy: Callable[..., Any], game: Any, runs: int, seed: int
    ) -> None:
        self._policy, self._what = policy(game, runs, seed), f"The actions of {name!r}"
        self._limits, self.tell = (game.num_actions, (runs,)), self._policy.tell

    def ask(self, *context: Tensor) -> Tensor:
        return checks.indices(self._what, self._policy.ask(*context), *self._limits)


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
