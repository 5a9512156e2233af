"""The readings so far, and what follows from them alone."""

import copy
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.tuning.deciding import advice, choice, doubts, standby
from kids_bo.tuning.deciding.advice import Recommendation
from kids_bo.tuning.deciding.control import control_reading
from kids_bo.tuning.deciding.route import route
from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.model.beliefs import Beliefs, Learners
from kids_bo.tuning.records.pairs import Pair
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.instruments import cheapest
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.task import Task

MAX_READINGS = 20_000
# After so many shots, a reading that none of them had is taken for a mistake.
PATIENCE = 10
T = TypeVar("T")


class Session:
    """The task and `readings` are the only state. All else is a cache.

    Attributes:
        readings: They may grow. Any other change goes through `restart`.
        lock: Held by whoever uses the session, since threads may share it.
    """

    def __init__(self, task: Task) -> None:
        self.lock = threading.RLock()
        self.restart(task, [])

    def restart(self, task: Task, readings: list[Reading]) -> None:
        self.task, self.readings = task, readings
        self._learners = Learners(task)
        self._cache: dict[str, tuple[int, Any]] = {}
        self._asked: dict[int, Setting] = {}  # By the number of readings before.

    def __getstate__(self) -> dict[str, Any]:
        with self.lock:
            return {"task": self.task, "readings": list(self.readings)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.lock = threading.RLock()
        self.restart(**state)

    @property
    def last(self) -> Setting | None:
        """Where the machine is. After earlier data, that is still `start` if there is one."""
        return (
            self.task.start if self._at_start() or not self.readings else self.readings[-1].setting
        )

    @property
    def reference(self) -> Setting:
        """The setting against which gains are measured. Some reading must have succeeded."""
        successes = (each.setting for each in self.readings if self._is_usable(each))
        return self.task.start or next(successes)

    def check_room(self, count: int, timed: bool, argument: str = "time") -> None:
        """Raise unless `count` readings, with or without times, may follow those so far."""
        if (total := len(self.readings) + count) > MAX_READINGS:
            raise checks.InputError(
                f"A Tuner's limit is {MAX_READINGS:,} readings, but this makes {total:,}. Start a "
                "new one with the latest readings as data."
            )
        if self.readings and timed == (self.readings[0].time is None):
            had, remedy = ("no", "Leave out") if timed else ("a", "Pass")
            raise checks.InputError(
                f"Either every reading has a time or none has, and the earlier ones had {had} "
                f"time. {remedy} {argument}=."
            )

    def beliefs(self) -> Beliefs:
        return self._cached("beliefs", lambda: self._learners.beliefs(self.readings))

    def situation(self, purpose: str) -> Situation:
        """Return what decisions start from, or say why there is nothing."""
        if (situation := self._situation()) is None:
            state = (
                f"all {len(self.readings)} failed or were discarded"
                if self.readings
                else "there are no readings yet"
            )
            if unread := self._never_read():
                state = f"none has {checks.listed(unread)}"
            raise checks.Unsupported(
                f"{purpose} needs a successful reading, but {state}. Tell one first."
            )
        return situation

    def pair(self) -> Pair:
        """Return the pair in progress, or else a new plan of one or two settings."""
        pair = self.readings[-1].pair if self.readings else None
        return pair if pair and pair.awaited else Pair(self._cached("plan", self._plan)[0])

    def suggestion(self) -> dict[str, Any]:
        task = self.task
        task.require_functions()
        setting = self._within_limits(task.space.clipped(self.pair().awaited[0], self.last))
        self._asked[len(self.readings)] = dict(setting)
        if not task.instruments:
            return setting
        chosen = self._cached("plan", self._plan)[1] or cheapest(task.instruments)
        if self.readings:
            chosen = standby.working(self.beliefs().evidence, chosen)
        return task.with_instrument(setting, chosen)

    def recommendation(self) -> Recommendation:
        return copy.deepcopy(self._cached("recommendation", self._recommendation))

    def advice(self) -> Recommendation | None:
        """Return the recommendation, if the readings allow one."""
        with suppress(checks.Unsupported):
            return self.recommendation()
        return None

    def has_signal(self) -> bool:
        """Return whether the latest readings give no cause to think that the signal is lost."""
        situation = self._situation()
        return situation is not None and not doubts.lost_readings(situation)

    def can_reach(self, goal: Setting) -> bool:
        with suppress(checks.Unsupported):
            return bool(self.route(goal))
        return False

    @torch.inference_mode()
    def route(self, goal: Setting) -> list[Setting]:
        """Return the settings that lead to a goal: a careful way, or else a likely one."""
        space, last = self.task.space, self.last or goal
        space.reach(last)
        if space.clipped(goal) != goal:
            raise checks.Unsupported(f"{goal} lies outside the bounds, so no way leads there.")
        here, end = space.points([last]), space.points([goal])
        for deviations in self.task.caution, 0:
            stops = route(self._known_beliefs(), here, end, deviations)
            if stops is not None:
                return space.walk(last, self.task.exact.projected(stops, space.box()), goal)
        raise checks.Unsupported(
            f"No way from {last} to {goal} is known that avoids failed readings and is expected "
            "to keep the constraints. Choose another setting, or move the machine by hand."
        )

    def _situation(self) -> Situation | None:
        if not any(map(self._is_usable, self.readings)):
            return None
        if (model := self.beliefs().objective) is None:
            return None
        here, reference = self.task.space.points([self.last or {}, self.reference]).split(1)
        return self._cached("situation", lambda: Situation(self.beliefs(), model, here, reference))

    def _known_beliefs(self) -> Beliefs:
        """Before the first reading, a discarded one stands in, which teaches nothing."""
        if self.readings:
            return self.beliefs()
        setting = self.task.space.setting(self.task.space.box()[0])
        return Learners(self.task).beliefs([Reading(setting, {}, None, "", discarded="None")])

    def _never_read(self) -> list[str]:
        usable = list(filter(self._is_usable, self.readings))
        names = self.task.formulas.readings([self.task.objective]) if usable else []
        return [name for name in names if all(each.values.get(name) is None for each in usable)]

    def _plan(self) -> tuple[list[Setting], str | None]:
        """Return the next one or two settings, and the instrument if it matters."""
        task, last = self.task, self.last
        task.space.reach(last)
        if not self.readings or self._at_start():
            # An exact instrument tells little until it has one reading to compare with.
            exact = cheapest(task.instruments, unbiased=True) if task.instruments else None
            return [task.start or self._setting(choice.first_point(task))], exact
        box = task.space.box(last)
        if (situation := self._situation()) is None:
            return [self._setting(choice.elsewhere(self.beliefs().evidence, box))], self._untried()
        points, instrument = control_reading(situation) or choice.choose(situation, box)
        return [self._setting(point) for point in points.split(1)], instrument

    def _untried(self) -> str | None:
        """While the objective has no model, let the instruments take turns, but not forever."""
        if sum(map(self._is_usable, self.readings)) >= PATIENCE and self._never_read():
            raise checks.InputError(
                f"The objective needs {checks.listed(self._never_read())}, which no reading has "
                "had. Tell it, or correct the formula: a name that is no variable is a reading."
            )
        names = list(self.task.instruments)
        return names[len(self.readings) % len(names)] if names else None

    def _within_limits(self, setting: Setting) -> Setting:
        """Keep the exact limits, also against rounding, if that can be done within a step."""
        exact, space, last = self.task.exact, self.task.space, self.last
        if not exact or not exact.broken_by(setting):
            return setting
        moved = exact.projected(space.points([setting]), space.box(last))
        options = [space.clipped(each, last) for each in (space.setting(moved[0]), last or setting)]
        return next((each for each in options if not exact.broken_by(each)), options[0])

    def _recommendation(self) -> Recommendation:
        situation, warnings = self.situation("recommend()"), []
        if doubts.is_erratic(situation):
            situation, warnings = advice.without_drift(situation), [doubts.ERRATIC]
        point, gain = advice.best_point(situation)
        warnings += doubts.about_the_advice(situation, point, gain)
        warnings += doubts.about_the_readings(situation)
        warnings += doubts.about_the_knobs(self.task, self.readings, self._asked_after)
        value = advice.expected_value(situation, point)
        return Recommendation(
            self._setting(point), *gain, dict(self.reference), value, tuple(warnings)
        )

    def _setting(self, point: Tensor) -> Setting:
        """Return the setting at a `1 x d` point. A value that was told keeps its very digits."""
        space = self.task.space
        result = space.setting(point[0])
        told = [self.task.start or result, self.last or result]
        if self.readings:
            nearest = abs(self.beliefs().evidence.X - point.numpy()).max(axis=1).argmin()
            told.append(self.readings[nearest].setting)
        for setting in told:
            equal = (space.points([setting]) == point)[0].tolist()
            result |= {
                name: setting[name] for name, same in zip(space.free, equal, strict=True) if same
            }
        result = space.clipped(result)
        # Told digits may lie a hair past an exact limit, where the point itself does not.
        return space.setting(point[0]) if self.task.exact.broken_by(result) else result

    def _asked_after(self, count: int) -> Setting | None:
        """Return what `ask` gave after so many readings, or would have given."""
        if count not in self._asked:
            earlier = Session(self.task)
            earlier.readings, earlier._learners = self.readings[:count], self._learners
            with suppress(checks.InputError):
                self._asked[count] = self.task.action("", earlier.suggestion())[0]
        return self._asked.get(count)

    def _is_usable(self, reading: Reading) -> bool:
        return not (reading.failed(self.task) or reading.discarded)

    def _at_start(self) -> bool:
        return self.task.start is not None and (not self.readings or self.readings[-1].earlier)

    @torch.inference_mode()
    def _cached(self, key: str, compute: Callable[[], T]) -> T:
        if self._cache.get(key, (None,))[0] != len(self.readings):
            self._cache.pop(key, None)
            self._cache[key] = len(self.readings), compute()
        return self._cache[key][1]
