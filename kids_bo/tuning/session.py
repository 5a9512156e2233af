"""The readings so far, and what follows from them alone."""

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Generator

from kids_bo import checks
from kids_bo.models.drift.gp import DriftGP
from kids_bo.tuning.deciding.advice import Recommendation, recommendation
from kids_bo.tuning.deciding.choice import choose
from kids_bo.tuning.deciding.search import anywhere
from kids_bo.tuning.model.beliefs import Beliefs, Learners
from kids_bo.tuning.records.pairs import Pair
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.space import Setting
from kids_bo.tuning.task.task import Task

MAX_READINGS = 20_000
T = TypeVar("T")


class Session:
    """`readings` is the only state, and may only grow. All else is a cache."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.readings: list[Reading] = []
        self._learners = Learners(task)
        self._cache: dict[str, tuple[int, Any]] = {}

    @property
    def last(self) -> Setting | None:
        """Where the machine is. After earlier data, that is still `start` if there is one."""
        return (
            self.task.start if self._at_start() or not self.readings else self.readings[-1].setting
        )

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

    @torch.inference_mode()
    def beliefs(self) -> Beliefs:
        return self._cached("beliefs", lambda: self._learners.beliefs(self.readings))

    def model(self, purpose: str) -> DriftGP:
        """Return the objective's model, or say why there is none."""
        if all(reading.failed(self.task) for reading in self.readings):
            state = (
                f"all {len(self.readings)} failed" if self.readings else "there are no readings yet"
            )
            raise checks.InputError(
                f"{purpose} needs a successful reading, but {state}. Tell one first."
            )
        model = self.beliefs().objective
        assert model is not None
        return model

    def pair(self) -> Pair:
        """Return the pair in progress, or else a new plan of one or two settings."""
        pair = self.readings[-1].pair if self.readings else None
        return pair if pair and pair.awaited else Pair(self._cached("plan", self._plan))

    def suggestion(self) -> Setting:
        return self.task.space.clipped(self.pair().awaited[0], self.last)

    def recommendation(self) -> Recommendation:
        model, task = self.model("recommend()"), self.task
        reference = task.start or next(
            each.setting for each in self.readings if not each.failed(task)
        )
        parts = task.space, self.beliefs(), model, reference, self._generator()
        return copy.deepcopy(self._cached("recommendation", lambda: recommendation(*parts)))

    def advice(self) -> Recommendation | None:
        """Return the recommendation, if the readings allow one."""
        with suppress(checks.InputError):
            return self.recommendation()
        return None

    @torch.inference_mode()
    def _plan(self) -> list[Setting]:
        task, space, last, generator = self.task, self.task.space, self.last, self._generator()
        box = space.box(last)
        if not self.readings or self._at_start():
            first = task.start or space.setting(anywhere(box, 2, generator).mean(dim=0))
            return [first]
        visited = space.points([reading.setting for reading in self.readings])
        # With a reading in between, a peak can be told from a glitch that lasts.
        if self.beliefs().suspect and not visited[-2].equal(visited[-4]):
            return [self.readings[-2].setting]
        points = choose(
            task, self.beliefs(), visited, box, lambda x: space.box(space.setting(x)), generator
        )
        return [space.setting(point) for point in points]

    def _at_start(self) -> bool:
        return self.task.start is not None and (not self.readings or self.readings[-1].earlier)

    def _generator(self) -> Generator:
        sequence = np.random.SeedSequence([self.task.seed, len(self.readings)])
        return torch.Generator().manual_seed(int(sequence.generate_state(1)[0]))

    def _cached(self, key: str, compute: Callable[[], T]) -> T:
        if self._cache.get(key, (None,))[0] != len(self.readings):
            self._cache.pop(key, None)
            self._cache[key] = len(self.readings), compute()
        return self._cache[key][1]
