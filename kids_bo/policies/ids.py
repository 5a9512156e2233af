"""Information-directed sampling on a linear game (Kirschner 2021, Algorithms 2, 6 and 7)."""

from typing import Any, NamedTuple

from torch import Generator, Tensor

from kids_bo import checks
from kids_bo.games import ContextualGame, GLBGame, LinearGame
from kids_bo.policies.compiled import CompiledRound
from kids_bo.policies.estimator import LinearEstimator
from kids_bo.policies.glb.ids import GeneralizedIDS
from kids_bo.policies.linear import ConfidencePolicy
from kids_bo.policies.radius import Beta, Schedule
from kids_bo.policies.rule import Decision, RatioPolicy, Rule
from kids_bo.policies.scores import GAINS, GAPS, Score, chosen
from kids_bo.policies.snapshot import Snapshot


class Variant(NamedTuple):
    """A variant of IDS. It holds no state, so that its `decide` can be compiled."""

    gap: Score
    gain: Score
    rule: Rule

    def decide(
        self, belief: LinearEstimator, beta: Tensor | float, generator: Generator
    ) -> Decision:
        now = Snapshot(belief, beta, generator)
        return self.rule.decide(self.gap(now), self.gain(now), generator)


class IDS(ConfidencePolicy, RatioPolicy):
    """Draws each action from the distribution of least information ratio.

    On a `GLBGame` its keywords are those of `OFUGLB`, `gain` and `method`.

    Args:
        game: What the learner knows. Pass `game.with_drift()` to model a bias in the readings.
        runs: The number of independent runs.
        seed: Seeds the policy's own generator. `None` draws a seed from torch's global one.
        beta, delta: The confidence radius, as for `UCB`.
        gain: What a reading should teach. `"directed"`: the difference between the greedy action
            and its most optimistic rival. `"logdet"`: anything. `"ucb"`: the UCB action's reward.
            `"plausible"`: the most uncertain difference between plausible maximizers. Or a
            function from a `Snapshot` to `runs x k` gains.
        gap: `"relaxed"` (Eq. 6.11), `"pairwise"` (Eq. 6.6), `"interval"` (Eq. 3.3),
            `"gap-dependent"` (Eq. 3.11), `"exact"` (Eq. 7.9), or a function as for `gain`.
        method: The rule of `ids_distribution`.
        exponent: The power of the gap in the ratio.
        compile: Whether to compile the round to machine code now, which needs a C++ compiler. It
            then makes other random draws, from the same distributions.

    Attributes:
        gaps, gains, distribution: `runs x k` values behind the last `ask`, or `None` before it.
    """

    _takes_contexts = True

    def __init__(
        self,
        game: LinearGame,
        runs: int = 1,
        seed: int | None = None,
        *,
        beta: Beta | None = None,
        delta: Schedule | None = None,
        gain: str | Score = "directed",
        gap: str | Score = "relaxed",
        method: str = "approximate",
        exponent: float = 2.0,
        compile: bool = False,
    ) -> None:
        super().__init__(game, runs, seed, beta=beta, delta=delta)
        gain_of = chosen("gain", gain, GAINS)
        gap_of = chosen("gap", gap, GAPS)
        if gap in ("interval", "gap-dependent") and not self._reads_rewards():
            raise checks.InputError(
                f"gap={gap!r} needs readings of the rewards themselves, but these are others. "
                "Use 'relaxed', 'pairwise' or 'exact'."
            )
        self._set_rule(method, checks.number("exponent", exponent, 1, strict=True))
        self._variant = Variant(gap_of, gain_of, self._rule)
        self._has_own_score = callable(gain) or callable(gap)
        self._compiled: CompiledRound | None = None
        if checks.flag("compile", compile):
            self._compile()

    def __new__(cls, game: Any = None, *arguments: Any, **options: Any) -> Any:
        # A generalized linear bandit needs another estimator, and so another class plays it.
        if cls is IDS and isinstance(game, GLBGame):
            if checks.flag("compile", options.pop("compile", False)):
                raise _cannot_compile("a GLBGame")
            return GeneralizedIDS(game, *arguments, **options)
        return super().__new__(cls)

    # `help` and `inspect` would show the signature of `__new__`. This sends them on to `__init__`.
    __new__.__dict__["__wrapped__"] = __init__

    def _obstacle_to_compiling(self) -> str | None:
        """Name what makes a round branch on its values, which a compiled one cannot."""
        if type(self) is not IDS:
            return type(self).__name__
        if isinstance(self.game, ContextualGame):
            return "a ContextualGame"
        if self.game.constraint is not None:
            return "a finite game, or any other with a constraint"
        if self._has_own_score:
            return "a gain or gap of your own"
        if self._rule.method == "exact":
            return 'method="exact"'
        return None

    def _compile(self) -> None:
        if obstacle := self._obstacle_to_compiling():
            raise _cannot_compile(obstacle)
        if self._compiled is None:
            self._compiled = CompiledRound(self._estimator, self._variant.decide)

    def _reads_rewards(self) -> bool:
        """Return whether it learns the rewards themselves, and not only their differences."""
        return self.game.is_bandit

    def _choose(self) -> Tensor:
        if self._compiled is None:
            self._decision = self._variant.decide(self._belief(), self._beta(), self._generator)
        else:
            self._decision = self._compiled.decide(self._beta(), self._generator)
        return self._decision.actions

    def _learn(self, actions: Tensor, observations: Tensor) -> None:
        learner = self._compiled or self._estimator
        learner.learn(actions, observations)


# This makes `isinstance(IDS(game), IDS)` true on a `GLBGame` too.
IDS.register(GeneralizedIDS)


def compile_if_possible(policy: object) -> None:
    """Compile a policy's round if `compile=True` would serve it, and else leave it as it is."""
    if type(policy) is IDS and not policy._obstacle_to_compiling():
        policy._compile()


def _cannot_compile(obstacle: str) -> checks.InputError:
    return checks.InputError(
        f"compile=True serves IDS on a plain linear game, but not {obstacle}. Leave it out."
    )
