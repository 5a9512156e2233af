"""Random choices among actions."""

import torch
from torch import Generator, Tensor

TIE = 1e-9


def uniform(like: Tensor, generator: Generator | None) -> Tensor:
    """Draw a number in [0, 1) for each entry of a tensor, whatever the generator's device."""
    device = like.device if generator is None else generator.device
    return torch.rand(like.shape, generator=generator, dtype=torch.float64, device=device).to(like)


def draw(weights: Tensor, generator: Generator | None) -> Tensor:
    """Draw `...` indices in proportion to `... x k` weights, with one random number for each."""
    cumulative = weights.cumsum(dim=-1, dtype=torch.float64)
    total = cumulative[..., -1:]
    return torch.searchsorted(cumulative, total * (1 - uniform(total, generator))).squeeze(-1)


def argmax(values: Tensor, generator: Generator | None, then: Tensor | None = None) -> Tensor:
    """Return the `...` indices of the largest of `... x k` values, none of which is plus infinity.

    Among values within a relative `TIE` of the largest, the largest of `then` wins. With a
    generator, any that are still tied are equally likely.
    """
    if generator is None and then is None:
        return values.argmax(dim=-1)
    best = values.amax(dim=-1, keepdim=True)
    tied = values >= best.sub(best.abs(), alpha=TIE)
    places = tied.nonzero()
    if places.shape[0] == best.numel():
        winners = places.select(1, -1)
        return winners if values.ndim == 2 else winners.view(values.shape[:-1])
    if then is None:
        return draw(tied, generator)
    return argmax(torch.where(tied, then, -torch.inf), generator)


def pick(values: Tensor, index: Tensor) -> Tensor:
    """Return the `... x 1` entries of `... x k` values at `...` indices."""
    return values.gather(-1, index.unsqueeze(-1))
