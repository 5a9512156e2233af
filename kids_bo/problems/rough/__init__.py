"""Machines that trip, saturate and lose their beam, on which the Tuner's advice is tested."""

from collections.abc import Callable
from functools import partial

from kids_bo.problems.rough import cliffs, logs, peak
from kids_bo.problems.rough.machine import Machine

# Each makes a machine from a seed.
HEALTHY: dict[str, Callable[[int], Machine]] = {
    "steady peak": peak.Peak,
    "drifting peak": peak.DriftingPeak,
    "noisy peak": partial(peak.NoisyPeak, knobs=3),
    "jumping zero": peak.JumpingZero,
    "opening at 0.97": partial(peak.Peak, knobs=10, share=0.97, shots=40),
    "two idle knobs": partial(peak.Peak, knobs=3, idle=2),
    "idle knobs": partial(peak.Peak, knobs=4, share=0.4, idle=36, shots=150),
}
ROUGH: dict[str, Callable[[int], Machine]] = {
    "outage of 10": partial(peak.Outage, length=10),
    "outage of 30": partial(peak.Outage, length=30),
    "noisy outage": partial(peak.Outage, length=20, first=25, noise=0.03),
    "outage in loud noise": partial(peak.Outage, length=30, first=12, noise=0.08),
    "outage at once": partial(peak.Outage, length=20, first=1),
    "outage at first": partial(peak.Outage, length=15, first=0),
    "frozen monitor": peak.Frozen,
    "logarithm": peak.Logarithm,
    "backlash": peak.Backlash,
    "steep loss": peak.SteepLoss,
    "monitor drops out": peak.Dropouts,
    "readback told": cliffs.ReadbackTold,
    "failing side": cliffs.FailingSide,
    "lost beam looks small": cliffs.LostBeam,
    "outage looks small": cliffs.SmallOutage,
    "saturated monitor": cliffs.Saturated,
    "plateau": cliffs.Plateau,
    "penalty": cliffs.Penalty,
    "intermittent limit": cliffs.Intermittent,
    "intermittent log": logs.IntermittentLog,
    "sorted log": logs.SortedLog,
}
