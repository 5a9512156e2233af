"""The information ratio, and its best mixture of two actions."""

import torch
from torch import Tensor


def information_ratio(gaps: Tensor, gains: Tensor, exponent: float = 2.0) -> Tensor:
    """Return `gaps ** exponent / gains` (Kirschner 2021, Eqs. 2.1 and 2.7), element by element.

    For a distribution, pass its expected gap and gain. A gap of 0 has the ratio 0, whatever its
    gain; any other gap with a gain of 0 has an infinite ratio.
    """
    return (gaps**exponent / gains).nan_to_num(0, torch.inf)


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
    extra_gap, extra_gain = (other_gap - gap).relu_(), (other_gain - gain).relu_()
    # The ratio is stationary at `(gap / extra_gap - exponent gain / extra_gain) / (exponent - 1)`.
    stationary = (gap / extra_gap.mul_(exponent - 1)).addcdiv(
        gain, extra_gain, value=exponent / (1 - exponent)
    )
    # NaN comes from an other action that teaches no more, or a first one that costs nothing.
    return stationary.clamp_(0, 1).nan_to_num_(0)
