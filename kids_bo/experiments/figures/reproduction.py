"""Plays the comparisons of a figure, and draws it."""

from os import PathLike

import pandas as pd
import torch
from matplotlib.figure import Figure

from kids_bo import checks, style
from kids_bo.experiments.comparison import checked_size
from kids_bo.experiments.figures.index import FIGURES
from kids_bo.experiments.figures.panels import Size
from kids_bo.experiments.results import save_both, writable_folder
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
    results = iter(sweep.play([e._replace(rounds=size.rounds, runs=size.runs) for e in entries]))
    picture, axes = style.figure(sum(panel.width for panel in plan.panels))
    picture.suptitle(f"Figure {figure} (rounds: {size.rounds:,}; runs: {size.runs:,})")
    tables = [
        panel.draw([axes.pop(0) for _ in range(panel.width)], results, size)
        for panel in plan.panels
    ]
    table = pd.concat(tables, ignore_index=True)
    if out is not None:
        save_both(table, picture, out, names)
    sweep.finish()
    return picture, table
