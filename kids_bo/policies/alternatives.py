"""For each action, the nearest parameter under which it would beat the greedy one."""

from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.ids.projection import multipliers
from kids_bo.ids.sampling import pick
from kids_bo.policies.estimator import square_root
from kids_bo.policies.snapshot import Snapshot


class Alternatives(NamedTuple):
    shifts: Tensor  # runs x k x d, from the estimate
    distances: Tensor  # runs x k, squared; infinite for the greedy action and its duplicates


def in_half_spaces(now: Snapshot) -> Alternatives:
    """Find where each action first ties with the greedy one (Kirschner 2021, Eq. 5.9)."""
    differences = now.features - now.features_of(now.greedy).unsqueeze(-2)
    moved = differences @ now.covariance
    variance = (moved * differences).sum(dim=-1)
    lead = pick(now.rewards, now.greedy) - now.rewards
    distinct = variance > 0
    steps = torch.where(distinct, lead / variance, 0)
    return Alternatives(steps.unsqueeze(-1) * moved, torch.where(distinct, steps * lead, torch.inf))


def in_cells(now: Snapshot) -> Alternatives:
    """Find the nearest parameter under which each action is optimal, as for Eq. 5.14."""
    factor, features = square_root(now.covariance), now.features
    # In the coordinates `θ = mean + factor @ z`, the cell of `c` is `normals[c] @ z <= room[c]`.
    differences = features.unsqueeze(-3) - features.unsqueeze(-2)
    normals = differences @ factor.unsqueeze(1)
    room = now.rewards.unsqueeze(-1) - now.rewards.unsqueeze(-2)
    lengths = normals.norm(dim=-1)
    lengths = torch.where(lengths > 0, lengths, torch.inf)
    z = least_norm_point(normals / lengths.unsqueeze(-1), room / lengths)
    distinct = (features != now.features_of(now.greedy).unsqueeze(-2)).any(dim=-1)
    return Alternatives(z @ factor.mT, torch.where(distinct, z.square().sum(dim=-1), torch.inf))


def least_norm_point(normals: Tensor, room: Tensor) -> Tensor:
    """Return the shortest `... x d` points with `normals @ z <= room`, for `... x j x d` rows."""
    return -(multipliers(normals @ normals.mT, -room).unsqueeze(-1) * normals).sum(dim=-2)
