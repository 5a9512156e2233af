"""The one IDS acquisition, over a reward and a feedback that are linear functionals."""

from collections.abc import Mapping, Sequence
from functools import partial
from inspect import signature
from typing import Any

import torch
from botorch.acquisition import AcquisitionFunction
from botorch.acquisition.objective import MCAcquisitionObjective, PosteriorTransform
from botorch.models.model import Model
from torch import Generator, Tensor
from torch.nn.functional import pad

from kids_bo import checks
from kids_bo.acquisitions import structure
from kids_bo.acquisitions.adapters import in_float64, objective_of, observed_points
from kids_bo.acquisitions.costs import CostModel, spending
from kids_bo.acquisitions.earnings import Earnings, refuse_cuts_on
from kids_bo.acquisitions.feasibility import Failures, Feasibility
from kids_bo.acquisitions.final import GOALS, FinalRule
from kids_bo.acquisitions.keywords import refuse_keywords
from kids_bo.acquisitions.measurement import Measurement, Menu, Noise, kinds_of
from kids_bo.acquisitions.objectives import OutcomeConstraints, reward_and_limits
from kids_bo.acquisitions.rule import Prices, Rule, mixture, optimism
from kids_bo.acquisitions.search.domain import (
    CHUNK,
    by_column,
    checked_domain,
    evaluate,
    fixed_settings,
)
from kids_bo.acquisitions.search.mixed import Lists, Settings, checked_lists, domain_of
from kids_bo.acquisitions.search.region import Constraints, Cuts, cuts_of
from kids_bo.ids.distribution import METHODS, greedy_action
from kids_bo.ids.gains import GAIN_NAMES
from kids_bo.ids.ratio import log_ratio, tradeoff
from kids_bo.ids.sampling import argmax
from kids_bo.models.beliefs.moments import Belief, Comparison, Predictor, spread
from kids_bo.models.beliefs.pending import GivenPending
from kids_bo.models.functionals.base import AtPoints, Functional, functional_at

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
        inequality_constraints, equality_constraints, fixed_features, fixed_features_list: As for
            BoTorch's optimizers, which do not hand them on. Pass them here too, so that `greedy`
            is feasible.
        discrete: The values that some columns take. The default is what the model shows.
        objective, constraints: As for BoTorch's Monte Carlo acquisitions.
        X_failed: `n x d` points that gave no reading. Those near them are taken to fail too.
        target_fidelities: The value of each fidelity column at which the reward counts. The
            default is the upper bound of those that the model shows. The gain is then directed.
        cost_model: A model or a function, from `... x d` points to what their readings spend of
            the budget. Gains then count for each unit spent.
        goal: `"cumulative"` keeps the regret of the readings low. `"final"` cares only about
            `greedy`, and takes no notice of `gain`.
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
        equality_constraints: Constraints | None = None,
        discrete: Mapping[int, Sequence[float]] | None = None,
        objective: MCAcquisitionObjective | None = None,
        constraints: OutcomeConstraints | None = None,
        X_failed: Tensor | None = None,
        target_fidelities: Mapping[int, float] | None = None,
        cost_model: CostModel | None = None,
        goal: str = "cumulative",
        **unknown: Any,
    ) -> None:
        refuse_keywords(type(self).__name__, unknown, KEYWORDS)
        super().__init__(model)
        self._beta = checks.number("beta", beta)
        self._gain = checks.one_of("gain", gain, GAIN_NAMES)
        self._goal = checks.one_of("goal", goal, GOALS)
        self._has_kinds, kinds = isinstance(feedback, Sequence), kinds_of(feedback, noise)
        self._dtype = checks.float_type(bounds if choices is None else choices)
        self._spent, seed = spending(cost_model, self._dtype), checks.seed(seed)

        bounds, choices = checked_domain(bounds, choices)
        with in_float64():
            self._belief, slacks = reward_and_limits(
                model, posterior_transform, objective, constraints, maximize
            )
        settings = fixed_settings(fixed_features, fixed_features_list, bounds.shape[-1])
        lists = checked_lists({} if discrete is None else discrete, bounds)
        # The discrete columns that only the model shows, of which the user may not think.
        self._watched = _unlisted(model, bounds, lists, settings) if choices is None else {}
        cuts = cuts_of(inequality_constraints or [], equality_constraints or [], bounds)
        self._domain = domain_of(bounds, choices, cuts, settings, lists | self._watched, seed)

        self._reward = objective_of(model) if reward is None else reward
        targets = _fidelity_targets(model, bounds, target_fidelities, cuts)
        if targets or goal == "final":
            self._gain = "directed"
        self._earnings = Earnings(self._belief, self._reward, targets)
        self._take_scales()
        self._earnings.feasibility = self._feasibility(slacks, X_failed)

        self._greedy = self._found_greedy(seed)
        self._menu = Menu(kinds, self._belief, self._domain.probes(), self._dtype)
        self.set_X_pending(X_pending)

    @property
    def greedy(self) -> Tensor:
        """The `(d,)` maximizer of the estimated reward, among the points that seem feasible."""
        if self._earnings.feasibility is not None:
            self._earnings.feasibility.warn_if_unlikely(self._earnings.at_target(self._greedy))
        return self._earnings.at_target(self._greedy).to(self._dtype, copy=True)

    @property
    def X_pending(self) -> Tensor | None:
        """The points whose readings are still to come."""
        return self._pending

    @X_pending.setter
    def X_pending(self, X_pending: Tensor | None) -> None:
        self.set_X_pending(X_pending)

    def forward(self, X: Tensor) -> Tensor:
        """Return `-log(gap² / gain)` of `b` batches of `q` points, `b x q x d -> b`."""
        points, kind = self._batches(X)
        if structure.tell_of_unlisted(points, self._watched):
            self._watched = {}
        return self._score(*self._terms(points, kind)).to(checks.float_type(X))

    def gap(self, X: Tensor) -> Tensor:
        """Return the bound on each batch's summed regret, `b x q x d -> b`."""
        return self._gaps_and_gains(*self._batches(X))[0].to(checks.float_type(X))

    def information_gain(self, X: Tensor) -> Tensor:
        """Return each batch's joint gain in nats, beyond the pending points', `b x q x d -> b`."""
        return self._gaps_and_gains(*self._batches(X))[1].to(checks.float_type(X))

    def distribution(
        self, method: str = "approximate", generator: Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the IDS distribution, as `s x d` points and `(s,)` probabilities; `s` is 1 or 2.

        Args:
            method: The rule of `ids_distribution`. On a continuous domain, `"exact"` is exact
                among the points that the search met.
            generator: Breaks ties at random.
        """
        return self._distribution(checks.one_of("method", method, METHODS), generator, False)

    @torch.inference_mode(False)
    @torch.no_grad()
    def set_X_pending(self, X_pending: Tensor | None = None) -> None:
        """Count the information of `n x d` points whose readings are still to come."""
        X, predictor = self._domain.points[:0], self._belief
        if X_pending is not None:
            X, kind = self._actions("X_pending", X_pending, "n")
            X_pending = torch.as_tensor(X_pending, dtype=checks.float_type(X_pending))
            X_pending = X_pending.detach().clone()
            predictor = self._awaiting(X, kind) if len(X) else predictor  # type: ignore[assignment]
        self._pending, self._rule = X_pending, self._rule_under(predictor)
        feasibility, self._gain_of_limits = self._earnings.feasibility, None
        if feasibility is not None:
            leaders = torch.cat([self._greedy.expand_as(self._rule.rivals), self._rule.rivals])
            self._gain_of_limits = feasibility.gain_about(self._earnings.at_target(leaders), X)

    def _found_greedy(self, seed: int) -> Tensor:
        """Search for the greedy point. It is rounded as the user will get it."""
        domain = self._domain
        hints = domain.near(observed_points(self.model, domain.bounds.shape[-1]))
        points, means = domain.search(self._earnings.expected, hints)
        greedy = points[argmax(means, Generator().manual_seed(seed))]
        return greedy.to(self._dtype).to(greedy)

    def _take_scales(self) -> None:
        """Set the baseline of the means and the least gap, from a few points."""
        probes = self._domain.probes()
        rewards = functional_at("reward", self._earnings.reward, probes, scalar=True)
        try:
            with in_float64():
                self._belief.baseline = float(self._earnings.expected(probes[:1]))
        except (RuntimeError, IndexError) as error:
            raise checks.InputError(
                f"model cannot predict at points of {probes.shape[-1]} columns ({error}). "
                "Check that bounds and choices have as many columns as its inputs."
            ) from error
        self._spread = float(spread(self._belief, rewards).sqrt())

    def _feasibility(self, slacks: list[Belief], X_failed: Tensor | None) -> Feasibility | None:
        domain, failures = self._domain, None
        if X_failed is not None:
            d, ranges = domain.bounds.shape[-1], domain.bounds[1] - domain.bounds[0]
            failed = checks.tensor("X_failed", X_failed, ("n", d)).detach()
            worked = observed_points(self.model, d)
            failures = Failures(failed, worked, ranges) if len(failed) else None
        if not slacks and failures is None:
            return None
        floor = float(evaluate(self._earnings.expected, domain.points).min()) - self._spread
        return Feasibility(slacks, failures, floor, self._beta, domain.probes())

    def _awaiting(self, X: Tensor, kind: Tensor | int) -> Predictor:
        feedback, noise_var = self._menu.read(X, kind)
        return GivenPending(self._belief, feedback.joined(), noise_var.flatten())

    def _rule_under(self, predictor: Predictor) -> Rule:
        """Search for the most optimistic points, which set the gaps and direct the gain."""
        domain, greedy, points = self._domain, self._greedy, self._domain.points
        compare = self._earnings.compared_with(greedy, predictor)
        rule = FinalRule if self._goal == "final" else Rule

        def most_optimistic(share: float) -> Tensor:
            beta = share * self._beta
            return domain.search(lambda X: optimism(compare(X), beta), domain.around(greedy))[0]

        if not domain.is_finite:
            points = torch.cat([most_optimistic(share) for share in rule.SEARCHED])
        comparison = Comparison.joined([compare(piece) for piece in points.split(CHUNK)])
        reward = self._earnings.reward
        return rule(predictor, reward, greedy, points, comparison, self._beta, self._gain)

    @torch.inference_mode(False)
    @torch.no_grad()
    def _distribution(
        self, method: str, generator: Generator | None, unique: bool
    ) -> tuple[Tensor, Tensor]:
        """If `unique`, no pending point is drawn."""
        domain, kinds = self._domain, range(len(self._menu.kinds))
        if domain.is_finite:
            found = [self._allowed(domain.points, kind, unique) for kind in kinds]
        else:
            found = self._search(method, unique)
        if not any(map(len, found)):
            raise checks.InputError(
                "unique=True needs a point that is neither pending nor in the batch, but all are. "
                "Lower q, or allow repeats."
            )
        gaps, gains = self._terms_of_each(found)
        shares = mixture(gaps, gains, generator, method)
        support = shares > 0
        # The shares are of the budget, so a dear point is drawn less often.
        counts = shares[support] / self._spent(torch.cat(found)[support].unsqueeze(-2))
        if self._has_kinds:
            found = [pad(points, (0, 1), value=kind) for kind, points in enumerate(found)]
        return torch.cat(found)[support].to(self._dtype), counts / counts.sum()

    def _allowed(self, points: Tensor, kind: int, unique: bool) -> Tensor:
        return points[self._are_allowed(points, kind, unique)]

    def _are_allowed(self, points: Tensor, kind: int, unique: bool) -> Tensor:
        taken = points[:0]
        if unique and self._pending is not None:
            taken, kinds = self._actions("X_pending", self._pending, "n")
            taken = taken[kinds == kind] if isinstance(kinds, Tensor) else taken
        return self._domain.are_apart(points, taken)

    def _search(self, method: str, unique: bool) -> list[Tensor]:
        """Return, for each kind, the points among which the least ratio is to be sought."""
        hints, kinds = self._hints(), range(len(self._menu.kinds))
        for kind in kinds:
            hints = self._allowed(hints, kind, unique)
        hints = hints if len(hints) else self._domain.points
        # A mixture has two members. The first is the hint of least gap, and its partner is sought.
        gaps, gains = terms = self._terms_of_each([hints for _ in kinds])
        first = int(greedy_action(gaps, gains, None))
        partner = None if method == "deterministic" else terms[:, first]
        found = []
        for kind in kinds:
            score = partial(self._mixture_score, partner, kind)
            points, scores = self._domain.search(score, hints, expense=self._menu.sizes[kind])
            if method != "exact":
                scores = scores.where(self._are_allowed(points, kind, unique), -torch.inf)
                points = torch.stack([hints[first % len(hints)], points[scores.argmax()]])
            found.append(self._allowed(points, kind, unique))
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

    def _actions(self, name: str, X: Tensor, *batch: str) -> tuple[Tensor, Tensor | int]:
        """Check a user's rows, and split them into points and kinds."""
        X = checks.tensor(name, X, (*batch, len(self._greedy) + self._has_kinds))
        if not self._has_kinds:
            return X, 0
        last = f"The last column of {name}, its kind of measurement,"
        return X[..., :-1], checks.indices(last, X[..., -1].detach(), len(self._menu.kinds))

    def _batches(self, X: Tensor) -> tuple[Tensor, Tensor | int]:
        return self._actions("X", torch.atleast_2d(checks.tensor("X", X)), "...", "q")

    def _read(self, X: Tensor, kind: Tensor | int) -> tuple[Functional, Tensor, bool]:
        """Return what batches read, its noise variances, and whether that is their rewards."""
        feedback, noise_var = self._menu.read(X, kind)
        is_plain = not self._has_kinds and not self._earnings.targets
        return feedback, noise_var, is_plain and self._menu.kinds[0].feedback is self._reward

    def _gaps_and_gains(self, X: Tensor, kind: Tensor | int) -> tuple[Tensor, Tensor]:
        """Return the gaps and gains of `... x q x d` batches."""
        feedback, noise_var, are_rewards = self._read(X, kind)
        means, gains = self._rule.means_and_gains(feedback.joined(), noise_var.flatten(-2))
        means = self._earnings.expected(X, means if are_rewards else None)
        if self._gain_of_limits is not None:
            gains = gains + self._gain_of_limits(X)
        return self._gaps(means, kind).sum(dim=-1), gains

    def _terms(self, X: Tensor, kind: Tensor | int) -> tuple[Tensor, Tensor]:
        """Return the same, with the gains for each unit spent."""
        gaps, gains = self._gaps_and_gains(X, kind)
        return gaps, gains / self._spent(X)

    def _terms_of_each(self, points_by_kind: Sequence[Tensor]) -> Tensor:
        """Return the `2 x n` gaps and gains of each kind's points, one kind after another."""

        def terms(kind: int, X: Tensor) -> Tensor:
            return torch.stack(self._terms(X.unsqueeze(-2), kind), dim=-1)

        parts = enumerate(points_by_kind)
        return torch.cat([evaluate(partial(terms, kind), X) for kind, X in parts if len(X)]).T

    def _score(self, gap: Tensor, gain: Tensor) -> Tensor:
        return -log_ratio(gap + GAP_FLOOR * self._spread, gain + GAIN_FLOOR)

    def _mixture_score(self, partner: Tensor | None, kind: int, X: Tensor) -> Tensor:
        """Score `n x d` points, each in its best mixture with the partner's gap and gain."""
        gap, gain = self._terms(X.unsqueeze(-2), kind)
        if partner is None:
            return self._score(gap, gain)
        # At its optimum the share has no first-order effect, so it needs no gradient.
        share = tradeoff(partner[0], partner[1], gap.detach(), gain.detach()).clamp_min(LEAST_SHARE)
        return self._score(partner[0].lerp(gap, share), partner[1].lerp(gain, share))


def _unlisted(model: Model, bounds: Tensor, lists: Lists, settings: Settings) -> dict[int, Tensor]:
    """Return the values of the model's discrete columns that are neither listed nor fixed."""
    always_fixed = set.intersection(*map(set, settings))
    columns = structure.discrete_columns(model, bounds, given=always_fixed | set(lists))
    return checked_lists(columns, bounds)


def _fidelity_targets(
    model: Model, bounds: Tensor, given: Mapping[int, float] | None, cuts: Cuts
) -> dict[int, float]:
    targets = by_column("target_fidelities", given or {}, bounds.shape[-1])
    targets = structure.fidelity_targets(model, bounds) | targets
    refuse_cuts_on(targets, cuts)
    return targets


KEYWORDS = list(signature(FunctionalIDS.__init__).parameters)[1:-1]
