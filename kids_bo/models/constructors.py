"""`FunctionalGP` for the common kinds of feedback."""

from collections.abc import Sequence

from gpytorch.kernels import Kernel
from torch import Tensor

from kids_bo import checks
from kids_bo.models.beliefs.mean import MeanFunction
from kids_bo.models.data.sources import checked_readings
from kids_bo.models.functionals.base import Functional, stack
from kids_bo.models.functionals.elementary import Difference, Gradient, Value
from kids_bo.models.functionals.environment import EnvironmentMean
from kids_bo.models.gp import FunctionalGP


class DuelingGP(FunctionalGP):
    """Learns `f`, up to a constant, from duels `Y = f(X1) - f(X2) + noise`.

    Args:
        X1, X2: `n x d` points. A row may hold the same point in both.
        Y: `n x 1` differences.
        Yvar: Their noise variances, `n x 1` or a number. `None` learns one level.
        bounds, kernel, mean: As for `FunctionalGP`.
    """

    def __init__(
        self,
        X1: Tensor,
        X2: Tensor,
        Y: Tensor,
        Yvar: Tensor | float | None = None,
        *,
        bounds: Tensor,
        kernel: str | Kernel = "rbf",
        mean: MeanFunction | None = None,
    ) -> None:
        X1 = checks.tensor("X1", X1, ("n", "d"))
        X2 = checks.tensor("X2", X2, tuple(X1.shape))
        super().__init__([(Difference(X1, X2), Y, Yvar)], bounds=bounds, kernel=kernel, mean=mean)


class GradientGP(FunctionalGP):
    """Learns `f`, up to a constant, from noisy gradients; or from gradients and values.

    Args:
        X: `n x d` points.
        dY: `n x d` gradients, in the units of `X`; or one column for each of `columns`.
        dYvar: Their noise variances: of the same shape, one for each column, or a number. `None`
            learns a level for each column.
        bounds, kernel, mean: As for `FunctionalGP`.
        columns: The partial derivatives that are read. The default is all.
        Y, Yvar: `n x 1` values read along with the gradients, and their noise variances.
    """

    def __init__(
        self,
        X: Tensor,
        dY: Tensor,
        dYvar: Tensor | float | None = None,
        *,
        bounds: Tensor,
        kernel: str | Kernel = "rbf",
        columns: Sequence[int] | None = None,
        Y: Tensor | None = None,
        Yvar: Tensor | float | None = None,
        mean: MeanFunction | None = None,
    ) -> None:
        X = checks.tensor("X", X, ("n", "d"))
        gradient, remedy = Gradient(X, columns), "Give a derivative for each column, or columns=."
        checks.shaped("dY", checks.tensor("dY", dY), (len(X), gradient.size), remedy=remedy)
        readings = [checked_readings(gradient, dY, dYvar, name="dY")]
        if Y is not None or Yvar is not None:
            readings.append(checked_readings(Value(X), Y, Yvar))
        super().__init__(readings, bounds=bounds, kernel=kernel, mean=mean)
        self._columns, self._has_values = columns, Y is not None

    def feedback(self, X: Tensor) -> Functional:
        """Return what is read at `... x d` points: the derivatives, then the value if any."""
        gradient = Gradient(X, self._columns)
        return stack(gradient, Value(X)) if self._has_values else gradient


class QuadratureGP(FunctionalGP):
    """Learns `f(x, z)` from noisy values. The objective is its mean over the environment `z`.

    `posterior` takes the design columns `x` alone.

    Args:
        XZ: `n x d` points, with design and environment columns in any order.
        Y: `n x 1` values.
        Yvar: Their noise variances, `n x 1` or a number. `None` learns one level.
        bounds, kernel, mean: As for `FunctionalGP`, over all `d` columns.
        integrate: The environment columns. The mean is uniform over their bounds by default.
        nodes: `j x len(integrate)` environments to average over instead; at most 1,024.
        weights: Their `(j,)` non-negative weights, which are scaled to sum to 1. Equal by default.

    Attributes:
        design_columns: The other columns, in order.
    """

    def __init__(
        self,
        XZ: Tensor,
        Y: Tensor,
        Yvar: Tensor | float | None = None,
        *,
        bounds: Tensor,
        integrate: Sequence[int],
        nodes: Tensor | None = None,
        weights: Tensor | None = None,
        kernel: str | Kernel = "rbf",
        mean: MeanFunction | None = None,
    ) -> None:
        XZ = checks.tensor("XZ", XZ, ("n", "d"))
        bounds = checks.bounds(bounds, XZ.shape[-1]).to(XZ)
        average = EnvironmentMean(bounds, integrate, nodes, weights)
        super().__init__(
            [(Value(XZ), Y, Yvar)], bounds=bounds, kernel=kernel, objective=average, mean=mean
        )
        self.design_columns = average.design

    def _read_at(self, X: Tensor) -> Functional:
        """A point with all columns is read as the others were, and a design as its mean."""
        return Value(X) if X.shape[-1] == self.bounds.shape[-1] else super()._read_at(X)
