"""ECOLog (Faury, Abeille, Jun and Calauzènes 2022), whose rounds all cost the same."""

import math

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games import GLBGame
from kids_bo.games.links import Logistic
from kids_bo.ids.gaps import upper_bounds
from kids_bo.ids.projection import onto_ball
from kids_bo.ids.sampling import argmax
from kids_bo.policies.estimator import square_root
from kids_bo.policies.glb.base import GLBPolicy
from kids_bo.policies.glb.loss import Anchored, Loss, inverse, minimizer, projections, variances


class ECOLog(GLBPolicy):
    """Keeps only an estimate and one matrix, and takes one implicit step for each reading.

    Args:
        thompson: Whether to play the best arm for a random parameter, and not by optimism.
        beta: `"practical"`, or for the logistic link the `"paper"`'s constants.
        restricted: For the logistic link, whether to set aside the readings that would move the
            estimate too far, and to keep it within their own ellipsoid, as the paper does. By
            default every reading counts, and the estimate is kept on the ball.
        delta, discount: As for `OFUGLB`.
    """

    def __init__(
        self,
        game: GLBGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        thompson: bool = False,
        beta: str = "practical",
        restricted: bool = False,
        delta: float = 0.05,
        discount: float = 1.0,
    ) -> None:
        super().__init__(game, runs, seed, delta=delta, discount=discount)
        self._paper = checks.one_of("beta", beta, ["practical", "paper"]) == "paper"
        if (self._paper or restricted) and not isinstance(game.link, Logistic):
            raise checks.InputError(
                "beta='paper' and restricted=True need the logistic link, but this game has the "
                f"{type(game.link).__name__} link. Leave them out."
            )
        self._thompson, self._restricted = thompson, restricted
        self._stiffness = 1 / (1 + self._bound) if self._paper else 1.0
        # Under a wide prior even the first reading is not gentle, and so none would ever count.
        ridge = 1.0 if self._paper or restricted else self._loss.ridge
        self._matrix = self._prior = self._loss.design(self._loss.counts, ridge)
        self._centre = self._theta

    def _choose(self) -> Tensor:
        arms, beta = self._arms_in(self._context), self._beta()
        if not self._thompson:
            mean, variance = projections(arms, self._theta), variances(arms, self._matrix)
            return argmax(upper_bounds(mean, variance, beta), self._generator)
        noise = projections(
            square_root(inverse(self._matrix)), self._normal(self._theta, self.runs)
        )
        drawn = self._theta + (beta**0.5 if self._paper else 1) * noise
        return argmax(projections(arms, drawn), self._generator)

    def _curvature(self) -> Tensor:
        return self._matrix

    def _beta(self) -> float:
        if not self._paper:
            return self._evidence().log_rounds
        t, bound, d = 1 + self._weight, self._bound, self._theta.shape[-1]
        noise = 0.5 + 2 * math.log(2 * math.sqrt(1 + t / 4) / self._delta)
        growth = 4 * math.log(t) + 8 * (1 + bound) * d * math.log1p(t / d)
        return 4 + 16 * bound**2 + 2 * (1 + bound) ** 2 * noise + growth

    def _learn(self, places: Tensor | None, played: Tensor, rewards: Tensor) -> None:
        self._matrix, used = (
            self._prior.lerp(self._matrix, self._discount),
            torch.ones_like(rewards),
        )
        if self._restricted:
            used = self._is_gentle(played).to(rewards)
            self._remember(places, played, rewards, 1 - used)
            self._centre = minimizer(self._loss, self._centre, self._onto_ball)
        self._theta = self._stepped(played, used, used * rewards)
        slope = used * self._slope(played, self._theta)
        self._matrix = self._matrix + slope[:, None, None] * played[:, :, None] * played[:, None]

    def _stepped(self, played: Tensor, counts: Tensor, sums: Tensor) -> Tensor:
        reading = Loss(self.game.link, played.unsqueeze(-2), counts[:, None], sums[:, None], 0.0)
        loss = Anchored(reading, self._theta, self._stiffness * self._matrix)
        if not self._restricted:
            return minimizer(loss, self._theta, self._onto_ball)
        return minimizer(loss, self._onto_both(self._theta, self._matrix), self._onto_both)

    def _slope(self, played: Tensor, theta: Tensor) -> Tensor:
        return self.game.link.slope((played * theta).sum(dim=-1))

    def _is_gentle(self, played: Tensor) -> Tensor:
        """Return where either reward would leave the slope at least half of what both would."""
        one = torch.ones_like(played[:, 0])
        both, failure, success = (
            self._slope(played, self._stepped(played, count * one, total * one))
            for count, total in ((2, 1), (1, 0), (1, 1))
        )
        return both <= 2 * failure.minimum(success)

    def _onto_both(self, points: Tensor, metric: Tensor) -> Tensor:
        """Project onto the ball and the set-aside readings' ellipsoid, by Dykstra's method."""
        least = self.game.link.slope_range(self._bound)[0]
        design = self._loss.design(least * self._loss.counts, self._loss.ridge)
        root = torch.linalg.cholesky(design / self._evidence().log_rounds).mT
        axes, first, second = root.inverse(), 0 * points, 0 * points
        for _ in range(100):
            inner = self._onto_ball(points + first, metric)
            unit = projections(root, inner + second - self._centre)
            outer = self._centre + projections(axes, onto_ball(unit, axes.mT @ metric @ axes, 1.0))
            first, second, points = points + first - inner, inner + second - outer, outer
            if (inner - outer).abs().max() < 1e-8 * self._bound:
                break
        return inner
