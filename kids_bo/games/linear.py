"""Linear partial monitoring (Kirschner 2021, chapter 6), with the linear bandit as a case."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games.constraints import Constraint

# By default, the variance of a bias's step is this share of a reading's prior variance.
DRIFT_SHARE = 0.02


class LinearGame:
    """Action `a` earns `features[a] @ θ` and shows `feedback[a] @ θ` plus noise.

    Args:
        features: `[runs x] k x d` reward features. With `runs`, each run has its own actions.
        feedback: `[runs x] k x m x d` feedback maps. A row of zeros reads nothing, so it pads an
            action with fewer than `m` readings. `None` is a bandit, which shows its reward.
        noise_var: The variance of each reading's noise: one number, or `k`.
        norm_bound: The scale `B` of the unknown `θ`.
        prior_var: Policies start from the prior `N(0, prior_var I)`. The default is `B²`. Least
            squares with the penalty `λ ‖θ‖²` is `noise_var / λ`.
        constraint: A `Ball`, `Box`, `Simplex` or `Polytope` that holds `θ`. It centres and shapes
            the prior, and its size replaces `norm_bound`.
    """

    contexts = 1
    # What every action earns on top of `features @ θ`.
    level = 0.0

    def __init__(
        self,
        features: Tensor,
        feedback: Tensor | None = None,
        noise_var: float | Tensor = 0.1,
        norm_bound: float = 1.0,
        *,
        prior_var: float | None = None,
        constraint: Constraint | None = None,
    ) -> None:
        given = features
        features = checked_features("features", features)
        *runs, k, d = features.shape
        self.features = features.detach().clone()
        self.is_bandit = feedback is None
        if feedback is None:
            self.feedback = self.features.unsqueeze(-2)
        else:
            shapes = (k, "m", d), (runs[0] if runs else "runs", k, "m", d)
            self.feedback = checks.tensor("feedback", feedback, *shapes).detach().clone()
            checks.integer("Each size of feedback", min(self.feedback.shape), 1)
        self.rounding = checks.rounding(given, feedback)
        noise_var = checks.tensor("noise_var", noise_var, (), (k,)).detach()
        checks.refuse("noise_var", noise_var, noise_var <= 0, "be positive")
        self.noise_var = noise_var.to(features).expand(k).clone()
        self.norm_bound = checks.number("norm_bound", norm_bound, strict=True)
        self.constraint = _checked_constraint(constraint, features)
        if self.constraint is not None and self.constraint.spread.numel():
            self.norm_bound = float(torch.linalg.matrix_norm(self.constraint.spread, 2))
        prior_var = self.norm_bound**2 if prior_var is None else prior_var
        self.prior_var = checks.number("prior_var", prior_var, strict=True)
        self.drift_var: float | None = None

    @property
    def num_actions(self) -> int:
        return self.features.shape[-2] // self.contexts

    @property
    def runs(self) -> int | None:
        """The number of runs, if each has its own actions."""
        batch = self.features.shape[:-2] or self.feedback.shape[:-3]
        return batch[0] if batch else None

    @property
    def action_names(self) -> Sequence[str]:
        return [str(action) for action in range(self.num_actions)]

    @property
    def reading_var(self) -> float:
        """The largest variance of a noise-free reading, under the default prior."""
        if self.constraint is not None:
            return float((self.feedback @ self.constraint.spread).square().sum(dim=-1).max())
        return self.norm_bound**2 * float(self.feedback.square().sum(dim=-1).max())

    def prior(self) -> tuple[Tensor, Tensor, float]:
        """Return the prior's mean and covariance, and how many deviations away `θ` can be."""
        deviations = self.norm_bound / self.prior_var**0.5
        if self.constraint is None:
            mean = self.features.new_zeros(self.features.shape[-1])
            return mean, torch.full_like(mean, self.prior_var).diag(), deviations
        spread = self.constraint.spread / deviations
        covariance = spread @ spread.T
        # A flat set has no variance across it, so a trace is added to keep an inverse.
        covariance.diagonal().mul_(1 + 1e-13).add_(1e-100)
        return self.constraint.centre, covariance, deviations * self.constraint.reach

    def readings(self, actions: Tensor, observations: Any) -> Tensor:
        """Check what `(runs,)` actions showed, and return it as `runs x m` readings."""
        runs, m = actions.shape[0], self.feedback.shape[-2]
        shapes = [(runs, m), (runs,)] if m == 1 else [(runs, m)]
        observations = checks.tensor("observations", observations, *shapes)
        return observations.detach().to(actions.device).reshape(runs, m)

    def with_drift(self, drift_var: float | None = None) -> Self:
        """Return this game with an unknown bias, a random walk, added to every reading.

        Args:
            drift_var: The variance of the bias's step in one round. The default is 2% of
                `reading_var`, and 0 is a constant offset.
        """
        game = copy.copy(self)
        default = DRIFT_SHARE * self.reading_var
        game.drift_var = default if drift_var is None else checks.number("drift_var", drift_var)
        return game


def _checked_constraint(constraint: Any, features: Tensor) -> Constraint | None:
    if constraint is None:
        return None
    if not isinstance(constraint, Constraint):
        raise checks.InputError(
            f"constraint must be a Ball, Box, Simplex or Polytope, but got {constraint!r:.80}."
        )
    remedy = "Give the constraint as many dimensions as the features."
    checks.shaped("The constraint's centre", constraint.centre, features.shape[-1:], remedy=remedy)
    return constraint.to(features.device)


def checked_features(name: str, features: Any) -> Tensor:
    features = checks.tensor(name, features, ("k", "d"), ("runs", "k", "d"))
    checks.integer(f"Each size of {name}", min(features.shape), 1)
    return features


def checked_game(game: Any) -> LinearGame:
    if not isinstance(game, LinearGame):
        raise checks.InputError(
            f"game must be a LinearGame, but got a {type(game).__name__}. "
            "Wrap the features in LinearGame(features)."
        )
    return game


def single_instance(game: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the features and feedback of a game that all runs share, and that does not drift."""
    game = checked_game(game)
    if game.contexts > 1:
        raise checks.InputError(
            f"game must have no contexts, but it has {game.contexts}. Build a LinearGame from one."
        )
    if game.runs is not None or game.drift_var is not None:
        raise checks.InputError(
            "game must have one set of actions and no drift, but it has "
            f"{'a set for each run' if game.drift_var is None else 'drift'}. Build the game of one "
            "run, without with_drift."
        )
    return game.features.numpy(force=True), game.feedback.numpy(force=True)
