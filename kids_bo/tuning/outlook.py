"""What follows from some readings in one context: the beliefs, and where the machine is."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import compress

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.tuning.deciding.route import least_troubled, route
from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.model.beliefs import Beliefs, Learners
from kids_bo.tuning.model.shots import positions
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.stance import Stance, from_below
from kids_bo.tuning.task.task import Task


class Outlook:
    """Takes the task in that context. The readings must not change."""

    def __init__(self, task: Task, readings: Sequence[Reading], learners: Learners) -> None:
        self.task, self.readings, self._learners = task, readings, learners

    @property
    def is_at_start(self) -> bool:
        """After earlier data, the machine is still at `start` if there is one."""
        return self.task.start is not None and (not self.readings or self.readings[-1].earlier)

    @cached_property
    def stance(self) -> Stance | None:
        """Where the machine is."""
        space, start = self.task.space, self.task.start
        if self.is_at_start or not self.readings:
            return None if start is None else Stance.at(space, start)
        return Stance(space, self.readings[-1].setting, self._positions[-1])

    @property
    def last(self) -> Setting | None:
        return self.stance.setting if self.stance else None

    @cached_property
    def usable(self) -> list[int]:
        """The rows that neither failed nor were discarded."""
        return [*self._usable()]

    @property
    def reference(self) -> Setting:
        """The setting against which improvements are measured. Some reading must have succeeded."""
        return self.task.start or self.readings[next(self._usable())].setting

    @cached_property
    @torch.inference_mode()
    def beliefs(self) -> Beliefs:
        """Before the first reading, a discarded one stands in, which teaches nothing."""
        task = self.task
        if self.readings:
            return self._learners.beliefs(task, self.readings)
        setting = task.space.setting(task.space.box()[0])
        return Learners(task).beliefs(task, [Reading(setting, {}, None, "", discarded="None")])

    @cached_property
    @torch.inference_mode()
    def situation(self) -> Situation | None:
        """What decisions start from, once there is something."""
        first = next(self._usable(), None)
        if first is None or not self.stance or (model := self.beliefs.objective) is None:
            return None
        reference = self.task.space.points([self.task.start or self._positions[first]])
        return Situation(self.beliefs, model, self.stance.point, reference)

    def required(self, purpose: str) -> Situation:
        """Return the situation, or say why there is none."""
        if self.situation is not None:
            return self.situation
        count = len(self.readings)
        state = f"all {count} failed or were discarded" if count else "there are no readings yet"
        if unread := self.never_read():
            state = f"none has {checks.listed(unread)}"
        raise checks.Unsupported(
            f"{purpose} needs a successful reading, but {state}. Tell one first."
        )

    def never_read(self) -> list[str]:
        """Return the objective's readings that all usable shots lack."""
        usable = [self.readings[row] for row in self.usable]
        names = self.task.formulas.readings([self.task.objective]) if usable else []
        return [name for name in names if all(each.values.get(name) is None for each in usable)]

    @torch.inference_mode()
    def route(self, goal: Setting, insists: bool = False) -> list[Setting]:
        """Return the settings that lead to a goal: a careful way, or else a likely one.

        Args:
            insists: Whether to take the least troubled way if neither is known.
        """
        task, space = self.task, self.task.space
        stance = self.stance or Stance.at(space, goal)
        space.reach(stance.setting)  # It raises if no step leads from there into the bounds.
        if space.clipped(goal) != goal:
            raise checks.Unsupported(
                f"{goal} lies outside the bounds, or off the grid, so no way leads there."
            )
        end = space.points([from_below(space, goal, -1)])
        ways = [partial(route, deviations=task.caution), partial(route, deviations=0)]
        if insists:
            ways.append(partial(least_troubled))
        for way in ways:
            if (stops := way(self.beliefs, stance.point, end)) is not None:
                return stance.walk(task.exact.projected(stops[:-1], space.box()), goal)
        raise checks.Unsupported(
            f"No way from {stance.setting} to {goal} is known that avoids failed readings and is "
            "expected to keep the constraints. Choose another setting, or move the machine by hand."
        )

    def position(self, point: Tensor) -> Setting:
        """Return the values at a `1 x d` point. One that was told keeps its very digits."""
        task, space = self.task, self.task.space
        told = [task.start, self.stance and self.stance.position]
        if self.readings:
            nearest = abs(self.beliefs.evidence.X - point.numpy()).max(axis=1).argmin()
            told.append(self._positions[nearest])
        result = exact = space.position(point[0])
        for setting in filter(None, told):
            is_equal = space.wholly((space.points([setting]) == point)[0]).tolist()
            result = result | {name: setting[name] for name in compress(space.columns, is_equal)}
        result = space.clipped(result) | {name: exact[name] for name in space.backlash}
        # Told digits may lie a hair past an exact limit, where the point itself does not.
        return exact if task.exact.broken_by(result) else result

    def _usable(self) -> Iterator[int]:
        rows = enumerate(self.readings)
        return (row for row, each in rows if not (each.failed(self.task) or each.discarded))

    @cached_property
    def _positions(self) -> list[Setting]:
        return positions(self.task, self.readings)
