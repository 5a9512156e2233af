"""Small pictures of what was set and read, which need no model. The page gives their titles."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kids_bo import style
from kids_bo.tuning.reports.clock import Clock
from kids_bo.tuning.session import Session

BLUE, GREEN, RED = style.COLOURS[:3]
GREY = style.COLOURS[7]


class Limit(NamedTuple):
    name: str
    ends: tuple[float, float]
    values: np.ndarray  # NaN where it failed.

    @property
    def excess(self) -> np.ndarray:
        return np.fmax(self.ends[0] - self.values, self.values - self.ends[1])

    @property
    def violations(self) -> int:
        return int((self.excess > 0).sum())

    @property
    def worst(self) -> float:
        return float(self.values[np.nan_to_num(self.excess, nan=-np.inf).argmax()])

    @property
    def tightness(self) -> float:
        """The largest excess, in the spread of the values."""
        excess = self.excess[np.isfinite(self.excess)]
        return float(excess.max() / (np.ptp(excess) or 1e-300)) if len(excess) else -np.inf


def limits(session: Session, table: pd.DataFrame) -> list[Limit]:
    """Return the limited quantities of a history, with the tightest first."""
    task = session.task
    result = [Limit(name, ends, table[name].to_numpy(float)) for name, ends in task.limits.items()]
    return sorted(result, key=lambda each: -each.tightness)


class Traces:
    def __init__(self, session: Session, clock: Clock, table: pd.DataFrame) -> None:
        self._session, self._clock, self._table = session, clock, table
        self._x = clock.positions(session.readings)

    def objective(self) -> Figure:
        task, (figure, axes) = self._session.task, self._panel()
        failed = self._table[task.column("failed")].to_numpy()
        self._dots(axes, self._table[task.objective].mask(failed), BLUE)
        edge = axes.get_xaxis_transform()
        axes.plot(self._x[failed], np.full(failed.sum(), 0.03), "x", color=RED, transform=edge)
        return figure

    def knob(self, name: str) -> Figure:
        task, (figure, axes) = self._session.task, self._panel()
        knob, order = task.space.variables[name], self._x.argsort(kind="stable")
        numbers = np.array([knob.number(value) for value in self._table[name]], float)
        axes.plot(self._x[order], numbers[order], color=BLUE, drawstyle="steps-post", linewidth=1)
        self._dots(axes, numbers, BLUE)
        if task.readbacks.get(name) in self._table:
            self._dots(axes, self._table[task.readbacks[name]], GREY)
        if name not in task.space.numeric:
            places = np.unique(numbers)
            axes.set_yticks(places, [knob.value(each)[:8] for each in places], parse_math=False)
        elif knob.log:
            axes.set_yscale("log")
        return figure

    def limit(self, limit: Limit) -> Figure:
        figure, axes = self._panel()
        self._dots(axes, np.where(limit.excess > 0, np.nan, limit.values), BLUE)
        self._dots(axes, np.where(limit.excess > 0, limit.values, np.nan), RED)
        for end in filter(np.isfinite, limit.ends):
            axes.axhline(end, color=RED, linestyle="--", linewidth=1)
        return figure

    def _panel(self) -> tuple[Figure, Axes]:
        figure, axes = style.panel()
        self._clock.label(axes, self._session.readings)
        return figure, axes

    def _dots(self, axes: Axes, values: np.ndarray | pd.Series, colour: str) -> None:
        axes.plot(self._x, values, ".", color=colour, markersize=4 if len(self._x) < 300 else 2)
