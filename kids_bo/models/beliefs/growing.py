"""Spares a long run the cubic cost of factoring all of its rows again after each reading.

The rows are split into a *head*, which is a whole number of blocks, and a short *tail*. The head's
factor is kept, and extended by the tail. The split depends only on the number of rows, so the
result is the same to the last digit whether or not the head was at hand.

| Symbol | Shape | Meaning |
|---|---|---|
| `points` | `(n + k) x columns` | The head's rows, and then the tail's |
| `cross` | `k x n` | The prior covariance of the tail with the head |
"""

from collections import deque
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from kids_bo.models.beliefs.fit import Fit
from kids_bo.models.beliefs.update import Update, lowered
from kids_bo.models.data.condensing import BLOCK, LONG
from kids_bo.models.functionals.elementary import Value

# A series is modelled twice: with its anomalies, in order to find them, and without.
KEPT_HEADS = 2


class ExtendedUpdate(Update):
    """The update by a head and a tail, from the head's own and the tail's `k x k` covariance."""

    def __init__(self, head: Update, cross: Tensor, covariance: Tensor, noise_var: Tensor) -> None:
        self._head, self._tail_size = head, len(cross)
        whitened = _whitened(head.factor, cross)
        tail = Update(lowered(covariance, whitened, whitened), noise_var)
        self.factor = self._padded(head.factor)
        self.factor[len(head.factor) :] = torch.cat([whitened, tail.factor], dim=-1)

    def whiten(self, covariance: Tensor) -> Tensor:
        """Solve by the factor, since its inverse is not at hand."""
        return _whitened(self.factor, covariance.reshape(-1, len(self.factor))).view_as(covariance)

    @cached_property
    def precision(self) -> Tensor:
        """The head's, plus what the tail's rows of the inverse factor add."""
        size = len(self._head.factor)
        selector = pad(self.factor.new_ones(self._tail_size).diag(), (size, 0))
        rows = torch.linalg.solve_triangular(self.factor, selector, upper=False, left=False)
        return self._padded(self._head.precision).addmm_(rows.T, rows)

    def _padded(self, matrix: Tensor) -> Tensor:
        return pad(matrix, (0, self._tail_size, 0, self._tail_size))


class _Head(NamedTuple):
    fit: Fit
    points: Tensor
    noise_var: Tensor
    update: Update


class Heads:
    """Keeps the latest heads of one series."""

    def __init__(self) -> None:
        self._kept: deque[_Head] = deque(maxlen=KEPT_HEADS)

    def update(self, fit: Fit, points: Tensor, noise_var: Tensor) -> Update:
        """Return the update by readings at some points, which have these noise variances."""
        if len(points) <= LONG:
            return _whole(fit, points, noise_var)
        size = len(points) - len(points) % BLOCK
        head = self._head(fit, points[:size], noise_var[:size])
        if size == len(points):
            return head
        with_all = fit.prior(Value(points[size:]).joined(), Value(points).joined())
        return ExtendedUpdate(head, with_all[:, :size], with_all[:, size:], noise_var[size:])

    def _head(self, fit: Fit, points: Tensor, noise_var: Tensor) -> Update:
        for kept in self._kept:
            if kept.fit is fit and kept.points.equal(points) and kept.noise_var.equal(noise_var):
                return kept.update
        self._kept.append(_Head(fit, points, noise_var, _whole(fit, points, noise_var)))
        return self._kept[-1].update


def _whole(fit: Fit, points: Tensor, noise_var: Tensor) -> Update:
    values = Value(points).joined()
    return Update(fit.prior(values, values), noise_var)


def _whitened(factor: Tensor, covariance: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(factor, covariance.T, upper=False).T
