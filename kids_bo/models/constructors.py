"""`FunctionalGP` for the common kinds of feedback."""

from gpytorch.kernels import Kernel
from torch import Tensor

from kids_bo import checks
from kids_bo.models.functionals import Difference
from kids_bo.models.gp import FunctionalGP


class DuelingGP(FunctionalGP):
    """Learns `f`, up to a constant, from duels `Y = f(X1) - f(X2) + noise`.

    Args:
        X1, X2: `n x d` points. A row may hold the same point in both.
        Y: `n x 1` differences.
        Yvar: Their noise variances, `n x 1` or a number. `None` learns one level.
        bounds, kernel: As for `FunctionalGP`.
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
    ) -> None:
        X1 = checks.tensor("X1", X1, ("n", "d"))
        X2 = checks.tensor("X2", X2, tuple(X1.shape))
        super().__init__([(Difference(X1, X2), Y, Yvar)], bounds=bounds, kernel=kernel)
