"""Gaps, gains and the information ratio, as batched pure functions of tensors.

Equation numbers refer to J. Kirschner, *Information-Directed Sampling: Frequentist Analysis and
Applications* (2021).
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
