"""Generalized linear bandits (Filippi, Cappé, Garivier and Szepesvári 2010)."""

from typing import Any, Self

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games.linear import checked_features
from kids_bo.games.links import LINKS, Link


class GLBGame:
    """Arm `a` earns a random reward of mean `link.mean(features[a] @ θ)`, and shows it.

    Args:
        features: `[runs x] k x d` arms. If they change from round to round, give typical ones here,
            with one as long as any that will come.
        link: `"logistic"` for rewards from 0 to 1, `"poisson"` for counts, `"identity"` for
            Gaussian noise of variance 1, or an instance of `Link`.
        norm_bound: A bound `S` on `‖θ‖`.
    """

    is_ball = False

    def __init__(
        self, features: Tensor, link: str | Link = "logistic", norm_bound: float = 5.0
    ) -> None:
        self.features = checked_features("features", features).detach().clone()
        self.link = link if isinstance(link, Link) else LINKS[checks.one_of("link", link, LINKS)]
        self.norm_bound = checks.number("norm_bound", norm_bound, strict=True)
        self.runs = len(self.features) if self.features.ndim == 3 else None
        self.longest = float(self.features.norm(dim=-1).max()) or 1.0

    @classmethod
    def unit_ball(cls, d: int, link: str | Link = "logistic", norm_bound: float = 5.0) -> Self:
        """Return the game whose arms are all vectors of length at most 1.

        Its actions are `runs x d` arms, and not indices. Its `features` are the axes.
        """
        axes = torch.eye(checks.integer("d", d, 1, 1000), dtype=torch.float64)
        game = cls(axes, link, norm_bound)
        game.is_ball = True
        return game

    @property
    def num_actions(self) -> int:
        return self.features.shape[-2]

    @property
    def kappa(self) -> float:
        """The link's largest slope over its least, within the reach of the arms and the bound."""
        least, largest = self.link.slope_range(self.norm_bound * self.longest)
        return largest / least

    def readings(self, actions: Tensor, observations: Any) -> Tensor:
        """Check what `(runs,)` arms earned, and return it as `(runs,)` rewards."""
        runs = actions.shape[0]
        least, most = self.link.reward_range
        rewards = checks.tensor("rewards", observations, (runs,), (runs, 1)).detach().reshape(runs)
        wrong = (rewards < least) | (rewards > most)
        rule = f"be at least {least}" if most == float("inf") else f"lie in [{least}, {most}]"
        checks.refuse("rewards", rewards, wrong, f"{rule} for the {type(self.link).__name__} link")
        checks.refuse("rewards", rewards, rewards.abs() > 1e30, "lie within ±1e30")
        return rewards.to(actions.device)
