"""Several functions that are independent of each other, as one belief for the rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from kids_bo.models.beliefs.moments import Moments, Predictor


@dataclass(frozen=True)
class Sum:
    """A functional of each function, added up."""

    parts: Sequence[Any]

    def __sub__(self, other: "Sum") -> "Sum":
        return Sum([own - theirs for own, theirs in zip(self.parts, other.parts, strict=True)])

    def joined(self) -> "Sum":
        return Sum([part.joined() for part in self.parts])


@dataclass(frozen=True)
class Readings:
    """A functional of each function with one component, side by side."""

    parts: Sequence[Any]


class Independent:
    """A `Predictor` whose anchors are a `Sum`. It answers for a `Sum` or for `Readings`."""

    nuisance = None

    def __init__(self, predictors: Sequence[Predictor]) -> None:
        self._predictors = predictors

    def estimate(self, functional: Any) -> Any:
        pairs = zip(self._predictors, functional.parts, strict=True)
        return type(functional)([predictor.estimate(part) for predictor, part in pairs])

    def against(self, anchors: Sum | None) -> Callable[[Sum | Readings], Moments]:
        parts = [None] * len(self._predictors) if anchors is None else anchors.parts
        functions = [each.against(part) for each, part in zip(self._predictors, parts, strict=True)]

        def moments(functional: Sum | Readings) -> Moments:
            own = (each(part) for each, part in zip(functions, functional.parts, strict=True))
            means, covariances, crosses = zip(*own, strict=True)
            if isinstance(functional, Sum):
                return Moments._make(sum(field) for field in (means, covariances, crosses))
            variances = torch.cat(covariances, dim=-1).squeeze(-2).relu()
            return Moments(torch.cat(means, -1), variances.diag_embed(), torch.cat(crosses, -2))

        return moments
