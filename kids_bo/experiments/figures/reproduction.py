"""Plays the comparisons of a figure, and draws it."""

from itertools import islice
from os import PathLike

import pandas as pd
import torch
from matplotlib.figure import Figure

from kids_bo import checks, style
from kids_bo.experiments.comparison import checked_size
from kids_bo.experiments.figures.index import FIGURES
from kids_bo.experiments.figures.panels import Panel, Size
from kids_bo.experiments.results import Results, save_both, writable_folder
from kids_bo.experiments.running.sweep import Sweep


def reproduce(
    figure: str,
    *,
    full: bool = False,
    rounds: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    progress: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str | torch.device = "cpu",
    compile: bool = False,
) -> tuple[Figure, pd.DataFrame]:
    """Redraw a figure of the thesis, and return it with its numbers.

    Args:
        figure: Its number, such as `"5.4"`; or `"glb-sets"` or `"glb-kappa"`.
        full: Whether to use the thesis's size, which can take hours, in place of a quick one.
        rounds, runs: Replace those of either size.
        seed: Fixes the instances, the noise and the policies.
        out: A folder for `figure-<number>.csv` and `.png`. It is checked before the first round.
        progress, workers, scheduler, device, compile: As for `compare`.
    """
    plan = FIGURES[checks.one_of("figure", str(figure), FIGURES)]
    sweep = Sweep(seed, progress, workers, scheduler, device, compile=compile)
    rounds, runs = checked_size(plan.full if full else plan.quick, rounds, runs)
    size = Size(rounds, runs, sweep.seed)
    names = f"figure-{figure}.csv", f"figure-{figure}.png"
    if out is not None:
        sweep.keep_in(writable_folder(out, names), {"figure": str(figure), "size": size})
    entries = [entry for panel in plan.panels for entry in panel.entries()]
    results = sweep.play([entry._replace(rounds=rounds, runs=runs) for entry in entries])
    picture, table = _drawn(plan.panels, results, size)
    picture.suptitle(f"Figure {figure} (rounds: {size.rounds:,}; runs: {size.runs:,})")
    if out is not None:
        save_both(table, picture, out, names)
    sweep.finish()
    return picture, table


def _drawn(panels: list[Panel], results: list[Results], size: Size) -> tuple[Figure, pd.DataFrame]:
    """Draw the panels side by side. Each takes its share of the axes and of the results."""
    picture, axes = style.figure(sum(panel.width for panel in panels))
    free_axes, unused_results = iter(axes), iter(results)
    tables = [
        panel.draw(list(islice(free_axes, panel.width)), unused_results, size) for panel in panels
    ]
    return picture, pd.concat(tables, ignore_index=True)
