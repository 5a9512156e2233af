"""The one IDS acquisition, over a reward and a feedback that are linear functionals."""

from collections.abc import Callable, Mapping, Sequence

import torch
from botorch.acquisition import AcquisitionFunction
from botorch.acquisition.objective import PosteriorTransform
from botorch.models.model import Model
from torch import Generator, Tensor

from kids_bo import checks
from kids_bo.acquisitions.adapters import belief_of, input_width, observed_points
from kids_bo.acquisitions.beliefs import GivenPending
from kids_bo.acquisitions.domain import Domain, evaluate
from kids_bo.acquisitions.region import Constraints
from kids_bo.ids import directed_gain, logdet_gain
from kids_bo.ids.distribution import METHODS, greedy_action, minimize_ratio
from kids_bo.ids.gains import GAINS
from kids_bo.ids.gaps import upper_bounds
from kids_bo.ids.ratio import log_ratio, tradeoff
from kids_bo.ids.sampling import argmax
from kids_bo.models import Value
from kids_bo.models.belief import Moments
from kids_bo.models.functional import Functional

Noise = Callable[[Tensor], Tensor] | float

RIVALS = 8
PROBES = 32
# Floors, relative to the spread of what they bound. They keep every value and gradient finite.
GAP_FLOOR, GAIN_FLOOR, NOISE_FLOOR = 1e-15, 1e-15, 1e-8
# A useless challenger gets no probability. A trace of it leaves the search a slope to follow.
LEAST_SHARE = 1e-3


class BaseIDS(AcquisitionFunction):
    """Subclasses say what an action earns and shows. `KernelizedIDS` documents the arguments."""

    _log = True
    _default_gain = "directed"

    @torch.no_grad()
    def __init__(
        self,
        model: Model,
        bounds: Tensor | None = None,
        *,
        choices: Tensor | None = None,
        beta: float = 2.0,
        gain: str | None = None,
        noise: Noise | None = None,
        posterior_transform: PosteriorTransform | None = None,
        X_pending: Tensor | None = None,
        seed: int | None = None,
        inequality_constraints: Constraints | None = None,
        fixed_features: Mapping[int, float] | None = None,
        fixed_features_list: Sequence[Mapping[int, float]] | None = None,
    ) -> None:
        super().__init__(model)
        self._beta = checks.number("beta", beta)
        self._gain = checks.one_of("gain", self._default_gain if gain is None else gain, GAINS)
        self._noise = noise if noise is None or callable(noise) else checks.number("noise", noise)
        self._belief = belief_of(model, posterior_transform)
        seed = checks.seed(seed)
        settings = [{**(fixed_features or {}), **fixed} for fixed in fixed_features_list or [{}]]
        self._domain = Domain(
            bounds, choices, inequality_constraints or [], settings, input_width(model), seed
        )
        points = self._domain.points
        probes = points[:: max(len(points) // PROBES, 1)]
        self._belief.baseline = float(self._mean(probes[:1]))
        hints = self._domain.near(observed_points(model, points.shape[-1]))
        points, means = self._domain.search(self._mean, hints)
        greedy = points[argmax(means, Generator().manual_seed(seed))]
        self._greedy = greedy.to(self._domain.dtype).to(greedy)
        self._gap_floor = GAP_FLOOR * self._spread(self._reward(probes)).sqrt()
        self._noise_floor = NOISE_FLOOR * self._spread(self._feedback(probes))
        self._noise_var(probes, self._feedback(probes))
        self.set_X_pending(X_pending)

    @property
    def greedy(self) -> Tensor:
        """The `(d,)` maximizer of the estimated objective."""
        return self._greedy.to(self._domain.dtype, copy=True)

    def forward(self, X: Tensor) -> Tensor:
        """Return `-log(gap² / gain)` of `b` batches of `q` points, `b x q x d -> b`."""
        return self._score(*self._terms(self._checked(X))).to(checks.float_type(X))

    def gap(self, X: Tensor) -> Tensor:
        """Return the bound on each batch's summed regret, `b x q x d -> b`."""
        return self._terms(self._checked(X))[0].to(checks.float_type(X))

    def information_gain(self, X: Tensor) -> Tensor:
        """Return each batch's joint gain in nats, beyond the pending points', `b x q x d -> b`."""
        return self._terms(self._checked(X))[1].to(checks.float_type(X))

    @torch.no_grad()
    def distribution(
        self, method: str = "approximate", generator: Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the IDS distribution, as `s x d` points and `(s,)` probabilities; `s` is 1 or 2.

        Args:
            method: The rule of `ids_distribution`. On a continuous domain, `"exact"` is exact
                among the points that the search met.
            generator: Breaks ties at random.
        """
        checks.one_of("method", method, METHODS)
        points = self._domain.points
        if not self._domain.is_finite:
            hints = torch.cat([self._domain.around(self._greedy), self._rivals])
            objective = self._mixture_score(hints, randomized=method != "deterministic")
            points, _ = self._domain.search(objective, hints)
        gaps, gains = self._terms_of_each(points)
        probabilities = minimize_ratio(gaps, gains, method, 2.0, generator)
        support = probabilities > 0
        return points[support].to(self._domain.dtype), probabilities[support]

    @torch.no_grad()
    def set_X_pending(self, X_pending: Tensor | None = None) -> None:
        """Count the information of `n x d` points whose readings are still to come."""
        if X_pending is not None:
            checks.tensor("X_pending", X_pending, ("n", len(self._greedy)))
            X_pending = torch.as_tensor(X_pending, dtype=checks.float_type(X_pending)).detach()
        super().set_X_pending(X_pending)
        self._find_rivals()

    def _reward(self, X: Tensor) -> Functional:
        return Value(X)

    def _feedback(self, X: Tensor) -> Functional:
        return Value(X)

    def _gaps(self, means: Tensor) -> Tensor:
        return (self._upper - means).clamp_min(0)

    def _checked(self, X: Tensor) -> Tensor:
        return checks.tensor("X", torch.atleast_2d(X), ("...", "q", len(self._greedy)))

    def _mean(self, X: Tensor) -> Tensor:
        return self._belief.mean(self._reward(X)).squeeze(-1)

    def _spread(self, functional: Functional) -> Tensor:
        """Return the `(m,)` variances of a functional, over the belief and over its batch."""
        mean, covariance, _ = self._belief.against(None)(functional)
        variance = covariance.diagonal(dim1=-2, dim2=-1).abs().mean(dim=0)
        return (variance + mean.var(dim=0, correction=0)).clamp_min(1e-100)

    def _noise_var(self, X: Tensor, feedback: Functional) -> Tensor:
        """Return the `... x m` noise variances of the feedback at `... x d` points."""
        shape = (*X.shape[:-1], feedback.size)
        if self._noise is None:
            variance = self._belief.noise_var(feedback)
        elif callable(self._noise):
            variance = self._noise(X.to(self._domain.dtype))
            variance = checks.variances("noise(X)", variance, shape[:-1], shape, ())
            variance = variance.unsqueeze(-1) if variance.shape == shape[:-1] else variance
        else:
            variance = X.new_tensor(self._noise)
        return variance.maximum(self._noise_floor).expand(shape)

    def _against(self, anchors: Functional | None) -> Callable[[Functional], Moments]:
        if self.X_pending is None or not len(self.X_pending):
            return self._belief.against(anchors)
        X = self.X_pending.to(self._greedy)
        feedback = self._feedback(X)
        noise_var = self._noise_var(X, feedback).flatten()
        return GivenPending(self._belief, anchors, feedback.joined(), noise_var)

    def _find_rivals(self) -> None:
        """Find the bound `u` of Eq. 6.11, and the points that come closest to setting it."""
        best = self._reward(self._greedy)
        moments = self._against(best)
        best_mean, best_variance, _ = (part.squeeze() for part in moments(best))
        self._greedy_mean = best_mean

        def optimism(X: Tensor) -> Tensor:
            mean, variance, cross = moments(self._reward(X))
            difference_variance = (variance + best_variance - 2 * cross)[..., 0, 0]
            return upper_bounds(mean.squeeze(-1), difference_variance, self._beta)

        points, bounds = self._domain.search(optimism, self._domain.around(self._greedy))
        bounds = bounds.masked_fill((points == self._greedy).all(dim=-1), -torch.inf)
        bounds, order = bounds.topk(min(RIVALS, len(bounds)))
        self._rivals, self._upper = points[order], bounds[0].maximum(best_mean)
        if self._gain == "logdet":
            self._moments = self._against(None)
            return
        promise = (bounds - best_mean).clamp_min(0)
        promise[0] += self._gap_floor.squeeze()
        self._rival_weights = promise / promise.sum()
        targets = self._reward(self._rivals) - best
        self._rival_variance = self._against(None)(targets).covariance.flatten()
        self._moments = self._against(targets.joined())

    def _terms(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """Return the gaps and gains of `... x q x d` batches."""
        feedback = self._feedback(X)
        noise_var = self._noise_var(X, feedback).flatten(-2)
        mean, covariance, cross = self._moments(feedback.joined())
        if type(feedback) is not Value:
            mean = self._mean(X)
        gaps = self._gaps(mean).sum(dim=-1)
        if self._gain == "logdet":
            return gaps, logdet_gain(covariance, noise_var)
        gains = directed_gain(covariance, noise_var, cross, self._rival_variance)
        return gaps, gains @ self._rival_weights

    def _terms_of_each(self, points: Tensor) -> Tensor:
        """Return the `2 x n` gaps and gains of `n x d` points."""
        return evaluate(lambda X: torch.stack(self._terms(X), dim=-1), points.unsqueeze(-2)).T

    def _score(self, gap: Tensor, gain: Tensor) -> Tensor:
        return -log_ratio(gap + self._gap_floor.squeeze(), gain + GAIN_FLOOR)

    def _mixture_score(self, hints: Tensor, randomized: bool) -> Callable[[Tensor], Tensor]:
        """Return the score of each point's best mixture with the greedy action (Lemma 2.7)."""
        terms = self._terms_of_each(hints)
        least_gap, its_gain = terms[:, greedy_action(terms[0], terms[1], None)]

        def score(X: Tensor) -> Tensor:
            gap, gain = self._terms(X.unsqueeze(-2))
            if not randomized:
                return self._score(gap, gain)
            # At its optimum the share has no first-order effect, so it needs no gradient.
            share = tradeoff(least_gap, its_gain, gap.detach(), gain.detach()).clamp_min(
                LEAST_SHARE
            )
            return self._score(least_gap.lerp(gap, share), its_gain.lerp(gain, share))

        return score
