"""The games of Examples 6.1 to 6.7 in Kirschner (2021).

Each takes `[runs x] n x d` features, and passes its other keywords on to `LinearGame`.
"""

import itertools
import math
from decimal import Decimal
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from kids_bo import checks
from kids_bo.games.linear import LinearGame, checked_features

MAX_ACTIONS = 100_000


class DuelingGame(LinearGame):
    """Action `a` earns the sum of the two items in `pairs[a]`, and reads their difference."""

    def __init__(self, items: Tensor, pairs: Tensor, **options: Any) -> None:
        first, second = items[..., pairs, :].unbind(-2)
        super().__init__(first + second, (first - second).unsqueeze(-2), **options)
        self.pairs = pairs
        self.complete = len(pairs) == math.comb(items.shape[-2] + 1, 2)


def bandit(features: Tensor, **options: Any) -> LinearGame:
    """Each action reads its own reward."""
    return LinearGame(features, None, **options)


def full_information(features: Tensor, **options: Any) -> LinearGame:
    """Each action reads the whole parameter."""
    features = _checked("features", features)
    k, d = features.shape[-2:]
    return LinearGame(features, features.new_ones(k, d).diag_embed(), **options)


def graph_feedback(features: Tensor, edges: Any, **options: Any) -> LinearGame:
    """Action `a` reads the reward of `c` for each edge `(a, c)`, by ascending `c`.

    It reads its own only if `(a, a)` is an edge.
    """
    features = _checked("features", features)
    k = features.shape[-2]
    sources, targets = _edges(edges, k).unique(dim=0).T
    degrees = sources.bincount(minlength=k)
    first_edges = degrees.cumsum(0) - degrees
    # Row `a` lists the actions that `a` reads. The index `k` fills it up, and reads nothing.
    read = torch.full((k, max(int(degrees.max()), 1)), k)
    read[sources, torch.arange(len(sources)) - first_edges[sources]] = targets
    with_zero_row = pad(features, (0, 0, 0, 1))
    return LinearGame(features, with_zero_row[..., read, :], **options)


def dueling(items: Tensor, **options: Any) -> DuelingGame:
    """The actions are all pairs `i <= j`, which `game.pairs` lists."""
    items = _checked("items", items)
    n = items.shape[-2]
    _check_size(math.comb(n + 1, 2), f"pairs of {n} items")
    return DuelingGame(items, torch.triu_indices(n, n, device=items.device).T, **options)


def localized_dueling(items: Tensor, edges: Any = None, **options: Any) -> DuelingGame:
    """An item may duel itself, or along an edge. The default edges are `(i, i + 1)`."""
    items = _checked("items", items)
    n = items.shape[-2]
    every = torch.arange(n)
    edges = torch.stack([every[:-1], every[1:]], dim=-1) if edges is None else _edges(edges, n)
    loops = every.expand(2, n).T
    pairs = torch.cat([loops, edges.sort(dim=-1).values]).unique(dim=0)
    return DuelingGame(items, pairs.to(items.device), **options)


def combinatorial(
    items: Tensor, size: int, *, semi_bandit: bool = False, **options: Any
) -> LinearGame:
    """The actions are all sets of `size` items, in the order of `itertools.combinations`.

    A set earns its items' sum, and reads that or, if `semi_bandit`, each item's reward.
    """
    items = _checked("items", items)
    n = items.shape[-2]
    _check_size(math.comb(n, checks.integer("size", size, 1, n)), f"sets of {size} of {n} items")
    members = items[..., torch.tensor(list(itertools.combinations(range(n), size))), :]
    return LinearGame(members.sum(dim=-2), members if semi_bandit else None, **options)


def transductive(targets: Tensor, probes: Tensor, **options: Any) -> LinearGame:
    """Targets, which come first, earn their reward but read nothing. Probes read it but earn 0."""
    targets = _checked("targets", targets)
    probes = checks.tensor("probes", probes, (*targets.shape[:-2], "n", targets.shape[-1]))
    probes = probes.to(targets.dtype)
    feedback = torch.cat([0 * targets, probes], dim=-2).unsqueeze(-2)
    return LinearGame(torch.cat([targets, 0 * probes], dim=-2), feedback, **options)


def _checked(name: str, features: Any) -> Tensor:
    """Check features. Those in float32 stay so, for the game to know how they were rounded."""
    result = checked_features(name, features)
    return result.float() if checks.rounding(features) > 1e-9 else result


def _edges(edges: Any, n: int) -> Tensor:
    edges = list(edges) if isinstance(edges, set | zip) else edges
    if not checks.tensor("edges", edges).numel():
        return torch.zeros(0, 2, dtype=torch.long)
    return checks.indices("edges", edges, n, ("edges", 2)).cpu()


def _check_size(count: int, what: str) -> None:
    if count > MAX_ACTIONS:
        size = f"{count:,}" if count < 10**15 else f"{Decimal(count):.2e}"
        raise checks.InputError(
            f"A game lists at most {MAX_ACTIONS:,} actions, but there are {size} {what}. Use "
            "fewer items, or list the actions that matter in a LinearGame."
        )
