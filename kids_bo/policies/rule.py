"""The step that all variants of IDS share: from gaps and gains to a drawn action."""

from typing import NamedTuple

from torch import Generator, Tensor

from kids_bo import checks
from kids_bo.ids.distribution import METHODS, Mixture, best_mixture


class Decision(NamedTuple):
    """One round's actions, and what they were drawn from."""

    gaps: Tensor  # runs x k
    gains: Tensor  # runs x k
    mixture: Mixture
    actions: Tensor  # runs


class Rule(NamedTuple):
    """The `method` and the `exponent` of `ids_distribution`."""

    method: str
    exponent: float

    def decide(self, gaps: Tensor, gains: Tensor, generator: Generator) -> Decision:
        mixture = best_mixture(gaps, gains, self.method, self.exponent, generator)
        return Decision(gaps, gains, mixture, mixture.draw(generator))


class RatioPolicy:
    """Lets a policy draw from the distribution of least information ratio, and show its work."""

    _generator: Generator
    _decision: Decision | None = None

    @property
    def gaps(self) -> Tensor | None:
        """The `runs x k` gaps behind the last `ask`."""
        return None if self._decision is None else self._decision.gaps.clone()

    @property
    def gains(self) -> Tensor | None:
        """The `runs x k` gains behind it."""
        return None if self._decision is None else self._decision.gains.clone()

    @property
    def distribution(self) -> Tensor | None:
        """The `runs x k` probabilities from which it drew."""
        if self._decision is None:
            return None
        return self._decision.mixture.probabilities(self._decision.gaps.shape[-1])

    def _set_rule(self, method: str, exponent: float = 2.0) -> None:
        self._rule = Rule(checks.one_of("method", method, METHODS), exponent)

    def _draw(self, gaps: Tensor, gains: Tensor) -> Tensor:
        self._decision = self._rule.decide(gaps, gains, self._generator)
        return self._decision.actions
