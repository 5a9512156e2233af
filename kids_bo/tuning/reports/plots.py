"""The pictures of a run. Users' names are drawn as they are, never as mathematics."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kids_bo import style
from kids_bo.tuning.reports.estimates import per_reading, slice_through
from kids_bo.tuning.session import Session
from kids_bo.tuning.task.space import Setting

BLUE, GREEN, RED = style.COLOURS[:3]


def figures(session: Session) -> dict[str, Figure]:
    session.situation("A plot")
    table = per_reading(session).assign(
        failed=session.beliefs().evidence.failed,
        discarded=session.beliefs().evidence.shots.discarded,
    )
    table = table.assign(time=table["time"] - table["time"].min()).sort_values(
        "time", kind="stable"
    )
    advice = session.advice()
    centre = (
        session.task.space.clipped(session.readings[-1].setting)
        if advice is None
        else advice.setting
    )
    return {
        "drift": _drift(session, table),
        "progress": _progress(session, table),
        "slices": _slices(session, centre, "Last setting" if advice is None else "Recommended"),
    }


def _drift(session: Session, table: pd.DataFrame) -> Figure:
    figure, axes = _over_time(session, table, "reading", "Readings and the estimated drift")
    line = table["drift"] + _sound(table)["corrected"].dropna().iloc[0]
    axes.plot(table["time"], line, color=GREEN, label="First setting, had it been kept")
    _band(axes, table["time"], line, table["drift_std"], GREEN)
    return _with_legend(figure)


def _progress(session: Session, table: pd.DataFrame) -> Figure:
    better = "higher" if session.task.sign > 0 else "lower"
    title = f"Readings with the drift removed ({better} is better)"
    return _with_legend(_over_time(session, table, "corrected", title)[0])


def _over_time(
    session: Session, table: pd.DataFrame, column: str, title: str
) -> tuple[Figure, Axes]:
    figure, (axes,) = style.figure()
    sound = _sound(table)
    axes.plot(sound["time"], sound[column], ".", color=BLUE, label="Reading")
    # These are marked on the edge, since their values would flatten the rest.
    for label, marker, rows in (
        ("Failed", "x", table["failed"]),
        ("Outlier", "^", table["outlier"]),
        ("Discarded", "o", table["discarded"]),
        ("No response", "|", table["silent"]),
    ):
        if rows.any():
            edge: dict[str, Any] = {
                "transform": axes.get_xaxis_transform(),
                "color": RED,
                "label": label,
            }
            axes.plot(table["time"][rows], np.full(rows.sum(), 0.02), marker, **edge)
    timed = session.readings[0].time is not None
    axes.set(title=title, xlabel="Seconds since the first reading" if timed else "Reading")
    axes.set_ylabel(session.task.objective, parse_math=False)
    return figure, axes


def _slices(session: Session, centre: Setting, label: str) -> Figure:
    names = session.task.space.free
    figure, panels = style.grid(len(names))
    for name, axes in zip(names, panels, strict=True):
        values, change, std, allowed = slice_through(session, centre, name)
        axes.plot(values, change, color=BLUE, label="Estimate ± 2 standard deviations")
        _band(axes, values, change, std, BLUE)
        axes.axvline(centre[name], color=GREEN, linestyle="--", label=label)
        if not allowed.all():
            shade: dict[str, Any] = {
                "color": RED,
                "alpha": 0.12,
                "linewidth": 0,
                "label": "Past a limit, or failing",
            }
            axes.fill_between(values, 0, 1, ~allowed, transform=axes.get_xaxis_transform(), **shade)
        axes.set_xlabel(name, parse_math=False)
        axes.ticklabel_format(axis="x", scilimits=(-2, 4))
    figure.supylabel(f"Change in {session.task.objective}", parse_math=False, fontsize="medium")
    return _with_legend(figure)


def _sound(table: pd.DataFrame) -> pd.DataFrame:
    return table[~table[["failed", "outlier", "silent", "discarded"]].any(axis="columns")]


def _band(axes: Axes, x: np.ndarray, mean: np.ndarray, std: np.ndarray, colour: str) -> None:
    axes.fill_between(x, mean - 2 * std, mean + 2 * std, color=colour, alpha=0.2, linewidth=0)


def _with_legend(figure: Figure) -> Figure:
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    handles = {label: handle for pair in pairs for handle, label in pair}
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=3, frameon=False)
    return figure
