"""The Tuner's advice on machines that trip, saturate and lose their beam, and on healthy ones."""

import numpy as np
import torch
import typer
from machines import shots_of
from report import mean_and_error, print_row
from sizes import size

from kids_bo import Tuner
from kids_bo.problems.rough import HEALTHY, ROUGH
from kids_bo.problems.rough.machine import Machine, Verdict

KINDS = HEALTHY | ROUGH


def tuned(kind: str, seed: int, **options: float) -> tuple[Machine, Verdict]:
    machine = KINDS[kind](seed)
    tuner = Tuner(**machine.arguments, **options)
    for _ in range(shots_of(machine)):
        tuner.tell(*machine.read(tuner.ask()))
    return machine, machine.verdict(tuner.recommend())


def print_advice(kind: str, verdicts: list[Verdict]) -> None:
    _, signal, warned, bad, overstated = (np.array(each) for each in zip(*verdicts, strict=True))
    counts = signal > 0.85, warned, bad & ~warned, bad & warned, overstated & ~warned
    print_row(kind, mean_and_error(signal, 3), *(count.sum() for count in counts))


def print_steep(title: str, runs: list[tuple[Machine, Verdict]]) -> None:
    broke = sum(not all(map(machine.allowed, machine.visited)) for machine, _ in runs)
    median = np.median([verdict.signal for _, verdict in runs])
    print_row(f"Steep loss, {title}: runs that break the limit", f"{broke} of {len(runs)}")
    print_row(f"Steep loss, {title}: median signal at the recommendation", f"{median:.2f}")


def main(runs: int = size(24, 2), seed: int = 0) -> None:
    torch.set_num_threads(1)
    seeds, results = range(seed, seed + runs), {}
    titles = "Above 0.85", "Warned", "Bad, unwarned", "Bad, warned", "Overstated, unwarned"
    print_row("Machine", "Signal", *titles, header=True)
    for kind in KINDS:
        results[kind] = [tuned(kind, seed) for seed in seeds]
        print_advice(kind, [verdict for _, verdict in results[kind]])

    print_row("Measure", "Result", header=True)
    machines = [machine for machine, _ in results["opening at 0.97"]]
    signals = np.array([[each.signal(x) for x in each.visited[:10]] for each in machines])
    print_row("Opening: mean signal of the first ten shots", mean_and_error(signals.mean(1), 2))
    print_row("Opening: the worst second shot", f"{signals[:, 1].min():.2f}")
    print_steep("default caution", results["steep loss"])
    print_steep("`caution=4`", [tuned("steep loss", seed, caution=4) for seed in seeds])
    moves = [np.median(abs(verdict.point[4:])) / 2 for _, verdict in results["idle knobs"]]
    print_row("36 idle knobs: median move, % of the range", mean_and_error(100 * np.array(moves)))


if __name__ == "__main__":
    typer.run(main)
