"""IDS chooses between a biased monitor and a wire that blocks the beam, against fixed schedules."""

import numpy as np
import torch
import typer
from report import mean_and_error, print_row, ratio
from sizes import size

from kids_bo import Tuner
from kids_bo.problems.rough.instruments import TwoInstruments

# The length of the wire's one scan, and its period if it comes back.
SCAN = PERIOD = size(20, 3)


def by_ids(machine, tuner):
    for _ in range(machine.shots):
        tuner.tell(*machine.read(tuner.ask()))
    return tuner.recommend().setting


def periodic(machine, tuner):
    for shot in range(1, machine.shots + 1):
        instrument = "monitor" if shot % PERIOD else "wire"
        tuner.tell(*machine.read(tuner.ask() | {"instrument": instrument}))
    return tuner.recommend().setting


def with_one(machine, tuner, instrument, shots):
    for _ in range(shots):
        setting = tuner.ask()
        tuner.tell(setting, machine.read(setting | {"instrument": instrument})[1])
    return tuner.recommend().setting


def monitor_only(machine, tuner):
    return with_one(machine, tuner, "monitor", machine.shots)


def one_scan(machine, tuner):
    best = with_one(machine, tuner, "wire", SCAN)
    for _ in range(machine.shots - SCAN):
        machine.read(best | {"instrument": "monitor"})
    return best


SCHEDULES = {
    "Monitor only": monitor_only,
    f"Wire for {SCAN} shots, then stay": one_scan,
    f"Wire every {PERIOD}th shot": periodic,
    "IDS": by_ids,
}


def losses(schedule, seed, drift):
    """Return the mean loss over a run, and that at its recommendation."""
    machine = TwoInstruments(seed)
    machine.shots = size(machine.shots, 6)
    if schedule in (monitor_only, one_scan):
        del machine.arguments["instruments"]
    best = schedule(machine, Tuner(**machine.arguments, drift=drift))
    return np.mean(machine.losses), 1 - machine.signal(machine.point(best))


def main(runs: int = size(12, 2), seed: int = 0, drift: str = "none") -> None:
    torch.set_num_threads(1)
    print_row("Schedule", "Mean loss over the run", "Loss at the recommendation", header=True)
    means = []
    for title, schedule in SCHEDULES.items():
        mean, final = np.transpose([losses(schedule, seed + run, drift) for run in range(runs)])
        print_row(title, mean_and_error(mean, 3), mean_and_error(final, 3))
        means.append(mean)
    *fixed, ours = means
    print_row("IDS / the best schedule", ratio(ours, min(fixed, key=np.mean)), "")


if __name__ == "__main__":
    typer.run(main)
