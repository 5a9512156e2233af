"""The progress of a duel under `drift="paired"`, which readings in between do not break."""

from typing import NamedTuple

from kids_bo.tuning.task.space import Setting, Space

# A setting within this share of each range of the one asked for counts as that one.
CLOSE = 0.02
# A pair is given up after so many other readings, since the machine may be unable to get there.
PATIENCE = 4


class Pair(NamedTuple):
    awaited: list[Setting]  # The sides that are still to be read: two, one or none.
    opened: bool = False  # Whether the latest reading was the first side.
    strays: int = 0  # The readings since the last awaited one.

    def after(self, space: Space, setting: Setting, failed: bool) -> "Pair":
        """Return the pair's progress once a setting has been read."""
        if not self.awaited:
            return Pair([])
        asked, *rest = self.awaited
        if _is_close(space, setting, asked):
            return Pair([]) if failed else Pair(rest, opened=bool(rest))
        strays = self.strays + 1
        return Pair(self.awaited, strays=strays) if strays < PATIENCE else Pair([])


def _is_close(space: Space, setting: Setting, asked: Setting) -> bool:
    told, wanted = space.points([setting, asked])
    lower, upper = space.box()
    is_off = (told - wanted).abs() > CLOSE * (upper - lower)
    is_free = lower < upper
    return not (is_off & is_free).any()
