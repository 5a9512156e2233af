"""Tune a drifting beamline in Xopt, set up by `xopt_beamline.yaml`.

Run it with `python tutorials/xopt_beamline.py`. It needs the `xopt` extra, takes about ten seconds,
and writes `results/xopt.yaml` and `results/xopt.html`.
"""

import itertools
import math
import os
from pathlib import Path

import torch
from xopt import Xopt

import kids_bo.integrations.xopt  # noqa: F401 (This lets the YAML file name the generator `ids`.)
from kids_bo.problems.beamline import Beamline

machine = Beamline(runs=1, seed=0)
clock = itertools.count(step=10)  # A reading takes ten seconds.


def magnets(setting):
    return torch.tensor([[setting[name] for name in machine.variables]], dtype=torch.float64)


def measure(setting):  # Yours sets the magnets, reads the screen, and gives `time.time()`.
    return {"log_size": -float(machine.observe(magnets(setting))), "time": next(clock)}


X = Xopt.from_file(str(Path(__file__).with_suffix(".yaml")))
if os.environ.get("SMOKE_TEST"):
    X.stopping_condition.max_evaluations = 50
X.run()

# The best row of `X.data` is only the one at which the drift was kindest, so ask the model.
best = X.generator.recommend()
print(f"The log size fell by {best.gain:.2f} ± {best.gain_std:.2f}.")
for name, setting in ("start", best.reference), ("recommendation", best.setting):
    size = 1000 * math.exp(-machine.rewards(magnets(setting)))
    print(f"The true beam at the {name}: {size:.0f} µm")

Path("results").mkdir(exist_ok=True)
X.dump("results/xopt.yaml")  # A script that has `measure` goes on by `Xopt.from_file`.
X.generator.tuner().report("results/xopt.html")
