"""The page about a run, in sections. The report joins them once, and the live page renews each.

A section is a template in `templates`, and a function in `SECTIONS` that gives its values.
"""

import base64
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from kids_bo import checks, style
from kids_bo.tuning.records import history
from kids_bo.tuning.reports import digits, plots, traces
from kids_bo.tuning.reports.clock import Clock
from kids_bo.tuning.reports.estimates import parameters
from kids_bo.tuning.reports.influence import influences
from kids_bo.tuning.session import Session
from kids_bo.tuning.task.space import Setting

# A longer run shows only its last readings, so that a browser can still open the page.
TABLE_ROWS = 2000
# Of more limits, only so many of the tightest are drawn. A table has them all.
DRAWN_LIMITS = 24

_templates = Environment(
    loader=PackageLoader("kids_bo.tuning.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_templates.globals["digits"] = digits
# Matplotlib draws in one thread at a time.
_drawing = threading.Lock()


def page(session: Session, clock: Clock) -> str:
    """Return the report. If nothing can be recommended it says why, and shows what there is."""
    sections = {name: section(name, session, clock) for name in SECTIONS}
    return framed(f"Tuning {session.task.objective}", sections)


def framed(title: str, sections: Mapping[str, str], script: str | None = None) -> str:
    """Return a whole page around sections of HTML. `script` is the address of any JavaScript."""
    rendered = {name: Markup(text) for name, text in sections.items()}
    return _render("frame", title=title, sections=rendered, script=script)


def section(name: str, session: Session, clock: Clock, rows: int = TABLE_ROWS) -> str:
    """Return one of `SECTIONS` as HTML. The table of readings has at most so many rows."""
    common = {"task": session.task, "readings": session.readings, "clock": clock, "rows": rows}
    return _render(name, **common, **SECTIONS[name](session, clock))


def notice(text: str, is_warning: bool = False) -> str:
    """Return some text as a paragraph of HTML."""
    return Markup('<p class="{}">{}</p>').format("warning" if is_warning else "quiet", text)


def _verdict(session: Session, clock: Clock) -> dict[str, Any]:
    try:
        session.situation("A recommendation")
        advice = session.recommendation()
    except checks.InputError as error:
        return {"advice": None, "refusal": str(error)}
    return {
        "advice": advice,
        "last": session.last,
        "now": session.outlook().task.space.now,
        "broken": _limits_broken_at(session, advice.reference),
    }


def _limits_broken_at(session: Session, setting: Setting) -> list[str]:
    there = [each for each in session.readings if each.setting == setting]
    if not there:
        return []
    limits = traces.limits(session, history.table(session.task, there))
    return [each.name for each in limits if each.violations]


def _status(session: Session, clock: Clock) -> dict[str, Any]:
    task, readings = session.task, session.readings
    moment = clock.moment(readings[-1]) if readings else None
    return {
        "failures": sum(each.failed(task) for each in readings),
        "discarded": sum(bool(each.discarded) for each in readings),
        "value": history.objective(task, readings[-1:]),
        "since": moment and moment.timestamp(),
    }


def _traces(session: Session, clock: Clock) -> dict[str, Any]:
    if not session.readings:
        return {}
    table = history.table(session.task, session.readings)
    drawn = traces.Traces(session, clock, table)
    limits = traces.limits(session, table)
    return {
        "objective": _picture(drawn.objective),
        "knobs": {name: _picture(partial(drawn.knob, name)) for name in session.task.space.axes},
        "limits": limits,
        "limited": [_picture(partial(drawn.limit, each)) for each in limits[:DRAWN_LIMITS]],
    }


def _analysis(session: Session, clock: Clock) -> dict[str, Any]:
    try:
        session.situation("A plot")
    except checks.InputError:
        return {"pictures": None}
    task = session.task
    advice = session.advice()
    beliefs = session.beliefs()
    table = plots.corrected(session, clock)
    curves = plots.slices(session)
    return {
        "pictures": {
            "drift": _picture(partial(plots.drift, session, clock, table)),
            "progress": _picture(partial(plots.progress, session, clock, table)),
        },
        "slices": {
            name: _picture(partial(plots.slice_panel, task.space.variables[name], *curve))
            for name, curve in curves.items()
        },
        "influences": influences(session, advice) if advice else [],
        "parameters": parameters(session) if task.simulation else None,
        "uses": Counter(reading.instrument for reading in session.readings),
        "outliers": int(beliefs.outliers.sum()),
        "silent": int(beliefs.evidence.silent.sum()),
    }


def _readings(session: Session, clock: Clock) -> dict[str, Any]:
    task = session.task
    table = history.table(task, session.readings).dropna(axis="columns", how="all")
    table = table.drop(columns=task.column("logged"), errors="ignore")
    if session.readings and clock.is_dated(session.readings[0]):
        table = table.drop(columns=task.column("time"))
    return {"table": table.astype(object).where(table.notna(), "")}


SECTIONS: dict[str, Callable[[Session, Clock], dict[str, Any]]] = {
    "verdict": _verdict,
    "status": _status,
    "traces": _traces,
    "analysis": _analysis,
    "readings": _readings,
}


def _render(name: str, **values: Any) -> str:
    return _templates.get_template(f"{name}.html").render(values)


def _picture(draw: Callable[[], Figure]) -> str:
    """Draw a figure, and return it as an address that holds the whole picture."""
    with _drawing:
        png = style.picture(draw())
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
