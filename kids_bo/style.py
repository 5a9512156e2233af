"""The one plot style. It goes around pyplot, and so changes none of Matplotlib's global state."""

import io
import math
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kids_bo import checks
from kids_bo.tables.files import write_bytes

# Okabe and Ito's palette, which people with any common colour blindness can tell apart,
# and two more.
COLOURS = [
    "#0072B2",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#999999",
    "#882255",
]


def figure(panels: int = 1) -> tuple[Figure, list[Axes]]:
    """Return a new figure with a row of panels."""
    result = Figure(figsize=(2.2 + 4.4 * panels, 4.2), dpi=130, layout="constrained")
    return result, _panels(result, 1, panels, panels)


def grid(panels: int, columns: int = 3) -> tuple[Figure, list[Axes]]:
    """Return a new figure with rows of small panels."""
    rows = math.ceil(panels / columns)
    result = Figure(figsize=(8.4, 0.6 + 2.3 * rows), dpi=130, layout="constrained")
    return result, _panels(result, rows, min(panels, columns), panels)


def panel() -> tuple[Figure, Axes]:
    """Return a small figure. Its margins are fixed, which makes it quick to draw."""
    result = Figure(figsize=(3.4, 2.1), dpi=150)
    result.subplots_adjust(left=0.17, right=0.95, bottom=0.2, top=0.92)
    (axes,) = _panels(result, 1, 1, 1)
    axes.tick_params(labelsize="small")
    axes.xaxis.label.set_fontsize("small")
    axes.yaxis.get_offset_text().set_fontsize("small")
    axes.locator_params(nbins=5)
    axes.ticklabel_format(scilimits=(-2, 4))
    return result, axes


def picture(figure: Figure, kind: str = "png") -> bytes:
    """Return the content of a picture file of this kind."""
    content = io.BytesIO()
    figure.savefig(content, format=kind)
    return content.getvalue()


def save(figure: Figure, path: Path) -> None:
    """Write a figure in the format of the path's suffix, or as a PNG file if it has none."""
    path = path if path.suffix else path.with_suffix(".png")
    try:
        content = picture(figure, path.suffix[1:])
    except ValueError as error:
        raise checks.InputError(f"Cannot write '{path}' ({error}). Choose another name.") from error
    write_bytes(path, content)


def _panels(figure: Figure, rows: int, columns: int, count: int) -> list[Axes]:
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in panels:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
    return panels
