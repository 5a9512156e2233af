"""Turns the `policies` that a user gives to `compare` into players."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from torch import Tensor

from kids_bo import checks
from kids_bo.experiments.catalogue.entry import Entry, Player
from kids_bo.experiments.catalogue.kinds import has_drift_to_model
from kids_bo.experiments.catalogue.outside import Acquiring
from kids_bo.problems.actions import checked_actions


def chosen_players(entry: Entry, policies: Any) -> dict[str, Player]:
    """Return the players for no choice, for names, or for a dict from the user's own labels."""
    if policies is None:
        return dict(entry.policies)
    if are_labelled(policies):
        return _labelled_players(entry, policies)
    players = {name: _named_player(entry, name) for name in _names_in(policies)}
    if not players:
        raise checks.InputError(f"policies is empty. Choose from: {', '.join(entry.policies)}.")
    return players


def are_labelled(policies: Any) -> bool:
    return isinstance(policies, Mapping) and len(policies) > 0


def _is_own(policy: Any) -> bool:
    return callable(policy) or isinstance(policy, Acquiring)


def _names_in(policies: Any) -> list[str]:
    if isinstance(policies, str):
        return [name.strip() for name in policies.split(",") if name.strip()]
    names = [policies] if _is_own(policies) else list(policies)
    if any(map(_is_own, names)):
        raise checks.InputError(
            "A list of policies holds names, but this one has a policy of your own. Pass a "
            "dict that gives each a label, such as {'mine': policy, 'ucb': 'ucb'}."
        )
    return names


def _named_player(entry: Entry, name: str) -> Player:
    return entry.policies[checks.one_of("policy", name, entry.policies)]


def _labelled_players(entry: Entry, policies: Mapping[str, Any]) -> dict[str, Player]:
    players: dict[str, Player] = {}
    has_game = hasattr(entry.problem(entry.runs, 0), "game")
    for label, policy in checks.named("policies", policies, ()).items():
        # A spreadsheet would take some other labels for formulas, and a legend would drop some.
        if not (label[0].isalnum() and (isinstance(policy, str) or _is_own(policy))):
            raise checks.InputError(
                "policies must map names that start with a letter or digit to classes or functions "
                f"of (game, runs, seed), but has {label!r}: {policy!r:.60}. Pass for example "
                "{'mine': functools.partial(IDS, gain='logdet'), 'ucb': 'ucb'}."
            )
        if isinstance(policy, str):
            players[label] = _named_player(entry, policy)
        elif isinstance(policy, Acquiring):
            if has_game:
                raise checks.InputError(
                    f"{label!r} is an acquisition, which needs a continuous problem, but this one "
                    "has finitely many actions. Choose for example 'branin' or "
                    "'camelback-drift-fitted'."
                )
            players[label] = policy.player(entry)
        elif has_game:
            players[label] = partial(_Checked, label, policy)
        else:
            raise checks.InputError(
                f"{label!r} needs a problem with a game, but this one is continuous. Wrap a "
                "function that builds an acquisition in from_acquisition."
            )
    return players


class _Checked:
    """A user's policy, whose actions are checked before a problem sees them."""

    def __init__(self, label: str, build: Callable[..., Any], problem: Any, seed: int) -> None:
        self._checked = partial(checked_actions, f"The actions of {label!r}", problem)
        self._policy, self.game = _on_our_model(build, problem, seed)
        self.tell = self._policy.tell

    def ask(self, *context: Tensor) -> Tensor:
        return self._checked(self._policy.ask(*context))

    def recommend(self, *context: Tensor) -> Tensor | None:
        recommend = getattr(self._policy, "recommend", None)
        return None if recommend is None else self._checked(recommend(*context))


def _on_our_model(build: Callable[..., Any], problem: Any, seed: int) -> tuple[Any, Any]:
    """Return a policy and its game, which models any drift as ours do, unless that is refused."""
    if has_drift_to_model(problem):
        with suppress(checks.InputError):
            game = problem.game.with_drift()
            return build(game, problem.runs, seed), game
    return build(problem.game, problem.runs, seed), problem.game
