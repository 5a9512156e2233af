"""`FunctionalIDS` for the common kinds of feedback. Each passes its keywords on."""

from typing import Any

import torch
from botorch.exceptions import UnsupportedError
from botorch.models import PairwiseGP
from botorch.models.model import Model
from torch import Generator, Tensor

from kids_bo import checks
from kids_bo.acquisitions.adapters import objective_of
from kids_bo.acquisitions.general import KEYWORDS, FunctionalIDS
from kids_bo.acquisitions.keywords import refuse_keywords
from kids_bo.acquisitions.rule import duel
from kids_bo.models import Functional, Gradient, GradientGP, QuadratureGP, Value
from kids_bo.models.beliefs.moments import Predictor
from kids_bo.models.beliefs.pending import GivenPending

PASSED_ON = [name for name in KEYWORDS if name not in ("feedback", "reward")]


class KernelizedIDS(FunctionalIDS):
    """IDS for readings of the objective itself, on any BoTorch GP.

    It takes all keywords of `FunctionalIDS` but `feedback` and `reward`. On a `PairwiseGP`, each
    point is compared with the one before it: in its batch, or else the last pending one.
    """

    def __init__(
        self,
        model: Model,
        bounds: Tensor | None = None,
        *,
        beta: float = 2.0,
        gain: str = "logdet",
        **options: Any,
    ) -> None:
        value = objective_of(model)
        _check_keywords(self, options)
        super().__init__(
            model, bounds, reward=value, feedback=value, beta=beta, gain=gain, **options
        )

    def _read(self, X: Tensor, kind: Tensor | int) -> tuple[Functional, Tensor, bool]:
        if self._compares and X.shape[-2] == 1 and self._pending is not None and len(self._pending):
            X = torch.cat([self._pending[-1].to(X).expand_as(X), X], dim=-2)
        if self._compares and X.shape[-2] > 1:
            return *self._comparisons(X), False
        return super()._read(X, kind)

    def _awaiting(self, X: Tensor, kind: Tensor | int) -> Predictor:
        if not self._compares:
            return super()._awaiting(X, kind)
        if len(X) == 1:
            return self._belief
        feedback, noise_var = self._comparisons(X)
        return GivenPending(self._belief, feedback.joined(), noise_var.flatten())

    def _distribution(
        self, method: str, generator: Generator | None, unique: bool
    ) -> tuple[Tensor, Tensor]:
        # A mixture would often compare the greedy point with itself, which wastes a question.
        if self._compares and self._pending is not None:
            method = "deterministic"
        return super()._distribution(method, generator, unique)

    @property
    def _compares(self) -> bool:
        return isinstance(self.model, PairwiseGP)

    def _comparisons(self, X: Tensor) -> tuple[Functional, Tensor]:
        """Return the difference of each point from the one before, and its noise variance."""
        noise_var = self._menu.read(X, 0)[1]
        feedback = duel(self._reward, X[..., :-1, :], X[..., 1:, :])
        return feedback, noise_var[..., :-1, :] + noise_var[..., 1:, :]


class DuelingIDS(FunctionalIDS):
    """IDS for differences of two readings (Kirschner 2021, Algorithm 9).

    A point `X` stands for the duel of `greedy` against `X`, and `noise` is that of the difference.
    The challenger may be `greedy` itself, when no duel is worth its cost.
    """

    def __init__(self, model: Model, bounds: Tensor | None = None, **options: Any) -> None:
        _check_keywords(self, options)
        super().__init__(model, bounds, reward=None, feedback=self._duel, **options)

    def _duel(self, X: Tensor) -> Functional:
        return duel(self._reward, self._greedy, X)

    def _gaps(self, means: Tensor, kind: Tensor | int) -> Tensor:
        return self._rule.duel_gaps(means)


class GradientIDS(FunctionalIDS):
    """IDS for readings of the gradient (Kirschner 2021, §8.2.5).

    On a `GradientGP` it expects what that model holds: perhaps only some derivatives, or the value
    as well. Its default `beta` is wide, because gradients from around one peak make a fitted model
    underrate how high the others may be.
    """

    def __init__(
        self, model: Model, bounds: Tensor | None = None, *, beta: float = 9.0, **options: Any
    ) -> None:
        feedback = model.feedback if isinstance(model, GradientGP) else Gradient
        _check_keywords(self, options)
        super().__init__(model, bounds, reward=None, feedback=feedback, beta=beta, **options)


class QuadratureIDS(FunctionalIDS):
    """IDS that chooses a design and an environment to read, on a `QuadratureGP` (§8.2.6).

    Points, `bounds` and `choices` have all columns. `greedy` holds the design columns.
    """

    def __init__(self, model: QuadratureGP, bounds: Tensor | None = None, **options: Any) -> None:
        if not isinstance(model, QuadratureGP):
            raise UnsupportedError(
                f"model must be a QuadratureGP, but got a {type(model).__name__}. "
                "Use QuadratureGP(XZ, Y, bounds=bounds, integrate=[...])."
            )
        _check_keywords(self, options)
        super().__init__(model, bounds, reward=self._mean_of_design, feedback=Value, **options)

    @property
    def greedy(self) -> Tensor:
        """The design that maximizes the estimated mean over the environment."""
        return super().greedy[self.model.design_columns]

    def _mean_of_design(self, XZ: Tensor) -> Functional:
        if XZ.shape[-1] != (d := self.model.bounds.shape[-1]):
            raise checks.InputError(
                f"bounds and choices must have all {d} columns, but have {XZ.shape[-1]}. "
                "Include the environment's, since IDS chooses those too."
            )
        return self.model.objective(XZ[..., self.model.design_columns])

    def _hints(self) -> Tensor:
        """Add the greedy design and its rivals in many environments, which cost the same."""
        design, points = self.model.design_columns, self._domain.points[:128].clone()
        leaders = torch.cat([self._greedy.expand(len(self._rule.rivals), -1), self._rule.rivals])
        points[:, design] = leaders[torch.arange(len(points)) % len(leaders)][:, design]
        return torch.cat([super()._hints(), self._domain.near(points)])


def _check_keywords(acqf: FunctionalIDS, options: dict[str, Any]) -> None:
    unknown = [name for name in options if name not in PASSED_ON]
    refuse_keywords(type(acqf).__name__, unknown, PASSED_ON)
