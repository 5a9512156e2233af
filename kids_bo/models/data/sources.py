"""Readings of functionals: their checks, and the merging of repeats."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.models.data.repeats import Repeats
from kids_bo.models.functionals.base import Functional


class Readings(NamedTuple):
    """`n x m` noisy values `Y` of a batch of `n` functionals, with variances `Yvar` if known."""

    functional: Functional
    Y: Tensor
    Yvar: Tensor | None

    def is_like(self, other: "Readings") -> bool:
        """Return whether both are of one make, with noise that is known in both or in neither."""

        def make(readings: Readings) -> tuple:
            functional = readings.functional
            absent = [field is None for field in (*functional.atoms, readings.Yvar)]
            return functional.kinds, functional.components.tolist(), absent

        return make(self) == make(other)

    def followed_by(self, other: "Readings") -> "Readings":
        Yvar = (
            None if self.Yvar is None or other.Yvar is None else torch.cat([self.Yvar, other.Yvar])
        )
        return Readings(
            self.functional.followed_by(other.functional), torch.cat([self.Y, other.Y]), Yvar
        )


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
    variance: Tensor  # n x m, of those means
    scatter: Tensor  # m, the weighted squares of the readings about their means


def merge_repeats(functional: Functional, Y: Tensor, variance: Tensor) -> Merged:
    """Replace the `n x m` readings of equal functionals by their mean."""
    fields = [field.flatten(1) for field in functional.atoms if field is not None]
    repeats = Repeats.among(torch.cat(fields, dim=-1))
    mean, mean_variance = repeats.merged(Y, variance)
    scatter = ((Y - mean[repeats.group]).square() / variance).sum(dim=0)
    distinct = functional.with_atoms(functional.atoms.select(repeats.last))
    return Merged(distinct, mean, mean_variance, scatter)


def checked_sources(readings: Sequence[tuple[Any, ...]]) -> list[Readings]:
    tuples = isinstance(readings, list | tuple) and all(
        isinstance(source, list | tuple) and len(source) in (2, 3) for source in readings
    )
    if not tuples or not readings:
        raise checks.InputError(
            "readings must be a list of one or more tuples (functional, Y) or (functional, Y, "
            f"Yvar), but got this {type(readings).__name__}. Pass for example [(Value(X), Y)]."
        )
    several = len(readings) > 1
    sources = [
        checked_readings(*source, name=f"readings[{index}].Y" if several else "Y")
        for index, source in enumerate(readings)
    ]
    widths = [source.functional.atoms.points.shape[-1] for source in sources]
    if len(set(widths)) > 1:
        raise checks.InputError(
            f"All readings must have points of one width d, but the widths are {widths}. "
            "Give each functional every column."
        )
    return sources
