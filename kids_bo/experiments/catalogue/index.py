"""The named problems, each with the policies that can play it."""

from collections.abc import Iterator, Mapping
from functools import cache

from kids_bo import checks
from kids_bo.experiments.catalogue import continuous, glb, linear
from kids_bo.experiments.catalogue.entry import Entry
from kids_bo.experiments.catalogue.kinds import usual_entry
from kids_bo.games import LinearGame
from kids_bo.problems import get
from kids_bo.problems.named import NAMED

# A problem that is not among these gets the usual policies of its kind.
SPECIAL = continuous.SPECIAL | linear.SPECIAL | glb.SPECIAL


@cache
def _entry_of(name: str) -> Entry:
    summary, make = NAMED[name]
    if name in SPECIAL:
        return SPECIAL[name](summary, make)
    return usual_entry(summary, make, example=make(1, 0))


class _Catalogue(Mapping[str, Entry]):
    """The entry of each named problem. It is made on first use, since that builds the problem."""

    def __getitem__(self, name: str) -> Entry:
        return _entry_of(name)

    def __contains__(self, name: object) -> bool:
        return name in NAMED

    def __iter__(self) -> Iterator[str]:
        return iter(NAMED)

    def __len__(self) -> int:
        return len(NAMED)


PROBLEMS = _Catalogue()


def game_of(name: str) -> LinearGame:
    """Return what the learner is told about a problem with one linear or finite game."""
    game = getattr(get(name), "game", None)
    if not isinstance(game, LinearGame):
        raise checks.InputError(
            f"{name!r} is no linear or finite game. Choose a game such as 'dynamic-pricing'."
        )
    return game


def list_problems() -> dict[str, list[str]]:
    """Return the name of each problem, with the names of the policies that can play it."""
    return {name: list(entry.policies) for name, entry in PROBLEMS.items()}
