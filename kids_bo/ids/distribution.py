"""The distribution over actions that minimizes the information ratio."""

from typing import NamedTuple

import torch
from torch import Generator, Tensor

from kids_bo import checks
from kids_bo.ids.ratio import information_ratio, tradeoff
from kids_bo.ids.sampling import argmax, pick, uniform

METHODS = ("exact", "approximate", "deterministic")
# A point is below a chord only if it is so by more than this relative rounding error.
ROUNDING = 1e-12


def ids_distribution(
    gaps: Tensor,
    gains: Tensor,
    method: str = "exact",
    *,
    exponent: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Minimize `E[gap] ** exponent / E[gain]` over distributions on `k` actions.

    An action with a gap of 0 is played for sure, and so is the greedy action (the one of least
    gap) if all gains are 0.

    Args:
        gaps: `... x k` non-negative gaps.
        gains: `... x k` non-negative information gains. Batch dimensions broadcast.
        method: `"exact"` searches all distributions. `"approximate"` mixes the greedy action with
            one other, and is within 4/3 of exact for the exponent 2 (Kirschner 2021, Lemma 2.7).
            `"deterministic"` plays a single action.
        exponent: Above 1. Other values than 2 give the generalized ratio of Eq. 2.7.
        generator: Breaks ties at random. Without one the result is a pure function of the input.

    Returns:
        `... x k` probabilities, of which at most two in a row are positive.
    """
    dtype = checks.float_type(gaps)
    gaps = checks.variances("gaps", gaps, ("...", "k"))
    checks.integer("The number of actions in gaps", gaps.shape[-1], 1)
    gains = checks.variances("gains", gains, ("...", gaps.shape[-1]))
    checks.broadcastable("gains", gains, gaps)
    gaps, gains = torch.broadcast_tensors(gaps, gains)
    checks.one_of("method", method, METHODS)
    exponent = checks.number("exponent", exponent, 1, strict=True)
    return minimize_ratio(gaps, gains, method, exponent, generator).to(dtype)


class Mixture(NamedTuple):
    """Two actions, and the probability of the second."""

    first: Tensor  # ...
    second: Tensor  # ...
    share: Tensor  # ... x 1

    def probabilities(self, k: int) -> Tensor:
        """Return the `... x k` distribution."""
        result = self.share.new_zeros(*self.first.shape, k)
        result = result.scatter(-1, self.first.unsqueeze(-1), 1 - self.share)
        return result.scatter_add(-1, self.second.unsqueeze(-1), self.share)

    def draw(self, generator: Generator | None) -> Tensor:
        """Draw `...` actions."""
        share = self.share.squeeze(-1)
        return torch.where(uniform(share, generator) < share, self.second, self.first)


def minimize_ratio(
    gaps: Tensor, gains: Tensor, method: str, exponent: float, generator: Generator | None
) -> Tensor:
    """Do the work of `ids_distribution`, for callers whose input needs no check."""
    # The minimizer ignores scale (Lemma 2.2), and at scale 1 powers stay in range.
    mixture = best_mixture(rescaled(gaps), rescaled(gains), method, exponent, generator)
    return mixture.probabilities(gaps.shape[-1])


def best_mixture(
    gaps: Tensor, gains: Tensor, method: str, exponent: float, generator: Generator | None
) -> Mixture:
    """Return the distribution of least ratio, for gaps and gains whose squares do not overflow."""
    if exponent > 2:
        gaps = rescaled(gaps)
    greedy = greedy_action(gaps, gains, generator)
    if method == "exact":
        return _best_pair(gaps, gains, greedy, exponent, generator)
    if method == "deterministic":
        return _best_single(gaps, gains, greedy, exponent, generator)
    return _best_with_greedy(gaps, gains, greedy, exponent, generator)


def _best_pair(
    gaps: Tensor, gains: Tensor, greedy: Tensor, exponent: float, generator: Generator | None
) -> Mixture:
    """Search all mixtures, as those of a game with a single context."""
    gaps, gains, certain = gaps.unsqueeze(-2), gains.unsqueeze(-2), gaps.new_ones(1, 1)
    left, right, share = hull_edge(gaps, gains, certain, greedy.unsqueeze(-1), exponent, generator)
    return Mixture(left.squeeze(-1), right.squeeze(-1), share.squeeze(-1))


def _best_single(
    gaps: Tensor, gains: Tensor, greedy: Tensor, exponent: float, generator: Generator | None
) -> Mixture:
    """Play the action of least ratio, unless the greedy one is free or nothing can be learned."""
    best = argmax(-information_ratio(gaps, gains, exponent), generator)
    stays_greedy = (pick(gaps, greedy) == 0) | (pick(gains, best) == 0)
    return Mixture(greedy, best, (~stays_greedy).to(gaps))


def _best_with_greedy(
    gaps: Tensor, gains: Tensor, greedy: Tensor, exponent: float, generator: Generator | None
) -> Mixture:
    """Search the mixtures of the greedy action with one other."""
    gap, gain = pick(gaps, greedy), pick(gains, greedy)
    shares = tradeoff(gap, gain, gaps, gains, exponent)
    # All actions whose best share is 0 would tie, and ties are slow. So they are scored at 1.
    tried = torch.threshold(shares, 0, 1)
    ratios = information_ratio(gap.lerp(gaps, tried), gain.lerp(gains, tried), exponent)
    other = argmax(ratios.neg_(), generator)
    return Mixture(greedy, other, pick(shares, other))


def greedy_action(gaps: Tensor, gains: Tensor, generator: Generator | None) -> Tensor:
    """Return the `...` indices of the most informative actions among those of least gap."""
    return argmax(-gaps, generator, then=gains)


def rescaled(values: Tensor, dim: int | tuple[int, ...] = -1) -> Tensor:
    """Divide non-negative values by their largest. If all are 0, they stay so."""
    return values / values.amax(dim=dim, keepdim=True).clamp_min(torch.finfo(values.dtype).tiny)


def hull_edge(
    gaps: Tensor,
    gains: Tensor,
    weights: Tensor,
    left: Tensor,
    exponent: float,
    generator: Generator | None,
) -> Mixture:
    """Return the best mixture of two choices of one action in each of `z` weighted contexts.

    The choices' mean gains and gaps fill a polygon, and the optimum lies on its lower edge. We
    narrow a chord to that edge. The point deepest below the chord is a vertex, made of the deepest
    action of each context. Whether the ratio falls there along the chord's direction tells on which
    side of it the optimum lies. Each pass costs `O(z k)` and cuts the area left to search to a
    quarter or less.

    Args:
        gaps, gains: `... x z x k`.
        weights: `z x 1` probabilities.
        left: `... x z` greedy actions.
    """
    points = torch.stack([gaps, gains])

    def mean(actions: Tensor) -> tuple[Tensor, ...]:
        """Return the `... x 1 x 1` mean gap and mean gain of `... x z` actions."""
        chosen = pick(points, actions.expand(2, *actions.shape))
        return (weights * chosen).sum(dim=-2, keepdim=True).unbind()

    right = argmax(gains, generator, then=-gaps)
    for _ in range(gaps.shape[-2] * gaps.shape[-1]):
        (gap, gain), (right_gap, right_gain) = mean(left), mean(right)
        rise, run = right_gap - gap, right_gain - gain
        vertex = (rise * gains - run * gaps).argmax(dim=-1)
        vertex_gap, vertex_gain = mean(vertex)
        deeper = rise * (vertex_gain - gain) * (1 - ROUNDING) > run * (vertex_gap - gap)
        if not deeper.any():
            break
        falls = exponent * rise * vertex_gain < run * vertex_gap
        left = torch.where((deeper & falls).squeeze(-1), vertex, left)
        right = torch.where((deeper & ~falls).squeeze(-1), vertex, right)
    (gap, gain), (right_gap, right_gain) = mean(left), mean(right)
    share = tradeoff(gap, gain, right_gap, right_gain, exponent)
    return Mixture(left, right, share.expand(*left.shape, 1))
