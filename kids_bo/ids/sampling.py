"""Random choices among actions."""

import torch
from torch import Generator, Tensor

TIE = 1e-9


def draw(weights: Tensor, generator: Generator | None) -> Tensor:
    """Draw `...` indices in proportion to `... x k` weights, with one random number for each."""
    cumulative = weights.cumsum(dim=-1, dtype=torch.float64)
    total = cumulative[..., -1:]
    device = total.device if generator is None else generator.device
    uniform = torch.rand(total.shape, generator=generator, dtype=total.dtype, device=device)
    return torch.searchsorted(cumulative, total * (1 - uniform.to(total))).squeeze(-1)


def argmax(values: Tensor, generator: Generator | None) -> Tensor:
    """Return the `...` indices of the largest of `... x k` values.

    With a generator, values within a relative `TIE` of the largest are equally likely.
    """
    if generator is None:
        return values.argmax(dim=-1)
    best = values.amax(dim=-1, keepdim=True)
    return draw(values >= best * (1 - TIE * best.sign()), generator)


def pick(values: Tensor, index: Tensor) -> Tensor:
    """Return the `... x 1` entries of `... x k` values at `...` indices."""
    return values.gather(-1, index.unsqueeze(-1))
