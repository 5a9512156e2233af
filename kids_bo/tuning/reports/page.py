"""One self-contained HTML page about a run."""

import base64
from collections import Counter

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from kids_bo import checks, style
from kids_bo.tuning.records import history
from kids_bo.tuning.reports.estimates import parameters
from kids_bo.tuning.reports.plots import figures
from kids_bo.tuning.session import Session

TABLE_ROWS = 2000


def page(session: Session) -> str:
    """Return the page. If nothing can be recommended it says why, and shows what there is."""
    task, advice, refusal, pictures = session.task, None, None, {}
    outliers, silent, learned = 0, 0, None
    try:
        session.situation("A recommendation")
        pictures = {name: _data_uri(figure) for name, figure in figures(session).items()}
        outliers = int(session.beliefs().outliers.sum())
        silent = int(session.beliefs().evidence.silent.sum())
        learned = parameters(session) if task.simulation else None
        advice = session.recommendation()
    except checks.InputError as error:
        refusal = str(error)
    table = history.table(task, session.readings)
    shown = table.dropna(axis="columns", how="all").tail(TABLE_ROWS).astype(object)
    templates = Environment(loader=PackageLoader("kids_bo.tuning.reports", "."), autoescape=True)
    return templates.get_template("report.html").render(
        task=task,
        now=session.outlook().task.space.now,
        advice=advice,
        refusal=refusal,
        pictures=pictures,
        parameters=learned,
        uses=Counter(reading.instrument for reading in session.readings),
        count=len(table),
        failures=table[task.column("failed")].sum(),
        outliers=outliers,
        silent=silent,
        discarded=sum(bool(reading.discarded) for reading in session.readings),
        table=shown.where(shown.notna(), ""),
    )


def _data_uri(figure: Figure) -> str:
    return "data:image/png;base64," + base64.b64encode(style.picture(figure)).decode()
