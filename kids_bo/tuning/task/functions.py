"""Calls a user's Python function on tensors, and names it if it misbehaves."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from kids_bo import checks


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def flat_copies(tensors: Mapping[str, Tensor], shape: torch.Size) -> dict[str, Tensor]:
    """Return vectors of one length, which suit any function, and which it may change at will."""
    return {name: each.expand(shape).flatten().clone() for name, each in tensors.items()}


@contextmanager
def users_code(what: str) -> Iterator[None]:
    """Run a user's code, and turn its exceptions into errors that name it as `what`.

    It runs outside inference mode, whose tensors would spoil any that the function keeps.
    """
    try:
        with torch.inference_mode(False), torch.no_grad():
            yield
    except checks.InputError:
        raise
    except Exception as error:
        raise checks.InputError(
            f"{what} raised {type(error).__name__}: {error}. It must work on tensors of any "
            "length, entry by entry. Correct it; no reading is lost."
        ) from error


def checked_result(what: str, result: Any, shape: torch.Size) -> Tensor:
    """Return what a function gave for `flat_copies` of a shape, in that shape."""
    result = torch.as_tensor(result, dtype=torch.float64).detach()
    if result.shape != (shape.numel(),):
        raise checks.InputError(
            f"{what} must have the shape of its inputs, ({shape.numel()},), but has shape "
            f"{tuple(result.shape)}. Compute it entry by entry."
        )
    return result.reshape(shape)
