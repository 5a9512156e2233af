"""Gaps, gains and the information ratio, as batched pure functions of tensors.

Equation numbers refer to J. Kirschner, *Information-Directed Sampling: Frequentist Analysis and
Applications* (2021).

| Symbol | Meaning |
|---|---|
| gap | An estimate of the regret of playing an action once |
| gain | The information that the action's feedback gives, in nats |
| greedy action | The action of least gap |
| `k` | The number of actions |
| `m` | The number of components in an action's feedback |
| `z` | The number of contexts |
| `...` | Any batch dimensions |
"""

from kids_bo.ids.contextual import contextual_distribution
from kids_bo.ids.distribution import ids_distribution
from kids_bo.ids.gains import directed_gain, logdet_gain
from kids_bo.ids.gaps import relaxed_gaps
from kids_bo.ids.ratio import information_ratio

__all__ = [
    "contextual_distribution",
    "directed_gain",
    "ids_distribution",
    "information_ratio",
    "logdet_gain",
    "relaxed_gaps",
]
