"""Information-directed sampling on a linear game (Kirschner 2021, Algorithms 2, 6 and 7)."""

from typing import Any

from torch import Tensor

from kids_bo import checks
from kids_bo.games import GLBGame, LinearGame
from kids_bo.policies.base import RatioPolicy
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
    ) -> None:
        super().__init__(game, runs, seed, beta=beta, delta=delta)
        self._gain, self._gap = chosen("gain", gain, GAINS), chosen("gap", gap, GAPS)
        if gap in ("interval", "gap-dependent") and not self._reads_rewards():
            raise checks.InputError(
                f"gap={gap!r} needs readings of the rewards themselves, but these are others. "
                "Use 'relaxed', 'pairwise' or 'exact'."
            )
        self._set_rule(method, checks.number("exponent", exponent, 1, strict=True))

    def __new__(cls, game: Any = None, *arguments: Any, **options: Any) -> Any:
        if cls is IDS and isinstance(game, GLBGame):
            return GeneralizedIDS(game, *arguments, **options)
        return super().__new__(cls)

    __new__.__dict__["__wrapped__"] = __init__  # So that `help` shows the true signature.

    def _reads_rewards(self) -> bool:
        return self.game.is_bandit

    def _choose(self) -> Tensor:
        now = Snapshot(self._belief(), self._beta(), self._generator)
        return self._draw(self._gap(now), self._gain(now))


IDS.register(GeneralizedIDS)
