"""The problems that have names, which `get`, `compare` and `kids-bo list` know."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from inspect import Parameter, signature
from typing import Any

from kids_bo import checks
from kids_bo.problems.actions import guarded
from kids_bo.problems.base import Named, Problem

# Each of these files ends in a table `NAMED` of its problems. To add a problem, list its file here.
FILES = [
    "camelback",
    "laser",
    "peaks",
    "quadrature",
    "beamline",
    "ares",
    "functions",
    "linear",
    "outcomes",
    "contextual",
    "glb",
]
NAMED: dict[str, Named] = {
    name: named
    for file in FILES
    for name, named in import_module(f"kids_bo.problems.{file}").NAMED.items()
}
# A maker that takes `**options` hands these settings on to its linear game.
GAME_SETTINGS = "noise_var", "norm_bound", "prior_var"


def get(name: str, runs: int = 1, seed: int = 0, **settings: Any) -> Problem:
    """Return a problem that `kids-bo list` names.

    Args:
        runs: The number of independent plays.
        seed: Draws their instances and noise.
        settings: Change the problem. An unknown one is refused, with a list of those that it has.
    """
    make = NAMED[checks.one_of("problem", name, NAMED)].make
    checks.named(f"get({name!r}, ...)", settings, (), _settings_of(make))
    problem = guarded(make(checks.integer("runs", runs, 1), checks.seed(seed), **settings))
    problem.catalogued = name
    problem.recipe = partial(get, name, **settings)
    return problem


def _settings_of(make: Callable[..., Problem]) -> list[str]:
    """Return the keywords that a maker takes after the number of runs and the seed."""
    _runs, _seed, *parameters = signature(make).parameters.values()
    names = [each.name for each in parameters if each.kind is not Parameter.VAR_KEYWORD]
    takes_options = len(names) < len(parameters)
    return [*names, *GAME_SETTINGS] if takes_options else names
