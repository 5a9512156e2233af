"""Readings of functionals: their checks, and the merging of repeats."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.models.functionals.base import Functional


class Readings(NamedTuple):
    """`n x m` noisy values `Y` of a batch of `n` functionals, with variances `Yvar` if known."""

    functional: Functional
    Y: Tensor
    Yvar: Tensor | None


def checked_readings(functional: Any, Y: Any, Yvar: Any = None, *, name: str = "Y") -> Readings:
    """Return readings as float64 tensors without gradients, or raise."""
    if not isinstance(functional, Functional) or len(functional.batch_shape) != 1:
        got = functional if isinstance(functional, Functional) else type(functional).__name__
        raise checks.InputError(
            f"Readings need a functional with one batch dimension, but got {got}. "
            "Pass for example Value(X), where X has shape (n, d)."
        )
    shape = (*functional.batch_shape, functional.size)
    Y = checks.tensor(name, Y, shape).detach()
    if Yvar is not None:
        Yvar = checks.variances(f"{name}var", Yvar, shape, shape[1:], ())
        Yvar = Yvar.detach().to(Y).expand(shape)
    return Readings(functional.with_atoms(functional.atoms.map(Tensor.detach)), Y, Yvar)


class Merged(NamedTuple):
    """Readings in which each distinct functional stands once."""

    functional: Functional
    mean: Tensor  # n x m, weighted by precision
    precision: Tensor  # n x m, summed
    scatter: Tensor  # m, the weighted squares of the readings about their means


def merge_repeats(functional: Functional, Y: Tensor, variance: Tensor) -> Merged:
    """Replace the `n x m` readings of equal functionals by their mean, which loses nothing."""
    fields = [field.flatten(1) for field in functional.atoms if field is not None]
    keys = torch.cat(fields, dim=-1).numpy(force=True)
    unique = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    first, group = (torch.as_tensor(index, device=Y.device).flatten() for index in unique[1:])
    zeros = Y.new_zeros(len(first), Y.shape[-1])
    precision = zeros.index_add(0, group, 1 / variance)
    mean = zeros.index_add(0, group, Y / variance) / precision
    scatter = ((Y - mean[group]).square() / variance).sum(dim=0)
    return Merged(functional.with_atoms(functional.atoms.select(first)), mean, precision, scatter)
