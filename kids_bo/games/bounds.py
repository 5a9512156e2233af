"""The asymptotic lower bound on regret (Kirschner 2021, Eq. 5.1 and §6.5).

It is the least regret of plays that tell each suboptimal action from the best one. That is a
problem of experimental design, in these terms:

| Symbol | Shape | Meaning |
|---|---|---|
| `k`, `d` | | The numbers of suboptimal actions, and of directions that no optimal action reads |
| `design` | `k` | Half of the regret that is spent on each action, per `log n` |
| `rows` | `k x m x d` | An action's feedback maps, whitened for one unit of regret |
| `targets` | `k x d` | The best action's leads over their gaps. Each needs a variance <= 1. |
"""

import math
import warnings
from typing import Any

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog
from torch import Tensor

from kids_bo import checks
from kids_bo.games.cones import TOLERANCE, unread_directions, within
from kids_bo.games.linear import LinearGame, single_instance

# The search ends once a design's cost is within this share of the least.
ACCURACY = 1e-5
MAX_PASSES = 500
DEMANDS_PER_PASS = 10
# A demand with a larger coefficient is met for next to nothing, and the solver would lose digits.
MAX_COEFFICIENT = 1e7
# Each trial design spreads this share over all actions, so that its information has an inverse.
SPREAD = 1e-9
TRIMMING_PASSES = 6
# One trim leaves at least this share of a weight, since a deeper cut would be lost in rounding.
LEAST_KEPT = 1e-3


def lower_bound(game: LinearGame, theta: Any) -> float:
    """Return `c*`: no consistent policy's regret on `theta` grows more slowly than `c* log n`.

    It is accurate to 0.01%, and infinite if no feedback can rule out some suboptimal action. Of
    tied optima, the one that is cheapest to prove better than the rest counts.
    """
    gaps, allocation = true_gaps(game, theta), optimal_allocation(game, theta)
    return float(gaps[gaps > 0] @ allocation[gaps > 0])


def optimal_allocation(game: LinearGame, theta: Any) -> Tensor:
    """Return the `(k,)` plays per `log n` that attain `lower_bound`; infinite where free."""
    gaps = true_gaps(game, theta)
    features, feedback = single_instance(game)
    costs = gaps.numpy(force=True)
    costly = costs > 0
    error = game.rounding
    tolerance = max(TOLERANCE, 10 * error)
    # Each coordinate gets the unit in which its largest feedback is 1.
    scale = np.abs(feedback).max(axis=(0, 1))
    scale = np.where(scale > 0, scale, 1)
    features, feedback = features / scale, feedback / scale
    # Optimal actions cost nothing, so whatever they read is as good as known.
    unknown = unread_directions(feedback[~costly], tolerance)
    prices = (game.noise_var.numpy(force=True) * costs)[costly, None, None]
    rows = within(feedback[costly], unknown, error) / np.sqrt(prices)
    optima = np.unique(features[~costly], axis=0)
    leads = within(optima[:, None] - features[costly], unknown, error)
    designs = (_cheapest_design(rows, lead / costs[costly, None], tolerance) for lead in leads)
    allocation = np.full_like(costs, math.inf)
    allocation[costly] = 2 * min(designs, key=np.sum) / costs[costly]
    return gaps.new_tensor(allocation)


def true_gaps(game: LinearGame, theta: Any) -> Tensor:
    """Return each action's regret under `theta`. One that rounding explains is 0."""
    single_instance(game)
    if game.constraint is not None:
        raise checks.InputError(
            "The lower bound needs Gaussian noise and a free parameter, but this game has a "
            "constraint. Build a LinearGame without it."
        )
    parameter = checks.tensor("theta", theta, game.features.shape[-1:]).detach().to(game.features)
    rewards = game.features @ parameter
    gaps = rewards.max() - rewards
    error = max(game.rounding, checks.rounding(theta))
    return gaps * (gaps > error * (game.features.abs() @ parameter.abs()).max())


def _cheapest_design(rows: np.ndarray, targets: np.ndarray, tolerance: float) -> np.ndarray:
    """Minimize `Σ x` so that `k x m x d` rows, weighted by `x`, give each target a variance <= 1.

    Each direction `v` demands `Σ x ‖rows @ v‖² >= (target @ v)²`. We add the most violated demands
    to a linear programme, whose value bounds the answer from below, until a design comes close.
    """
    k = len(rows)
    if not targets.any():
        return np.zeros(k)
    blind = unread_directions(rows, tolerance)
    lengths = np.linalg.norm(targets, axis=-1, keepdims=True)
    if (np.abs(targets @ blind) > 10 * tolerance * lengths).any():
        return np.full(k, math.inf)
    basis = null_space(blind.T) if blind.size else np.eye(len(blind))
    rows, targets = rows @ basis, targets[targets.any(axis=-1)] @ basis
    trial, best = np.ones(k), np.full(k, math.inf)
    demands = np.zeros((0, k))
    for _ in range(MAX_PASSES):
        largest_variance, violated = _worst_demands(trial, rows, targets)
        # Any design will do once it is multiplied by its largest variance.
        best = min(best, trial * largest_variance, key=np.sum)
        demands = np.vstack([demands, violated])
        # The programme's unit is the cost of the best design, so its value is at most 1.
        scaled = (demands * best.sum()).clip(max=MAX_COEFFICIENT)
        result = linprog(np.ones(k), A_ub=-scaled, b_ub=-np.ones(len(demands)))
        if result.fun > 1 - ACCURACY:
            break
        # The next trial lies halfway between the best design and the programme's.
        trial = (0.5 + SPREAD) * best + 0.5 * best.sum() * (result.x.clip(0) + SPREAD / k)
    if result.fun < 0.99:
        warnings.warn(f"The lower bound may be up to {1 - result.fun:.1%} too large.", stacklevel=3)
    return _trimmed(best, rows, targets)


def _worst_demands(
    design: np.ndarray, rows: np.ndarray, targets: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return a design's largest variance, and a demand `demand @ x >= 1` for its worst targets."""
    whitener = _whitener(design, rows)
    whitened = (targets @ whitener).T
    variances = np.square(whitened).sum(axis=0)
    worst = variances.argsort()[-DEMANDS_PER_PASS:]
    directions = whitener @ whitened[:, worst] / variances[worst]
    return variances.max(), np.square(rows @ directions).sum(axis=-2).T


def _trimmed(design: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Lower each weight while the targets allow it, also those too cheap for the solver to see."""
    for _ in range(TRIMMING_PASSES):
        leverages = design * np.square(rows @ _whitener(design, rows)).sum(axis=(-2, -1))
        for a in np.flatnonzero(leverages > ACCURACY):
            whitener = _whitener(design, rows)
            own, whitened = rows[a] @ whitener, targets @ whitener
            room = (1 + ACCURACY - np.square(whitened).sum(axis=-1)).clip(1e-15)
            # By Woodbury's identity, a cut of `1 / rate` keeps a target's variance within its room.
            rates = np.square(whitened @ own.T).sum(axis=-1) / room + np.linalg.norm(own, 2) ** 2
            design[a] = max(design[a] - 1 / rates.max(), LEAST_KEPT * design[a])
    return design


def _whitener(design: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return a `d x d` root of the inverse of the design's information matrix."""
    weighted = np.sqrt(design)[:, None, None] * rows
    return np.linalg.inv(np.linalg.qr(weighted.reshape(-1, rows.shape[-1])).R)
