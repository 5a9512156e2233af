"""Learns how much of the declared backlash the knobs truly have. All get the same share."""

from collections.abc import Sequence

import torch

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.beliefs.fit import Fit, Sensor
from kids_bo.models.data.condensing import condensed
from kids_bo.models.data.series import Series
from kids_bo.models.fitting.newton import improved
from kids_bo.tuning.model.evidence import Evidence
from kids_bo.tuning.model.shots import Shots, positions
from kids_bo.tuning.records.readings import Reading
from kids_bo.tuning.task.task import Task

SHARES = [eighths / 8 for eighths in range(8, -1, -1)]
# In logs of the odds, by how much the whole of it is likelier than none, before any reading.
TRUST = 4.0
# So many rows of so many readings are weighed, each share after so many steps of Newton's method.
ROWS, READINGS, NEWTON_STEPS = 120, 3, 6


def likeliest_share(task: Task, readings: Sequence[Reading]) -> float:
    evidence = Evidence(task, Shots.of(task, readings), timed=readings[0].time is not None)
    names = task.formulas.unknowns([task.objective])[:READINGS]
    told = [evidence.objective()] if task.is_plain else map(evidence.reading, names)
    usable = [each.select(torch.arange(len(each.y))[-ROWS:]) for each in told if len(each.y)]
    usable = [each for each in usable if each.spread()]

    def energy(share: float) -> float:
        X = task.space.points(positions(task.at({}, share), readings))
        energies = (_energy(task, each._replace(X=X[each.source])) for each in usable)
        return sum(energies) + TRUST * (1 - share)

    return min(SHARES, key=energy)


def _energy(task: Task, series: Series) -> float:
    sensors = tuple(Sensor(each.biased) for each in task.instruments.values())
    fit = Fit.initial(series.X.shape[-1], series.spread(), sensors)
    return improved(DriftBelief(condensed(series, ROWS), fit), NEWTON_STEPS).energy()
