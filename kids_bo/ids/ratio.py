"""The information ratio, and its best mixture of two actions."""

import torch
from torch import Tensor


def information_ratio(gaps: Tensor, gains: Tensor, exponent: float = 2.0) -> Tensor:
    """Return `gaps ** exponent / gains` (Kirschner 2021, Eqs. 2.1 and 2.7), element by element.

    For a distribution, pass its expected gap and gain. A gap of 0 has the ratio 0, whatever its
    gain; any other gap with a gain of 0 has an infinite ratio.
    """
    return torch.where(gaps > 0, gaps**exponent / gains, 0.0)


def log_ratio(gaps: Tensor, gains: Tensor) -> Tensor:
    """Return `log(gaps² / gains)` for positive arguments, without overflow or underflow."""
    return 2 * gaps.log() - gains.log()


def tradeoff(
    gap: Tensor, gain: Tensor, other_gap: Tensor, other_gain: Tensor, exponent: float = 2.0
) -> Tensor:
    """Return the other action's probability in the mixture of least ratio.

    This is Lemma 2.5 of Kirschner (2021), for any exponent above 1. It needs `gap <= other_gap`.
    The arguments broadcast.
    """
    extra_gap, extra_gain = other_gap - gap, other_gain - gain
    stationary = (gap / extra_gap - exponent * gain / extra_gain) / (exponent - 1)
    probability = torch.where(extra_gap > 0, stationary.clamp(0, 1), 1.0)
    return torch.where(extra_gain > 0, probability, 0.0)
