"""The gaps and gains of `IDS`. Equation numbers refer to Kirschner (2021)."""

from collections.abc import Callable, Mapping

from torch import Tensor

from kids_bo import checks
from kids_bo.ids import logdet_gain
from kids_bo.ids.gaps import gaps_below
from kids_bo.ids.sampling import pick
from kids_bo.policies.snapshot import Snapshot

Score = Callable[[Snapshot], Tensor]


def relaxed_gap(now: Snapshot) -> Tensor:
    """Eq. 6.11: the largest bound relative to the greedy action, less an action's estimate."""
    return gaps_below(now.relative_bounds, now.rewards)


def pairwise_gap(now: Snapshot) -> Tensor:
    """Eq. 6.6: the most that any other action may lead by. It is not cut at the norm bound."""
    return now.pairwise_bounds


def interval_gap(now: Snapshot) -> Tensor:
    """Eq. 3.3: the largest upper bound, less an action's lower bound."""
    return gaps_below(now.upper_bounds, 2 * now.rewards - now.upper_bounds)


def gap_dependent(now: Snapshot) -> Tensor:
    """Eq. 3.11: the greedy action's gap is 0 once its interval lies above all others."""
    lower = pick(2 * now.rewards - now.upper_bounds, now.greedy)
    contested = now.without_greedy(now.upper_bounds).amax(dim=-1, keepdim=True) >= lower
    return free_greedy(interval_gap(now), now.greedy, unless=contested)


def free_greedy(gaps: Tensor, greedy: Tensor, unless: Tensor) -> Tensor:
    """Set the gaps of the `(runs,)` greedy actions to 0, except where `runs x 1` flags are set."""
    index = greedy.unsqueeze(-1)
    return gaps.scatter(-1, index, unless * gaps.gather(-1, index))


def exact_gap(now: Snapshot) -> Tensor:
    """Eq. 7.9: as the relaxed gap, but from exact maxima over all plausible parameters.

    Under a constraint it takes a convex programme for each run, action and sign.
    """
    leads = now.features - now.features_of(now.greedy).unsqueeze(-2)
    return (now.largest(leads).amax(dim=-1, keepdim=True) + now.largest(-leads)).relu()


def about_everything(now: Snapshot) -> Tensor:
    """Eqs. 3.6 and 6.7: the information about the whole parameter."""
    return logdet_gain(now.feedback_covariance, now.noise_var)


def about_the_rival(now: Snapshot) -> Tensor:
    """Eq. 6.12: the information about the difference that sets the relaxed gap."""
    return now.information_between(now.rival, now.greedy)


def about_the_ucb_action(now: Snapshot) -> Tensor:
    """Eq. 3.13: the information about the reward of the largest upper bound."""
    return now.information_about(now.features_of(now.argmax(now.upper_bounds)))


def about_the_plausible(now: Snapshot) -> Tensor:
    """Eq. 6.13: the most uncertain difference between two actions that may be optimal."""
    both = now.plausible.unsqueeze(-1) & now.plausible.unsqueeze(-2)
    pair = now.argmax((now.pairwise_variance * both).flatten(1))
    k = both.shape[-1]
    return now.information_between(pair // k, pair % k)


GAPS = {
    "relaxed": relaxed_gap,
    "pairwise": pairwise_gap,
    "interval": interval_gap,
    "gap-dependent": gap_dependent,
    "exact": exact_gap,
}
GAINS = {
    "directed": about_the_rival,
    "logdet": about_everything,
    "ucb": about_the_ucb_action,
    "plausible": about_the_plausible,
}


def chosen(kind: str, score: str | Score, named: Mapping[str, Score]) -> Score:
    """Return a score by its name, or a user's function with a check on what it returns."""
    if not callable(score):
        return named[checks.one_of(kind, score, named)]

    def checked(now: Snapshot) -> Tensor:
        return checks.variances(f"{kind}(snapshot)", score(now), tuple(now.rewards.shape))

    return checked
