"""One trial of ARES, and a folder that keeps the finished ones."""

import json
from typing import NamedTuple

import numpy as np
import torch

from kids_bo.problems.ares import ARRIVAL, READINGS

CHECKPOINTS = (20, 40, 75, 150)


class Trial(NamedTuple):
    visited: list  # The miss at each setting that was read, in µm.
    advised: dict  # The miss at the recommendation, by the number of readings.
    warnings: list  # Of the last recommendation.

    @property
    def moves(self):
        """The moves until the first arrival, or NaN."""
        arrivals = np.flatnonzero(np.array(self.visited) < 1e6 * ARRIVAL)
        return arrivals[0] if len(arrivals) else np.nan


def played(problem, tuner, readings):
    def point(setting):
        return torch.tensor([[setting[name] for name in problem.variables]], dtype=torch.float64)

    visited, advised = [], {}
    for count in range(1, readings + 1):
        setting = tuner.ask()
        shown = problem.observe(point(setting))[0].tolist()
        tuner.tell(setting, dict(zip(READINGS, shown, strict=True)))
        visited.append(1e6 * float(problem.misses(point(setting))))
        if count in (*CHECKPOINTS, readings):
            advice = tuner.recommend()
            advised[str(count)] = 1e6 * float(problem.misses(point(advice.setting)))
    return Trial(visited, advised, list(advice.warnings))


def kept(file, play):
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(play()))
    return Trial(*json.loads(file.read_text()))
