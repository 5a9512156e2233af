"""The pictures of a run. Users' names are drawn as they are, never as mathematics."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kids_bo import style
from kids_bo.tuning.reports.clock import Clock
from kids_bo.tuning.reports.estimates import Slice, per_reading, slice_through
from kids_bo.tuning.reports.traces import on_the_worse_edge
from kids_bo.tuning.session import Session
from kids_bo.tuning.task.variables import Category, Variable

BLUE, GREEN, RED = style.COLOURS[:3]
KEPT = "First setting, had it been kept"
ESTIMATE = "Estimate ± 2 standard deviations"
BARRED = "Past a limit, or failing"
# Up to so many values of a grid are drawn one by one.
FEW_VALUES = 25
# The names of categories stand upright if they have more letters than fit side by side.
LETTERS_ACROSS = 24


def figures(session: Session, clock: Clock) -> dict[str, Figure]:
    """Return the figures of `Tuner.plots`, or raise if the readings allow no model."""
    session.situation("A plot")
    table = corrected(session, clock)
    return {
        "drift": drift(session, clock, table),
        "progress": progress(session, clock, table),
        "slices": _all_slices(session),
    }


def corrected(session: Session, clock: Clock) -> pd.DataFrame:
    """Return what `drift` and `progress` draw, in order of time."""
    table = per_reading(session).assign(
        time=clock.positions(session.readings),
        failed=session.beliefs().evidence.failed,
        discarded=session.beliefs().evidence.shots.discarded,
        instrument=[reading.instrument or "Reading" for reading in session.readings],
    )
    return table.sort_values("time", kind="stable")


def drift(session: Session, clock: Clock, table: pd.DataFrame) -> Figure:
    """Draw the readings over time, and what the first setting would have read meanwhile."""
    if not session.task.is_plain:
        return _over_time(_each_reading(session, table), session, clock)
    figure, axes = _objective(session, table, "reading", "Readings and the estimated drift")
    first_value = _sound(table)["corrected"].dropna().iloc[0]
    line = table["drift"] + first_value
    axes.plot(table["time"], line, color=GREEN, label=KEPT)
    _band(axes, table["time"], line, table["drift_std"], GREEN)
    return _over_time(figure, session, clock)


def progress(session: Session, clock: Clock, table: pd.DataFrame) -> Figure:
    """Draw the readings over time, with the drift removed."""
    better = "higher" if session.task.sign > 0 else "lower"
    title = f"Readings with the drift removed ({better} is better)"
    figure, _ = _objective(session, table, "corrected", title)
    return _over_time(figure, session, clock)


def slices(session: Session) -> dict[str, tuple[Slice, Any]]:
    """Return each knob's slice through the advice or else the last setting, and its value there."""
    space = session.task.space
    advice = session.advice()
    centre = advice.setting if advice else space.clipped(session.readings[-1].setting)
    return {name: (slice_through(session, centre, name), centre[name]) for name in space.axes}


def slice_panel(variable: Variable, curve: Slice, centre: Any) -> Figure:
    figure, axes = style.panel()
    _slice(axes, variable, curve)
    axes.axvline(variable.number(centre), color=GREEN, linestyle="--")
    return figure


def _over_time(figure: Figure, session: Session, clock: Clock) -> Figure:
    for axes in figure.axes:
        clock.label(axes, session.readings)
    return _with_legend(figure)


def _each_reading(session: Session, table: pd.DataFrame) -> Figure:
    """Draw each reading that has a model, with what its first setting would have read."""
    beliefs = session.beliefs()
    figure, panels = style.grid(len(beliefs.gauges.beliefs), columns=2)
    for (name, belief), axes in zip(beliefs.gauges.beliefs.items(), panels, strict=True):
        values = beliefs.evidence.values[:, session.task.columns.index(name)]
        rows = table.loc[belief.series.source.numpy()]
        rows = rows.assign(value=values[rows.index])
        _points(session, axes, rows, "value")
        if session.task.drift != "none":
            line = rows["value"].iloc[0] + belief.drift().numpy()
            axes.plot(rows["time"], line, color=GREEN, label=KEPT)
            _band(axes, rows["time"], line, belief.drift_std().numpy(), GREEN)
        axes.set_ylabel(name, parse_math=False)
        axes.ticklabel_format(axis="y", scilimits=(-2, 4))
    return figure


def _points(session: Session, axes: Axes, rows: pd.DataFrame, column: str) -> None:
    """Draw a column of some rows as dots, in a colour for each instrument."""
    names = session.task.instruments or ["Reading"]
    for name, colour in zip(names, cycle([BLUE, *style.COLOURS[3:]])):
        own = rows[rows["instrument"] == name]
        # A legend leaves out a label that begins with `_`, and reads `$` as mathematics.
        label = f" {name}".replace("$", r"\$")
        axes.plot(own["time"], own[column], ".", color=colour, label=label)


def _objective(
    session: Session, table: pd.DataFrame, column: str, title: str
) -> tuple[Figure, Axes]:
    figure, (axes,) = style.figure()
    _points(session, axes, _sound(table), column)
    for label, marker, rows in (
        ("Failed", "x", table["failed"]),
        ("Outlier", "^", table["outlier"]),
        ("Discarded", "o", table["discarded"]),
        ("No response", "|", table["silent"]),
    ):
        if rows.any():
            on_the_worse_edge(axes, session.task.sign, table["time"][rows], marker, label)
    axes.set_title(title)
    axes.set_ylabel(session.task.objective, parse_math=False)
    return figure, axes


def _all_slices(session: Session) -> Figure:
    curves = slices(session)
    label = "Recommended" if session.advice() else "Last setting"
    figure, panels = style.grid(len(curves))
    for (name, (curve, centre)), axes in zip(curves.items(), panels, strict=True):
        variable = session.task.space.variables[name]
        _slice(axes, variable, curve)
        axes.axvline(variable.number(centre), color=GREEN, linestyle="--", label=label)
        axes.set_xlabel(variable.label, parse_math=False)
    figure.supylabel(f"Change in {session.task.objective}", parse_math=False, fontsize="medium")
    return _with_legend(figure)


def _slice(axes: Axes, variable: Variable, curve: Slice) -> None:
    x = np.array([variable.number(value) for value in curve.values], dtype=float)
    if (variable.grid and len(x) <= FEW_VALUES) or isinstance(variable, Category):
        _slice_as_dots(axes, x, curve)
    else:
        _slice_as_line(axes, x, curve)
    if isinstance(variable, Category):
        is_crowded = sum(map(len, curve.values)) > LETTERS_ACROSS
        axes.set_xticks(x, curve.values, parse_math=False, rotation=90 if is_crowded else 0)
        axes.margins(x=0.2)
    elif variable.scale.plotted_as != "linear":
        axes.set_xscale(variable.scale.plotted_as)
    else:
        axes.ticklabel_format(axis="x", scilimits=(-2, 4))


def _slice_as_dots(axes: Axes, x: np.ndarray, curve: Slice) -> None:
    axes.errorbar(x, curve.change, 2 * curve.change_std, fmt="o", color=BLUE, label=ESTIMATE)
    barred = ~curve.allowed
    if barred.any():
        axes.plot(x[barred], curve.change[barred], "x", color=RED, markersize=12, label=BARRED)


def _slice_as_line(axes: Axes, x: np.ndarray, curve: Slice) -> None:
    axes.plot(x, curve.change, color=BLUE, label=ESTIMATE)
    _band(axes, x, curve.change, curve.change_std, BLUE)
    barred = ~curve.allowed
    if barred.any():
        shade: dict[str, Any] = {"color": RED, "alpha": 0.12, "linewidth": 0, "label": BARRED}
        axes.fill_between(x, 0, 1, barred, transform=axes.get_xaxis_transform(), **shade)


def _sound(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows whose readings the model believes."""
    return table[~table[["failed", "outlier", "silent", "discarded"]].any(axis="columns")]


def _band(axes: Axes, x: np.ndarray, mean: np.ndarray, std: np.ndarray, colour: str) -> None:
    axes.fill_between(x, mean - 2 * std, mean + 2 * std, color=colour, alpha=0.2, linewidth=0)


def _with_legend(figure: Figure) -> Figure:
    """Add one legend for all panels, with each label once."""
    handles = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            handles[label] = handle
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=3, frameon=False)
    return figure
