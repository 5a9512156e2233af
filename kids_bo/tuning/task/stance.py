"""Where the knobs truly are. One with backlash moves only once its setpoint is that far away."""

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
        """With nothing known of the way there, each knob is taken to be amid its play."""
        return cls(space, setting, setting)

    @property
    def point(self) -> Tensor:
        return self.space.points([self.position])

    def after(self, setting: Setting) -> "Stance":
        position = {
            name: min(max(self.position[name], setting[name] - play), setting[name] + play)
            for name, play in self.space.backlash.items()
        }
        return Stance(self.space, setting, setting | position)

    def box(self) -> Tensor:
        """Return the `2 x d` corners of the points that one move can reach."""
        ends = self.space.reach(self.setting)
        for name, play in self.space.backlash.items():
            knob, (lower, upper), now = self.space.variables[name], ends[name], self.position[name]
            least, (first, last) = LEAST_MOVE * knob.max_step, self.space.ends(name)
            lower, upper = min(lower + play, now - least), max(upper - play, now + least)
            ends[name] = min(max(lower, first), last), max(min(upper, last), first)
        return self.space.box(ends)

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
        space, way = self.space, [self]
        for point in stops:
            wanted = way[-1].toward(space.position(point))
            way.append(way[-1].after(space.clipped(wanted, way[-1].setting)))
        for end in way[-1].toward(from_below(space, goal, -1)), goal:
            while way[-1].setting != end:
                way.append(way[-1].after(space.clipped(end, way[-1].setting)))
        return [each.setting for each in way[1:]] or [goal]


def from_below(space: Space, values: Setting, sign: int) -> Setting:
    """Return the setpoints for a position (`1`), or the reverse (`-1`), if the knobs come up."""
    return values | {name: values[name] + sign * play for name, play in space.backlash.items()}
