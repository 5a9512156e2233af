"""The named problems, each with the policies that can play it."""

from kids_bo import checks
from kids_bo.experiments.catalogue.continuous import CONTINUOUS
from kids_bo.experiments.catalogue.finite import FINITE
from kids_bo.experiments.catalogue.glb import GLB
from kids_bo.experiments.catalogue.linear import LINEAR
from kids_bo.games import LinearGame
from kids_bo.problems import get
from kids_bo.problems.named import NAMED

_SET_UPS = CONTINUOUS | LINEAR | FINITE | GLB
PROBLEMS = {name: _SET_UPS[name](*named) for name, named in NAMED.items()}


def game_of(name: str) -> LinearGame:
    """Return what the learner is told about a problem with one linear or finite game."""
    if not isinstance(game := getattr(get(name), "game", None), LinearGame):
        raise checks.InputError(
            f"{name!r} is no linear or finite game. Choose a game such as 'dynamic-pricing'."
        )
    return game


def list_problems() -> dict[str, list[str]]:
    """Return the name of each problem, with the names of the policies that can play it."""
    return {name: list(entry.policies) for name, entry in PROBLEMS.items()}
