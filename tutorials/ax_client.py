"""Let IDS choose the trials of an Ax client, two at a time.

Run it with `python tutorials/ax_client.py`. It needs the `ax` extra, takes about a minute, and
writes `results/ax.json`.
"""

import os
import random
from pathlib import Path

from ax.api.client import Client
from ax.api.configs import RangeParameterConfig

from kids_bo.integrations.ax import ids_strategy

BATCHES = 4 if os.environ.get("SMOKE_TEST") else 12
noise = random.Random(0)


def measure(salt, sugar):
    return (salt - 2) ** 2 + (sugar - 5) ** 2 / 4 + noise.gauss(0, 0.2)


client = Client(random_seed=0)
client.configure_experiment(
    [RangeParameterConfig(name, (0, 8), "float") for name in ("salt", "sugar")],
    parameter_constraints=["salt + sugar <= 9"],
)
client.configure_optimization(objective="-waste")
client.set_generation_strategy(ids_strategy(client, seed=0))  # The one new line.

for _ in range(BATCHES):
    for index, parameters in client.get_next_trials(max_trials=2).items():
        client.complete_trial(index, {"waste": measure(**parameters)})

# A new process must import `kids_bo.integrations.ax` before it loads this.
Path("results").mkdir(exist_ok=True)
client.save_to_json_file("results/ax.json")
client = Client.load_from_json_file("results/ax.json")
print("The optimum is at salt 2 and sugar 5. Ax recommends", client.get_best_parameterization()[0])
