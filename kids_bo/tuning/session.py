"""The readings so far, and a cache of what follows from them."""

import copy
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.tuning.deciding import advice, doubts, following, moved
from kids_bo.tuning.deciding.advice import Recommendation
from kids_bo.tuning.deciding.improvement import Improvement, improvements
from kids_bo.tuning.deciding.situation import Situation
from kids_bo.tuning.model.beliefs import Beliefs, Learners, last_due
from kids_bo.tuning.model.play import likeliest_share
from kids_bo.tuning.outlook import Outlook
from kids_bo.tuning.planner import Planner, Request, allowed
from kids_bo.tuning.records.pairs import Pair
from kids_bo.tuning.records.readings import Reading, latest_context
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.stance import from_below
from kids_bo.tuning.task.task import Task

MAX_READINGS = 20_000
# The true backlash is first looked for at this count of readings.
FIRST_SHARE = 10
T = TypeVar("T")

# `None` stands for the last one told.
Context = Mapping[str, float] | None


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
        self._learners: dict[float, Learners] = {}  # By the share of the backlash.
        self._shares = {0: 1.0}  # By the number of readings that it was learned from.
        self._cache: dict[str, tuple[Any, Any]] = {}
        self._asked: dict[int, Setting] = {}  # By the number of readings before.
        self._handed_out: set[tuple] = set()

    def __getstate__(self) -> dict[str, Any]:
        with self.lock:
            return {"task": self.task, "readings": list(self.readings)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.lock = threading.RLock()
        self.restart(**state)

    @property
    def last(self) -> Setting | None:
        """Where the machine is."""
        return self.outlook().last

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

    def outlook(self, context: Context = None) -> Outlook:
        return self._cached("outlook", context, lambda: self._outlook(self.readings[:], context))

    def beliefs(self) -> Beliefs:
        return self.outlook().beliefs

    def situation(self, purpose: str) -> Situation:
        return self.outlook().required(purpose)

    def pair(self) -> Pair:
        return self._planner(None).pair()

    def suggestions(
        self, count: int = 1, pending: Sequence[Request] = (), context: Context = None
    ) -> list[dict[str, Any]]:
        requests = self._planner(context).requests(count, pending)
        self._handed_out.update(tuple(each.setting.values()) for each in requests)
        if requests and not pending:
            self._asked[len(self.readings)] = requests[0].setting
        return [self.task.with_instrument(*each) for each in requests]

    def recommendation(self, context: Context = None) -> Recommendation:
        result = self._cached("advice", context, lambda: self._advice(self.outlook(context)))
        return copy.deepcopy(result)

    def advice(self) -> Recommendation | None:
        """Return the recommendation, if the readings allow one."""
        with suppress(checks.Unsupported):
            return self.recommendation()
        return None

    def has_signal(self, is_walking: bool = False) -> bool:
        """Return whether the latest readings give no cause to think that the signal is lost.

        Args:
            is_walking: A walk may cross a plain, so readings that are merely flat are no cause.
        """
        if (situation := self.outlook().situation) is None:
            return False
        is_proven = situation.evidence.silent[-1] or situation.evidence.failed[-1]
        return not doubts.lost_readings(situation) or (is_walking and not is_proven)

    def can_reach(self, goal: Setting) -> bool:
        with suppress(checks.Unsupported):
            return bool(self.outlook().route(goal))
        return False

    def _outlook(self, readings: list[Reading], context: Context = None) -> Outlook:
        due = last_due(len(readings), FIRST_SHARE) if self.task.space.backlash else 0
        if due not in self._shares:
            self._shares[due] = likeliest_share(self.task, readings[:due])
        if (share := self._shares[due]) not in self._learners:
            self._learners[share] = Learners(self.task)
        task = self.task.at(context or latest_context(self.task, readings), share)
        return Outlook(task, readings, self._learners[share])

    def _planner(self, context: Context) -> Planner:
        return self._cached("planner", context, lambda: Planner(self.outlook(context)))

    def _advice(self, outlook: Outlook) -> Recommendation:
        task = outlook.task
        situation, point, improvement, warnings = _best_by_the_aptest_model(
            outlook.required("recommend()")
        )
        setting = allowed(task, from_below(task.space, outlook.position(point), 1), None)
        if task.space.backlash:
            # The grid or the bounds may keep a knob from the very position that was best.
            point = task.space.points([from_below(task.space, setting, -1)])
            (improvement,) = improvements(situation, point)
        warnings += doubts.about_the_advice(situation, point, improvement)
        warnings += doubts.about_the_readings(situation)
        warnings += doubts.about_the_context(situation, self.readings)
        warnings += following.about_the_order(situation, self.readings, self._asked_after)
        warnings += following.about_the_knobs(situation, self.readings, self._asked_after)
        value = advice.expected_value(situation, point)
        return Recommendation(
            setting, *improvement, dict(outlook.reference), value, tuple(warnings)
        )

    def _asked_after(self, count: int) -> Setting | None:
        """Return what `ask` gave for the reading after so many, or would have given."""
        if tuple((told := self.readings[count].setting).values()) in self._handed_out:
            return told
        if count not in self._asked:
            with suppress(checks.InputError):
                planner = Planner(self._outlook(self.readings[:count]))
                self._asked[count] = planner.requests(1)[0].setting
        return self._asked.get(count)

    @torch.inference_mode()
    def _cached(self, key: str, context: Context, compute: Callable[[], T]) -> T:
        state = len(self.readings), context
        if self._cache.get(key, (None,))[0] != state:
            self._cache.pop(key, None)
            self._cache[key] = state, compute()
        return self._cache[key][1]


def _best_by_the_aptest_model(
    situation: Situation,
) -> tuple[Situation, Tensor, Improvement, list[str]]:
    """Return the situation under that model, the best point, its improvement, and any warning."""
    if (sliding := moved.noticed(situation)) is not None:
        return sliding, *moved.best_point(situation, sliding), [moved.WARNING]
    if doubts.is_erratic(situation):
        situation = advice.without_drift(situation)
        return situation, *advice.best_point(situation), [doubts.ERRATIC]
    return situation, *advice.best_point(situation), []
