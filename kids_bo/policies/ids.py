"""Information-directed sampling on a linear game (Kirschner 2021, Algorithms 2, 6 and 7)."""

from functools import partial
from typing import Any

from torch import Generator, Tensor

from kids_bo import checks
from kids_bo.games import ContextualGame, GLBGame, LinearGame
from kids_bo.ids.distribution import best_mixture
from kids_bo.policies.base import RatioPolicy
from kids_bo.policies.compiled import CompiledRound, Decision
from kids_bo.policies.estimator import LinearEstimator
from kids_bo.policies.glb.ids import GeneralizedIDS
from kids_bo.policies.linear import ConfidencePolicy
from kids_bo.policies.radius import Beta, Schedule
from kids_bo.policies.scores import GAINS, GAPS, Score, chosen
from kids_bo.policies.snapshot import Snapshot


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
        self._gain, self._gap = chosen("gain", gain, GAINS), chosen("gap", gap, GAPS)
        if gap in ("interval", "gap-dependent") and not self._reads_rewards():
            raise checks.InputError(
                f"gap={gap!r} needs readings of the rewards themselves, but these are others. "
                "Use 'relaxed', 'pairwise' or 'exact'."
            )
        self._set_rule(method, checks.number("exponent", exponent, 1, strict=True))
        self._decide = partial(_decision, self._gap, self._gain, *self._rule)
        self._has_own_score = callable(gain) or callable(gap)
        self._compiled: CompiledRound | None = None
        if checks.flag("compile", compile):
            self._compile()

    def __new__(cls, game: Any = None, *arguments: Any, **options: Any) -> Any:
        if cls is IDS and isinstance(game, GLBGame):
            if checks.flag("compile", options.pop("compile", False)):
                raise _not_compiled("a GLBGame")
            return GeneralizedIDS(game, *arguments, **options)
        return super().__new__(cls)

    __new__.__dict__["__wrapped__"] = __init__  # So that `help` shows the true signature.

    def _bar_to_compiling(self) -> str | None:
        """Name what makes a round branch on its values, which a compiled one cannot."""
        bars = {
            type(self).__name__: type(self) is not IDS,
            "a ContextualGame": isinstance(self.game, ContextualGame),
            "a finite game, or any other with a constraint": self.game.constraint is not None,
            "a gain or gap of your own": self._has_own_score,
            'method="exact"': self._rule[0] == "exact",
        }
        return next((name for name, holds in bars.items() if holds), None)

    def _compile(self) -> None:
        if bar := self._bar_to_compiling():
            raise _not_compiled(bar)
        self._compiled = self._compiled or CompiledRound(self._estimator, self._decide)

    def _reads_rewards(self) -> bool:
        return self.game.is_bandit

    def _choose(self) -> Tensor:
        decide = self._compiled.decide if self._compiled else partial(self._decide, self._belief())
        gaps, gains, self._mixture, actions = decide(self._beta(), self._generator)
        self._scores = gaps, gains
        return actions

    def _learn(self, actions: Tensor, observations: Tensor) -> None:
        (self._compiled or self._estimator).learn(actions, observations)


def compile_if_possible(policy: object) -> None:
    if type(policy) is IDS and not policy._bar_to_compiling():
        policy._compile()


def _not_compiled(bar: str) -> checks.InputError:
    return checks.InputError(
        f"compile=True serves IDS on a plain linear game, but not {bar}. Leave it out."
    )


def _decision(
    gap: Score,
    gain: Score,
    method: str,
    exponent: float,
    belief: LinearEstimator,
    beta: Tensor | float,
    generator: Generator,
) -> Decision:
    now = Snapshot(belief, beta, generator)
    gaps, gains = gap(now), gain(now)
    mixture = best_mixture(gaps, gains, method, exponent, generator)
    return gaps, gains, mixture, mixture.draw(generator)


IDS.register(GeneralizedIDS)
