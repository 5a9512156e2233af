"""Small pictures of what was set and read, which need no model. The page gives their titles."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from kids_bo import style
from kids_bo.tuning.reports.clock import Clock
from kids_bo.tuning.session import Session

BLUE, GREEN, RED = style.COLOURS[:3]
GREY = style.COLOURS[7]
# A category's name is cut to so many letters, which fit the margin of a panel.
LABEL_LETTERS = 8
# From so many readings on, the dots are smaller.
CROWDED = 300


class Limit(NamedTuple):
    """A constrained quantity, and its value in each reading."""

    name: str
    ends: tuple[float, float]
    values: np.ndarray  # NaN where it failed.

    @property
    def excess(self) -> np.ndarray:
        """By how much each value passes a limit. It is negative within the limits."""
        lower, upper = self.ends
        return np.fmax(lower - self.values, self.values - upper)

    @property
    def violations(self) -> int:
        return int((self.excess > 0).sum())

    @property
    def worst(self) -> float:
        """The value with the largest excess."""
        return float(self.values[np.nan_to_num(self.excess, nan=-np.inf).argmax()])

    @property
    def tightness(self) -> float:
        """The largest excess, as a multiple of the spread of the excesses."""
        excess = self.excess[np.isfinite(self.excess)]
        if not len(excess):
            return -np.inf
        # A value that never varies comes first if it is past its limit, and last if it is not.
        spread = np.ptp(excess) or 1e-300
        return float(excess.max() / spread)


def limits(session: Session, table: pd.DataFrame) -> list[Limit]:
    """Return the limited quantities of a history, with the tightest first."""
    task = session.task
    result = [Limit(name, ends, table[name].to_numpy(float)) for name, ends in task.limits.items()]
    return sorted(result, key=lambda each: -each.tightness)


def on_the_worse_edge(axes: Axes, sign: float, x: Any, marker: str, label: str = "") -> None:
    """Mark readings of the objective that have no value, or one that would flatten the rest."""
    # As a share of the panel's height: just above the bottom, or just below the top.
    heights = np.full(len(x), 0.02 if sign > 0 else 0.98)
    axes.plot(x, heights, marker, color=RED, transform=axes.get_xaxis_transform(), label=label)


class Traces:
    """Draws the columns of a run's history over time, each as a small figure."""

    def __init__(self, session: Session, clock: Clock, table: pd.DataFrame) -> None:
        self._session = session
        self._clock = clock
        self._table = table
        self._x = clock.positions(session.readings)

    def objective(self) -> Figure:
        task = self._session.task
        figure, axes = self._panel()
        failed = self._table[task.column("failed")].to_numpy()
        self._dots(axes, self._table[task.objective].mask(failed), BLUE)
        on_the_worse_edge(axes, task.sign, self._x[failed], "x")
        return figure

    def knob(self, name: str) -> Figure:
        task = self._session.task
        figure, axes = self._panel()
        knob = task.space.variables[name]
        order = self._x.argsort(kind="stable")
        numbers = np.array([knob.number(value) for value in self._table[name]], float)
        axes.plot(self._x[order], numbers[order], color=BLUE, drawstyle="steps-post", linewidth=1)
        self._dots(axes, numbers, BLUE)
        if task.readbacks.get(name) in self._table:
            self._dots(axes, self._table[task.readbacks[name]], GREY)
        if name not in task.space.numeric:
            places = np.unique(numbers)
            labels = [knob.value(each)[:LABEL_LETTERS] for each in places]
            axes.set_yticks(places, labels, parse_math=False)
        elif knob.scale.plotted_as != "linear":
            axes.set_yscale(knob.scale.plotted_as)
        if axes.get_yscale() == "log":
            spelling = LogFormatter(minor_thresholds=(1, 0.4))
            axes.yaxis.set(major_formatter="{x:.3g}", minor_formatter=spelling)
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
        size = 4 if len(self._x) < CROWDED else 2
        axes.plot(self._x, values, ".", color=colour, markersize=size)
