"""An IOC that simulates the beamline. It appends each write to a file.

Each line of its standard input is a JSON object. `faults` replaces the faults, `set` moves magnets
as another person would, and `place` puts them somewhere at once.
"""

import json
import os
import random
import sys
import threading
import time
from functools import cache, partial

from loopback import confined

if any(os.environ.get(k) != v for k, v in confined().items() if not k.endswith("PORT")):
    sys.exit("EPICS is not confined to 127.0.0.1.")

import torch
from softioc import alarm, asyncio_dispatcher, builder, softioc

from kids_bo.problems.ares import Ares

PERIOD, SPEED = 0.02, 1.5  # Seconds, and the most that a magnet moves in them.
NOISE = 1e-3  # Of the size, in mm.
writes, positions = sys.argv[1], json.loads(sys.argv[2])
ares, faults = Ares(1, 0, noise_std=0), []


def log(name, record, value):
    with open(writes, "a") as file:
        print(json.dumps([name, value]), file=file)
    return True


builder.SetDeviceName("T")
setpoints = {
    name: builder.aOut(
        f"{name}:SET",
        initial_value=value,
        validate=partial(log, name),
        always_update=True,
    )
    for name, value in positions.items()
}
currents = {name: builder.aIn(f"{name}:NOW", initial_value=x) for name, x in positions.items()}
size, loss, ready = builder.aIn("SIZE"), builder.aIn("LOSS"), builder.boolIn("READY", "no", "yes")
foil = builder.mbbOut("FOIL", "thick", "thin", initial_value=0)
builder.aOut("CLAMPED", initial_value=10, DRVL=9.99, DRVH=10.01)
builder.longOut("WHOLE", initial_value=10)
builder.WaveformIn("IMAGE", [1.0, 2.0, 3.0])
builder.LoadDatabase()
softioc.iocInit(asyncio_dispatcher.AsyncioDispatcher())


@cache
def true_size(*point):
    _, width, _, height = 1e3 * ares.observe(torch.tensor([point], dtype=torch.float64))[0]
    return float(width.hypot(height))


def simulate():
    while True:
        for name, record in setpoints.items():
            if f"stuck {name}" not in faults:
                positions[name] += max(-SPEED, min(SPEED, record.get() - positions[name]))
            currents[name].set(positions[name])
        point = [positions.get(name, 0) for name in ares.variables]
        seen = random.gauss(true_size(*point), NOISE)
        ready.set("no beam" not in faults)
        loss.set(positions["q1"] / 30)
        if "invalid" in faults:
            size.set(-1, severity=alarm.INVALID_ALARM, alarm=alarm.READ_ALARM)
        elif "stale" not in faults:
            size.set(0 if "no beam" in faults else seen + (not foil.get()))
        time.sleep(PERIOD)


threading.Thread(target=simulate, daemon=True).start()
for line in sys.stdin:
    order = json.loads(line)
    faults = order.get("faults", faults)
    for name, value in (order.get("set", {}) | order.get("place", {})).items():
        setpoints[name].set(value)
    positions.update(order.get("place", {}))
    if "place" in order:
        foil.set(0)
    time.sleep(3 * PERIOD)
    print("obeyed", flush=True)
os._exit(0)
