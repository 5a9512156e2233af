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

# Dykstra's method stops once its two projections agree to this share of the norm bound.
AGREEMENT = 1e-8
MAX_PROJECTIONS = 100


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
        self._precision = self._prior = self._loss.design(self._loss.counts, ridge)
        # The estimate from the readings that were set aside, which are all that `_loss` holds.
        self._centre = self._theta

    def _choose(self) -> Tensor:
        arms, beta = self._arms_in(self._context), self._beta()
        if not self._thompson:
            mean, variance = projections(arms, self._theta), variances(arms, self._precision)
            return argmax(upper_bounds(mean, variance, beta), self._generator)
        normal = self._normal(self._theta, self.runs)
        noise = projections(square_root(inverse(self._precision)), normal)
        drawn = self._theta + (beta**0.5 if self._paper else 1) * noise
        return argmax(projections(arms, drawn), self._generator)

    def _curvature(self) -> Tensor:
        return self._precision

    def _beta(self) -> float:
        if not self._paper:
            return self._evidence().log_rounds
        t, bound, d = 1 + self._weight, self._bound, self._theta.shape[-1]
        noise = 0.5 + 2 * math.log(2 * math.sqrt(1 + t / 4) / self._delta)
        growth = 4 * math.log(t) + 8 * (1 + bound) * d * math.log1p(t / d)
        return 4 + 16 * bound**2 + 2 * (1 + bound) ** 2 * noise + growth

    def _learn(self, places: Tensor | None, played: Tensor, rewards: Tensor) -> None:
        self._precision = self._prior.lerp(self._precision, self._discount)
        used = torch.ones_like(rewards)
        if self._restricted:
            used = self._is_gentle(played).to(rewards)
            self._remember(places, played, rewards, 1 - used)
            self._centre = minimizer(self._loss, self._centre, self._onto_ball)
        self._theta = self._stepped(played, used, used * rewards)
        slope = used * self._slope(played, self._theta)
        curvature = slope[:, None, None] * played[:, :, None] * played[:, None]
        self._precision = self._precision + curvature

    def _stepped(self, played: Tensor, counts: Tensor, sums: Tensor) -> Tensor:
        """Return the estimate after `counts` readings of an arm, whose rewards have these sums."""
        reading = Loss(self.game.link, played.unsqueeze(-2), counts[:, None], sums[:, None], 0.0)
        loss = Anchored(reading, self._theta, self._stiffness * self._precision)
        if not self._restricted:
            return minimizer(loss, self._theta, self._onto_ball)
        return minimizer(loss, self._onto_both(self._theta, self._precision), self._onto_both)

    def _slope(self, played: Tensor, theta: Tensor) -> Tensor:
        return self.game.link.slope((played * theta).sum(dim=-1))

    def _is_gentle(self, played: Tensor) -> Tensor:
        """Return where either reward would leave the slope at least half of what both would."""
        one = torch.ones_like(played[:, 0])

        def slope_after(readings: int, successes: int) -> Tensor:
            return self._slope(played, self._stepped(played, readings * one, successes * one))

        return slope_after(2, 1) <= 2 * slope_after(1, 0).minimum(slope_after(1, 1))

    def _onto_both(self, points: Tensor, metric: Tensor) -> Tensor:
        """Project onto the ball and the set-aside readings' ellipsoid, by Dykstra's method."""
        least = self.game.link.slope_range(self._bound)[0]
        design = self._loss.design(least * self._loss.counts, self._loss.ridge)
        root = torch.linalg.cholesky(design / self._evidence().log_rounds).mT
        axes = root.inverse()

        def onto_ellipsoid(theta: Tensor) -> Tensor:
            # In the coordinates `root @ (θ - centre)`, the ellipsoid is the unit ball.
            unit = projections(root, theta - self._centre)
            return self._centre + projections(axes, onto_ball(unit, axes.mT @ metric @ axes, 1.0))

        # Before each projection, what it took off the last time is given back.
        ball_cut = ellipsoid_cut = torch.zeros_like(points)
        for _ in range(MAX_PROJECTIONS):
            in_ball = self._onto_ball(points + ball_cut, metric)
            ball_cut = points + ball_cut - in_ball
            points = onto_ellipsoid(in_ball + ellipsoid_cut)
            ellipsoid_cut = in_ball + ellipsoid_cut - points
            if (in_ball - points).abs().max() < AGREEMENT * self._bound:
                break
        return in_ball
