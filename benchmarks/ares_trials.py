"""One trial of ARES, and a folder that keeps the finished ones."""

from typing import NamedTuple

import numpy as np
import torch
from sizes import size

from kids_bo.problems.ares import ARRIVAL, READINGS

CHECKPOINTS = size((20, 40, 75, 150), (2, 3, 4, 6))
# A trial has settled once it has arrived, and its recommendation misses by fewer µm than this.
SETTLED = 10


class Trial(NamedTuple):
    visited: list  # The miss at each setting that was read, in µm.
    advised: dict  # The miss at the recommendation, by the number of readings.
    warnings: list  # Of the last recommendation.

    @property
    def moves(self):
        """The moves until the first arrival, or NaN."""
        arrivals = np.flatnonzero(np.array(self.visited) < 1e6 * ARRIVAL)
        return arrivals[0] if len(arrivals) else np.nan


def played(problem, tuner, readings, settles_from=None, patience=0):
    """Play a trial. One that has not arrived after its readings goes on, up to `patience`.

    From `settles_from` readings on, a trial that has settled ends, and its miss stands.
    """

    def point(setting):
        return torch.tensor([[setting[name] for name in problem.variables]], dtype=torch.float64)

    trial = Trial([], {}, [])
    for count in range(1, max(readings, patience) + 1):
        setting = tuner.ask()
        shown = problem.observe(point(setting))[0].tolist()
        tuner.tell(setting, dict(zip(READINGS, shown, strict=True)))
        trial.visited.append(1e6 * float(problem.misses(point(setting))))
        is_over = count >= readings
        if count in CHECKPOINTS and count <= readings:
            advice = tuner.recommend()
            miss = 1e6 * float(problem.misses(point(advice.setting)))
            trial.advised.update({str(n): miss for n in CHECKPOINTS if count <= n <= readings})
            trial.warnings[:] = advice.warnings
            is_over |= count >= (settles_from or readings) and miss < SETTLED
        if is_over and np.isfinite(trial.moves):
            break
    return trial
