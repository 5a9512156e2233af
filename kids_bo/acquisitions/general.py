"""The one IDS acquisition, over a reward and a feedback that are linear functionals."""

from collections.abc import Mapping, Sequence
from functools import partial

import torch
from botorch.acquisition import AcquisitionFunction
from botorch.acquisition.objective import PosteriorTransform, ScalarizedPosteriorTransform
from botorch.models.model import Model
from torch import Generator, Tensor
from torch.nn.functional import pad

from kids_bo import checks
from kids_bo.acquisitions.adapters import belief_of, in_float64, objective_of, observed_points
from kids_bo.acquisitions.measurement import Measurement, Menu, Noise
from kids_bo.acquisitions.rule import Prices, Rule, mixture, optimism
from kids_bo.acquisitions.search.domain import CHUNK, Domain, evaluate, fixed_settings
from kids_bo.acquisitions.search.region import Constraints
from kids_bo.ids.distribution import METHODS, greedy_action
from kids_bo.ids.gains import GAIN_NAMES
from kids_bo.ids.ratio import log_ratio, tradeoff
from kids_bo.ids.sampling import argmax
from kids_bo.models.beliefs.moments import Comparison, Outlook, compared_with, spread
from kids_bo.models.beliefs.pending import GivenPending
from kids_bo.models.functionals.base import AtPoints, functional_at

# They keep every value and gradient finite. The first is relative to the reward's spread.
GAP_FLOOR, GAIN_FLOOR = 1e-15, 1e-15
# A useless challenger gets no probability. A trace of it leaves the search a slope to follow.
LEAST_SHARE = 1e-3


class FunctionalIDS(AcquisitionFunction):
    """IDS for any linear reward and feedback (Kirschner 2021, §8.2.2).

    Calling it gives `-log(gap² / gain)`, so BoTorch's optimizers find deterministic IDS, and
    `optimize_ids` draws from the randomized rule. It searches for the greedy and the most
    optimistic point when it is built, so build a new one after each change to the model.

    Args:
        model: A `FunctionalGP`; or, for sums of values, any BoTorch GP with one outcome.
        bounds: `2 x d` box to search.
        feedback: Maps `... x d` points to the functional that is read there. Or a list of
            `Measurement`s to choose among: each point of `X`, `X_pending` and `optimize_ids` then
            has one more column, the index into that list.
        reward: Maps points to the functional to maximize. The default is the model's objective.
        choices: `k x d` points to search, instead of the whole box.
        beta: Squared confidence radius. Larger explores more.
        gain: `"directed"` values what is learned about how the most optimistic points compare
            with `greedy`. `"logdet"` values all information.
        noise: The noise variance of a new reading, as for `Measurement`.
        maximize: `False` minimizes.
        posterior_transform: For example a `ScalarizedPosteriorTransform` of several outcomes.
        X_pending: `n x d` points whose readings are still to come. They add information, and
            leave the mean as it is.
        seed: Seeds the searches. `None` draws a seed from torch's global generator.
        inequality_constraints, fixed_features, fixed_features_list: As for BoTorch's optimizers,
            which do not hand them on. Pass them here too, so that `greedy` is feasible.
    """

    _log = True

    @torch.inference_mode(False)
    @torch.no_grad()
    def __init__(
        self,
        model: Model,
        bounds: Tensor | None = None,
        *,
        feedback: AtPoints | Sequence[Measurement],
        reward: AtPoints | None = None,
        choices: Tensor | None = None,
        beta: float = 4.0,
        gain: str = "directed",
        noise: Noise | None = None,
        maximize: bool = True,
        posterior_transform: PosteriorTransform | None = None,
        X_pending: Tensor | None = None,
        seed: int | None = None,
        inequality_constraints: Constraints | None = None,
        fixed_features: Mapping[int, float] | None = None,
        fixed_features_list: Sequence[Mapping[int, float]] | None = None,
    ) -> None:
        super().__init__(model)
        self._beta = checks.number("beta", beta)
        self._gain = checks.one_of("gain", gain, GAIN_NAMES)
        self._has_kinds, kinds = isinstance(feedback, Sequence), _kinds(feedback, noise)
        self._reward = objective_of(model) if reward is None else reward
        seed = checks.seed(seed)
        settings = fixed_settings(fixed_features, fixed_features_list)
        self._domain = domain = Domain(
            bounds, choices, inequality_constraints or [], settings, seed
        )
        if not maximize and posterior_transform is not None:
            raise checks.InputError(
                "maximize=False and posterior_transform both came. Negate the transform instead."
            )
        if not maximize:
            posterior_transform = ScalarizedPosteriorTransform(domain.points.new_tensor([-1]))
        with in_float64():
            self._belief = belief_of(model, posterior_transform)

        probes = domain.probes()
        rewards = functional_at("reward", self._reward, probes, scalar=True)
        try:
            with in_float64():
                self._belief.baseline = float(self._mean(probes[:1]))
        except (RuntimeError, IndexError) as error:
            raise checks.InputError(
                f"model cannot predict at points of {probes.shape[-1]} columns ({error}). "
                "Check that bounds and choices have as many columns as its inputs."
            ) from error
        self._gap_floor = GAP_FLOOR * float(spread(self._belief, rewards).sqrt())
        hints = domain.near(observed_points(model, probes.shape[-1]))
        points, means = domain.search(self._mean, hints)
        greedy = points[argmax(means, Generator().manual_seed(seed))]
        self._greedy = greedy.to(domain.dtype).to(greedy)
        self._menu = Menu(kinds, self._belief, probes, domain.dtype)
        self.set_X_pending(X_pending)

    @property
    def greedy(self) -> Tensor:
        """The `(d,)` maximizer of the estimated reward."""
        return self._greedy.to(self._domain.dtype, copy=True)

    def forward(self, X: Tensor) -> Tensor:
        """Return `-log(gap² / gain)` of `b` batches of `q` points, `b x q x d -> b`."""
        return self._score(*self._terms_of_batches(X)).to(checks.float_type(X))

    def gap(self, X: Tensor) -> Tensor:
        """Return the bound on each batch's summed regret, `b x q x d -> b`."""
        return self._terms_of_batches(X)[0].to(checks.float_type(X))

    def information_gain(self, X: Tensor) -> Tensor:
        """Return each batch's joint gain in nats, beyond the pending points', `b x q x d -> b`."""
        return self._terms_of_batches(X)[1].to(checks.float_type(X))

    @torch.inference_mode(False)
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
        finite = self._domain.is_finite
        found = [self._domain.points] * len(self._menu.kinds) if finite else self._search(method)
        gaps, gains = self._terms_of_each(found)
        probabilities = mixture(gaps, gains, generator, method)
        if self._has_kinds:
            found = [pad(points, (0, 1), value=kind) for kind, points in enumerate(found)]
        support = probabilities > 0
        return torch.cat(found)[support].to(self._domain.dtype), probabilities[support]

    @torch.inference_mode(False)
    @torch.no_grad()
    def set_X_pending(self, X_pending: Tensor | None = None) -> None:
        """Count the information of `n x d` points whose readings are still to come."""
        outlook: Outlook = self._belief
        if X_pending is not None:
            X, kind = self._actions("X_pending", X_pending, "n")
            X_pending = torch.as_tensor(X_pending, dtype=checks.float_type(X_pending)).detach()
            if len(X):
                feedback, noise_var = self._menu.read(X, kind)
                outlook = GivenPending(outlook, feedback.joined(), noise_var.flatten())
        super().set_X_pending(X_pending)
        self._rule = self._rule_under(outlook)

    def _rule_under(self, outlook: Outlook) -> Rule:
        """Search for the most optimistic points, which set the gaps and direct the gain."""
        domain, reward, greedy, beta = self._domain, self._reward, self._greedy, self._beta
        compare, points = compared_with(outlook, reward(greedy)), domain.points
        if not domain.is_finite:
            hints = domain.around(greedy)
            points, _ = domain.search(lambda X: optimism(compare(reward(X)), beta), hints)
        comparison = Comparison.joined([compare(reward(piece)) for piece in points.split(CHUNK)])
        return Rule(outlook, reward, greedy, points, comparison, beta, self._gain)

    def _search(self, method: str) -> list[Tensor]:
        """Return, for each kind, the points among which the least ratio is to be sought."""
        hints, found = self._hints(), []
        gaps, gains = terms = self._terms_of_each([hints] * len(self._menu.kinds))
        first = int(greedy_action(gaps, gains, None))
        partner = None if method == "deterministic" else terms[:, first]
        for kind, size in enumerate(self._menu.sizes):
            score = partial(self._mixture_score, partner, kind)
            points, scores = self._domain.search(score, hints, expense=size)
            if method != "exact":
                points = torch.stack([hints[first % len(hints)], points[scores.argmax()]])
            found.append(points)
        return found

    def _hints(self) -> Tensor:
        """Return points that may have a low ratio, the greedy one among them."""
        rivals = self._rule.rivals
        halfway = self._domain.near(rivals.lerp(self._greedy, 0.5))
        return torch.cat([self._domain.around(self._greedy), rivals, halfway])

    def _gaps(self, means: Tensor, kind: Tensor | int) -> Tensor:
        """Return how far each action's reward, less its cost, may be below the best one's."""
        costs, earns = self._menu.costs, self._menu.earns
        # Means leave out the baseline, so to earn nothing is to earn minus the baseline.
        return self._rule.gaps(
            means, Prices(costs + (1 - earns) * self._belief.baseline, earns), kind
        )

    def _mean(self, X: Tensor) -> Tensor:
        return self._belief.mean(self._reward(X)).squeeze(-1)

    def _actions(self, name: str, X: Tensor, *batch: str) -> tuple[Tensor, Tensor | int]:
        """Check a user's rows, and split them into points and kinds."""
        X = checks.tensor(name, X, (*batch, len(self._greedy) + self._has_kinds))
        if not self._has_kinds:
            return X, 0
        last = f"The last column of {name}, its kind of measurement,"
        return X[..., :-1], checks.indices(last, X[..., -1].detach(), len(self._menu.kinds))

    def _terms_of_batches(self, X: Tensor) -> tuple[Tensor, Tensor]:
        return self._terms(*self._actions("X", torch.atleast_2d(checks.tensor("X", X)), "...", "q"))

    def _terms(self, X: Tensor, kind: Tensor | int) -> tuple[Tensor, Tensor]:
        """Return the gaps and gains of `... x q x d` batches."""
        feedback, noise_var = self._menu.read(X, kind)
        means, gains = self._rule.means_and_gains(feedback.joined(), noise_var.flatten(-2))
        if self._has_kinds or self._menu.kinds[0].feedback is not self._reward:
            means = self._mean(X)
        return self._gaps(means, kind).sum(dim=-1), gains

    def _terms_of_each(self, points_by_kind: Sequence[Tensor]) -> Tensor:
        """Return the `2 x n` gaps and gains of each kind's points, one kind after another."""

        def terms(kind: int, X: Tensor) -> Tensor:
            return torch.stack(self._terms(X.unsqueeze(-2), kind), dim=-1)

        parts = (evaluate(partial(terms, kind), X) for kind, X in enumerate(points_by_kind))
        return torch.cat(list(parts)).T

    def _score(self, gap: Tensor, gain: Tensor) -> Tensor:
        return -log_ratio(gap + self._gap_floor, gain + GAIN_FLOOR)

    def _mixture_score(self, partner: Tensor | None, kind: int, X: Tensor) -> Tensor:
        """Score `n x d` points, each in its best mixture with the partner's gap and gain."""
        gap, gain = self._terms(X.unsqueeze(-2), kind)
        if partner is None:
            return self._score(gap, gain)
        # At its optimum the share has no first-order effect, so it needs no gradient.
        share = tradeoff(partner[0], partner[1], gap.detach(), gain.detach()).clamp_min(LEAST_SHARE)
        return self._score(partner[0].lerp(gap, share), partner[1].lerp(gain, share))


def _kinds(feedback: AtPoints | Sequence[Measurement], noise: Noise | None) -> list[Measurement]:
    if not isinstance(feedback, Sequence):
        return [Measurement(feedback, noise)]
    if noise is not None or not feedback or not all(isinstance(m, Measurement) for m in feedback):
        raise checks.InputError(
            "A list as feedback must hold one or more Measurements, and noise then belongs in each "
            f"of them; but got {feedback!r} and noise={noise!r}. Pass for example "
            "[Measurement(Value), Measurement(Gradient, noise=0.1, cost=0.5)]."
        )
    return list(feedback)
