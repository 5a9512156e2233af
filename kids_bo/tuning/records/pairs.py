"""The progress of a duel under `drift="paired"`, which readings in between do not break."""

from typing import NamedTuple

from kids_bo.tuning.task.space import Setting, Space

# As a share of the range. A readback this close to the request counts as the request.
CLOSE = 0.02
PATIENCE = 4


class Pair(NamedTuple):
    awaited: list[Setting]  # Both sides at first, and none at last.
    opened: bool = False  # Whether the latest reading was the first side.
    strays: int = 0  # The readings since the last awaited one.

    def after(self, space: Space, setting: Setting, failed: bool) -> "Pair":
        """Return the pair's progress once a setting has been read."""
        if not self.awaited:
            return Pair([])
        asked, *rest = self.awaited
        told, wanted = space.points([setting, asked])
        lower, upper = space.box()
        if (((told - wanted).abs() > CLOSE * (upper - lower)) & (lower < upper)).any():
            # A machine that cannot reach a setting must not be asked for it forever.
            patient = self.strays + 1 < PATIENCE
            return Pair(self.awaited, strays=self.strays + 1) if patient else Pair([])
        return Pair([]) if failed else Pair(rest, opened=bool(rest))
