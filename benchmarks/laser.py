"""Regret on the laser's nine plate positions, and our version of the thesis's Fig. 8.4."""

from pathlib import Path

import torch
import typer
from matplotlib.patches import Rectangle
from report import final_regrets, mean_and_error, print_row, ratio
from sizes import size

from kids_bo import style
from kids_bo.experiments import compare, list_problems
from kids_bo.problems import laser

PROBLEMS = [name for name in list_problems() if name.startswith(("laser-i", "laser-t", "laser-o"))]


def draw_set_up(axes):
    ticks = torch.linspace(-1.25, 1.25, 101, dtype=torch.float64)
    intensity = laser.intensity(torch.cartesian_prod(ticks, ticks), ticks.new_tensor([0.5, 0.5]))
    axes.contourf(ticks, ticks, intensity.reshape(101, 101).T, levels=12, cmap="Blues")
    axes.scatter(*laser.SHIFTS.T, marker="+", color="black", label="Plate centres")
    pixels = laser.SHIFTS[0] + laser.PIXELS
    axes.scatter(*pixels.T, s=12, color=style.COLOURS[2], label="Pixels of one screen")
    axes.add_patch(Rectangle((-1, -1), 1, 1, fill=False, color=style.COLOURS[2]))
    axes.set(title="Intensity of the spot", aspect="equal")
    axes.legend(loc="upper left")


def main(
    rounds: int = size(2000, 5), runs: int = size(20, 2), seed: int = 0, figure: Path | None = None
) -> None:
    """With --figure, also draw 10,000 rounds to that file."""
    print_row("Problem", "`ids`", "`ids-logdet`", "`ucb`", "`ei`", "`ids` / `ucb`", header=True)
    for problem in PROBLEMS:
        regrets = final_regrets(
            compare(problem, rounds=rounds, runs=runs, seed=seed, progress=False)
        )
        cells = *map(mean_and_error, regrets.values()), ratio(regrets["ids"], regrets["ucb"])
        print_row(f"`{problem}`", *cells)
    if figure is not None:
        picture, (first, *others) = style.figure(3)
        draw_set_up(first)
        for axes, problem in zip(others, ["laser-invasive", "laser-transductive"], strict=True):
            options = {"rounds": size(10_000, 5), "runs": runs, "seed": seed, "progress": False}
            compare(problem, "ids,ids-logdet,ucb", **options).draw(axes)
            axes.set_yscale("log")
            axes.set_ylim(1, 10_000)
        figure.parent.mkdir(parents=True, exist_ok=True)
        picture.savefig(figure, dpi=90)


if __name__ == "__main__":
    typer.run(main)
