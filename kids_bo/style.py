"""The one plot style. It goes around pyplot, and so changes none of Matplotlib's global state."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#009E73", "#D55E00", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]


def figure(panels: int = 1) -> tuple[Figure, list[Axes]]:
    """Return a new figure with a row of panels."""
    result = Figure(figsize=(2.2 + 4.4 * panels, 4.2), dpi=130, layout="constrained")
    row = list(result.subplots(1, panels, squeeze=False)[0])
    for axes in row:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
    return result, row
