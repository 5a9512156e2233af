"""Lets BoTorch and Ax build `KernelizedIDS` from the standard inputs of an acquisition."""

from collections.abc import Sequence
from inspect import Parameter, signature
from typing import Any

import torch
from botorch.acquisition.input_constructors import acqf_input_constructor
from botorch.acquisition.objective import LinearMCObjective
from botorch.models.model import Model
from torch import Tensor

from kids_bo.acquisitions.adapters import device_of
from kids_bo.acquisitions.named import PASSED_ON, KernelizedIDS


def inputs(
    model: Model,
    bounds: Sequence[tuple[float, float]] | Tensor | None = None,
    constraints_tuple: Any = None,
    **options: Any,
) -> dict[str, Any]:
    """Take bounds as a `2 x d` tensor or a list of pairs, and leave each `None` to its default."""
    are_pairs = bounds is not None and not isinstance(bounds, Tensor)
    options["bounds"] = torch.as_tensor(bounds, dtype=torch.float64).T if are_pairs else bounds
    if constraints_tuple is not None and options.get("posterior_transform") is not None:
        # These are Ax's constraints, which are on the outcomes before its weighted sum.
        options["objective"] = LinearMCObjective(options.pop("posterior_transform").weights)
    device = device_of(model)
    return {"model": model} | {
        name: value.to(device) if isinstance(value, Tensor) else value
        for name, value in options.items()
        if value is not None
    }


# BoTorch drops or refuses each input that the signature does not name.
inputs.__signature__ = signature(inputs).replace(  # type: ignore[attr-defined]
    parameters=[
        Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=None)
        for name in [*PASSED_ON, "constraints_tuple"]
    ]
)
acqf_input_constructor(KernelizedIDS)(inputs)
