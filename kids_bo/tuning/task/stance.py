"""Where the knobs truly are, given the way that their setpoints have taken.

A knob with backlash has some *play*. It stays where it is until its setpoint is that far away, and
then trails the setpoint by that much.
"""

from collections.abc import Iterable
from typing import NamedTuple

from torch import Tensor

from kids_bo.tuning.task.grids import ROUNDING
from kids_bo.tuning.task.space import Setting, Space

# A move may always be this share of the step limit, even if the backlash takes up all of it.
LEAST_MOVE = 0.2


class Stance(NamedTuple):
    """The setpoints, and the positions that they have led to."""

    space: Space
    setting: Setting
    position: Setting

    @classmethod
    def at(cls, space: Space, setting: Setting) -> "Stance":
        """Return the stance at a first setting, with each knob in the middle of its play."""
        return cls(space, setting, setting)

    @property
    def point(self) -> Tensor:
        return self.space.points([self.position])

    def after(self, setting: Setting) -> "Stance":
        """Return the stance once the setpoints have moved to a setting."""
        position = {
            name: _clamped(self.position[name], setting[name] - play, setting[name] + play)
            for name, play in self.space.backlash.items()
        }
        return Stance(self.space, setting, setting | position)

    def box(self) -> Tensor:
        """Return the `2 x d` corners of the points that one move can reach."""
        ends = self.space.reach(self.setting)
        for name in self.space.backlash:
            ends[name] = self._reachable_positions(name, *ends[name])
        return self.space.box(ends)

    def _reachable_positions(self, name: str, lower: float, upper: float) -> tuple[float, float]:
        """Return the ends of a knob's positions if its setpoint may go from `lower` to `upper`."""
        play = self.space.backlash[name]
        least_move = LEAST_MOVE * self.space.variables[name].max_step
        lower = min(lower + play, self.position[name] - least_move)
        upper = max(upper - play, self.position[name] + least_move)
        first, last = self.space.ends(name)
        return _clamped(lower, first, last), _clamped(upper, first, last)

    def toward(self, position: Setting) -> Setting:
        """Return the setpoints that lead to a position, whatever the step limit."""
        result = dict(position)
        for name, play in self.space.backlash.items():
            move = position[name] - self.position[name]
            if abs(move) <= ROUNDING * self.space.variables[name].backlash:
                result[name] = self.setting[name]
            else:
                result[name] += play if move > 0 else -play
        return self.space.clipped(result)

    def walk(self, stops: Iterable[Tensor], goal: Setting) -> list[Setting]:
        """Return settings in exact steps: by way of some points, and then to a goal from below."""
        way = [self]
        for point in stops:
            wanted = way[-1].toward(self.space.position(point))
            way.append(way[-1]._stepped(wanted))
        below_goal = way[-1].toward(from_below(self.space, goal, -1))
        for end in below_goal, goal:
            while way[-1].setting != end:
                way.append(way[-1]._stepped(end))
        return [each.setting for each in way[1:]] or [goal]

    def _stepped(self, wanted: Setting) -> "Stance":
        """Return the stance after one move toward a setting, within the step limits."""
        return self.after(self.space.clipped(wanted, last=self.setting))


def from_below(space: Space, values: Setting, sign: int) -> Setting:
    """Convert between setpoints and positions, for knobs that arrive from below.

    Args:
        sign: `1` gives the setpoints for a position, and `-1` the position for some setpoints.
    """
    return values | {name: values[name] + sign * play for name, play in space.backlash.items()}


def _clamped(number: float, lower: float, upper: float) -> float:
    return min(max(number, lower), upper)
