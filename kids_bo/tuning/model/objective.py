"""What decisions need to know of the objective, with the sign that makes larger better."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

from kids_bo.models.beliefs.drift import DriftBelief
from kids_bo.models.beliefs.moments import Comparison
from kids_bo.models.data.series import Series
from kids_bo.models.fitting.newton import chance_of_no_effect

# Fewer readings than this cannot show that the settings do nothing.
FEWEST = 6
# Nor can readings whose errors are below this share of their spread.
UNEXPLAINED = 0.7

Change = Callable[[DriftBelief], DriftBelief]


class Objective(ABC):
    """It answers in standard units, unless it says otherwise. `X` is `k x d` throughout.

    Attributes:
        parts: The beliefs that it rests on.
        series: Its `n` rows, in physical units.
        scale: One standard unit.
    """

    parts: list[DriftBelief]
    series: Series
    scale: float

    @abstractmethod
    def changed(self, change: Change) -> "Objective":
        """Return the objective with each part changed."""

    @abstractmethod
    def awaiting(self, X: Tensor, instruments: Tensor) -> "Objective":
        """Return it as sure as it will be once `k` instruments have read these settings."""

    @abstractmethod
    def readings(self, X: Tensor) -> tuple[Tensor, Tensor]:
        """Return the means now, and their variances without the noise."""

    @abstractmethod
    def compare(self, X: Tensor, anchor: Tensor) -> Comparison:
        """Compare settings with a `1 x d` anchor."""

    @abstractmethod
    def physical(self, means: Tensor) -> Tensor: ...

    @property
    @abstractmethod
    def fitted(self) -> Tensor:
        """The means at the rows' own settings."""

    @abstractmethod
    def errors(self) -> Tensor:
        """Return how far each row is from what the others predict."""

    @abstractmethod
    def drift(self) -> Tensor:
        """Return by how much each row is off for the drift since the first, in physical units."""

    @abstractmethod
    def drift_std(self) -> Tensor: ...

    @abstractmethod
    def scatter(self, std: Callable[[DriftBelief], float]) -> float:
        """Return the physical scatter of the best rows, if each part scatters by so much."""

    @abstractmethod
    def chance_of_no_effect(self) -> float:
        """Return the probability that the settings do not matter at all."""

    def means(self, X: Tensor) -> Tensor:
        return self.readings(X)[0]

    def looks_like_noise(self) -> bool:
        y = self.series.y
        spread = ((y - self.series.levels()) / self.scale).clamp(-1e100, 1e100)
        return len(y) >= FEWEST and bool(self.errors().std() >= UNEXPLAINED * spread.std())

    def metric(self) -> Tensor:
        """Return a `d x d` matrix that maps a move to its size in the parts' lengthscales."""
        first, *others = (part.fit.settings.values.metric for part in self.parts)
        if not others:
            return first
        left, sizes, _ = torch.linalg.svd(torch.cat([first, *others], dim=-1), full_matrices=False)
        return left * sizes / len(self.parts) ** 0.5


class Direct(Objective):
    """An objective that is read as it is."""

    def __init__(self, belief: DriftBelief) -> None:
        self.belief, self.parts = belief, [belief]
        self.series, self.scale = belief.series, belief.fit.scale

    def changed(self, change: Change) -> "Direct":
        return Direct(change(self.belief))

    def awaiting(self, X: Tensor, instruments: Tensor) -> "Direct":
        return Direct(self.belief.awaiting(X))

    def means(self, X: Tensor) -> Tensor:
        return self.belief.means(X)

    def readings(self, X: Tensor) -> tuple[Tensor, Tensor]:
        return self.belief.readings(X)

    def compare(self, X: Tensor, anchor: Tensor) -> Comparison:
        return self.belief.compare(X, anchor)

    def physical(self, means: Tensor) -> Tensor:
        return self.belief.physical(means)

    @property
    def fitted(self) -> Tensor:
        return self.belief.fitted

    def errors(self) -> Tensor:
        return self.belief.errors()

    def drift(self) -> Tensor:
        return self.belief.drift()

    def drift_std(self) -> Tensor:
        return self.belief.drift_std()

    def scatter(self, std: Callable[[DriftBelief], float]) -> float:
        return self.scale * std(self.belief)

    def chance_of_no_effect(self) -> float:
        return chance_of_no_effect(self.belief)
