"""Linear partial monitoring (Kirschner 2021, chapter 6), with the linear bandit as a case."""

import copy
from typing import Any, Self

import numpy as np
from torch import Tensor

from kids_bo import checks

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
    """

    def __init__(
        self,
        features: Tensor,
        feedback: Tensor | None = None,
        noise_var: float | Tensor = 0.1,
        norm_bound: float = 1.0,
        *,
        prior_var: float | None = None,
    ) -> None:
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
        noise_var = checks.tensor("noise_var", noise_var, (), (k,)).detach()
        checks.refuse("noise_var", noise_var, noise_var <= 0, "be positive")
        self.noise_var = noise_var.to(features).expand(k).clone()
        self.norm_bound = checks.number("norm_bound", norm_bound, strict=True)
        prior_var = self.norm_bound**2 if prior_var is None else prior_var
        self.prior_var = checks.number("prior_var", prior_var, strict=True)
        self.drift_var: float | None = None

    @property
    def num_actions(self) -> int:
        return self.features.shape[-2]

    @property
    def reading_var(self) -> float:
        """The largest variance of a noise-free reading, if `θ` is `N(0, B² I)`."""
        return self.norm_bound**2 * float(self.feedback.square().sum(dim=-1).max())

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
    if game.features.ndim > 2 or game.feedback.ndim > 3 or game.drift_var is not None:
        raise checks.InputError(
            "game must have one set of actions and no drift, but it has "
            f"{'a set for each run' if game.drift_var is None else 'drift'}. Build the game of one "
            "run, without with_drift."
        )
    return game.features.numpy(force=True), game.feedback.numpy(force=True)
