"""The kernel over a machine's settings: several scales at once, and knobs that act together.

| Symbol | Shape | Meaning |
|---|---|---|
| `x` | `d` | A setting, in the first `d` columns of a point |
| `metric` | `d x d` | A learned matrix. Row `i` is knob `i`'s mixing over its lengthscale. |
| `z` | `d` | `x @ metric` |
| `squares` | | `core + |z - z'|²` |

The kernel is `amplitude / 4 * log(1 + WIDEST / squares)`. That is a mixture of RBF kernels which
weighs all scales between two limits alike, on a log scale. So it fits a sharp peak and the broad
slopes around it at once.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from kids_bo.models.kernels.scored import Apart, Derivatives, ScoredKernel, log_normals

# The median of each log-normal prior, and the standard deviation of its log.
AMPLITUDE, CORE = (1.0, 1.5), (0.05, 1.5)
LENGTH_SPREAD, MIXING_SPREAD = 0.6, 0.5
# The square of the broadest scale, in lengthscales.
WIDEST = 16.0


class Values(NamedTuple):
    amplitude: Tensor | float
    core: Tensor | float  # The square of the finest scale, in lengthscales.
    lengths: Tensor  # d
    metric: Tensor  # d x d


class SettingsKernel(ScoredKernel):
    """Its raw values are the logs of `amplitude` and `core`, and then a `d x d` matrix.

    That matrix's diagonal holds the log lengthscales, and the rest mixes the knobs.
    """

    contexts = 0

    def __init__(self, d: int, scores: Tensor | None = None) -> None:
        self.d = d
        super().__init__(*self._prior(), scores)

    def restricted(self, columns: Tensor) -> "SettingsKernel":
        """Return the kernel of some knobs, with their hyperparameters as they are."""
        scalars, matrix = _split(self.raw, self.d)
        means, spreads = _prior(len(columns))
        raw = torch.cat([scalars, matrix[columns][:, columns].flatten()])
        return SettingsKernel(len(columns), (raw - means) / spreads)

    def forward(self, x1: Tensor, x2: Tensor, diag: bool = False, **params: Any) -> Tensor:
        values = self.values
        left, right = (self._z(x, x2) for x in (x1, x2))
        if diag:
            return _profile(values, values.core + (left - right).square().sum(dim=-1))
        return _profile(values, _squares(left, right, values.core))

    def variance(self, points: Tensor) -> Tensor:
        values = self.values
        return _profile(values, points.new_zeros(1) + values.core)

    def _prior(self) -> tuple[Tensor, Tensor]:
        return _prior(self.d)

    def _z(self, points: Tensor, around: Tensor) -> Tensor:
        return self._centred(points, around) @ self.values.metric

    def _centred(self, points: Tensor, around: Tensor) -> Tensor:
        """Distances come from products, which lose digits far from the origin."""
        return points[..., : self.d] - around[..., -1:, : self.d]

    def _values(self, raw: Tensor, apart: Apart) -> Values:
        scalars, matrix = _split(raw, self.d)
        lengths = matrix.diagonal().exp()
        mixing = matrix.diagonal_scatter(torch.ones_like(lengths))
        amplitude, core = apart(scalars.exp())
        return Values(amplitude, core, lengths, mixing / lengths[:, None])

    def _by_raw(self, points: Tensor, weights: Tensor, vector: Tensor) -> Derivatives:
        values, z = self.values, self._z(points, points)
        squares = _squares(z, z, values.core)
        by_squares = (-values.amplitude * WIDEST / 4) / (squares * (WIDEST + squares))
        by_scalars = [_profile(values, squares), values.core * by_squares]
        by_shape = Derivatives(
            self._by_shape(points, by_squares * weights).sum(dim=0),
            self._by_shape(points, by_squares * vector),
        )
        return Derivatives.joined(Derivatives.of(by_scalars, weights, vector), by_shape)

    def _by_shape(self, points: Tensor, weights: Tensor) -> Tensor:
        """Return `n x p` sums over `j` of `weights[i, j]` times derivatives of `squares[i, j]`."""
        values, x = self.values, self._centred(points, points)
        by_metric = outer_sums(x, x @ values.metric, weights)
        by_mixing = by_metric / values.lengths[:, None]
        by_log_lengths = -(by_metric * values.metric).sum(dim=-1)
        return by_mixing.diagonal_scatter(by_log_lengths, dim1=1, dim2=2).flatten(1)


@cache
@torch.inference_mode(False)
def _prior(d: int) -> tuple[Tensor, Tensor]:
    """Mixing is shrunk where its `d²` entries would outnumber the readings."""
    means, spreads = log_normals(AMPLITUDE, CORE)
    lengths = means.new_zeros(d, d).fill_diagonal_(math.log(0.2 * math.sqrt(d)))
    mixing = means.new_full((d, d), MIXING_SPREAD * min(1, 5 / d) ** 2)
    mixing.fill_diagonal_(LENGTH_SPREAD)
    return torch.cat([means, lengths.flatten()]), torch.cat([spreads, mixing.flatten()])


def _split(raw: Tensor, d: int) -> tuple[Tensor, Tensor]:
    return raw[: -d * d], raw[-d * d :].view(d, d)


def _profile(values: Values, squares: Tensor) -> Tensor:
    one = squares.new_ones(())
    return one.addcdiv(one, squares, value=WIDEST).log_().mul_(values.amplitude / 4)


def _squares(left: Tensor, right: Tensor, core: Tensor | float) -> Tensor:
    left_norms = left.square().sum(dim=-1, keepdim=True) + core
    right_norms = right.square().sum(dim=-1).unsqueeze(-2)
    return (left @ (-2 * right.mT)).add_(left_norms).add_(right_norms).clamp_min_(core)


def outer_sums(x: Tensor, z: Tensor, weights: Tensor) -> Tensor:
    """Return the `n x a x b` sums over `j` of `2 weights[i, j] (x[i] - x[j]) (z[i] - z[j])ᵀ`.

    They are multiplied out, so that no `n x n x a x b` tensor is needed.
    """
    outer = x[:, :, None] * z[:, None, :]
    return 2 * (
        weights.sum(dim=-1)[:, None, None] * outer
        - x[:, :, None] * (weights @ z)[:, None, :]
        - (weights @ x)[:, :, None] * z[:, None, :]
        + (weights @ outer.flatten(1)).view_as(outer)
    )
