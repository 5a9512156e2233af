"""Random choices among actions."""

from random import Random

import torch
from torch import Generator, Tensor

# Values count as tied if they differ by less than this share, which rounding may explain.
TIE = 1e-9
# Large multiples of one uniform number have fractional parts that are as good as independent.
STRETCH = 2.0**26


class Dice(Generator):
    """Stands in for a generator in compiled code. It hands out the rows of uniform numbers."""

    def __new__(cls, rolls: Tensor) -> "Dice":
        return super().__new__(cls)

    def __init__(self, rolls: Tensor) -> None:
        self.rolls = iter(rolls)

    def winner(self, tied: Tensor) -> Tensor:
        """Draw one of the marked among `... x k` places, with one roll for each row."""
        rolls, k = next(self.rolls).unsqueeze(-1), tied.shape[-1]
        # Each place turns the roll into a whole-numbered lot, by a fixed factor of its own.
        fixed = Random(0)
        multiples = rolls * rolls.new_tensor([STRETCH * fixed.random() for _ in range(k)])
        lots = (STRETCH * (multiples - multiples.floor())).floor()
        # Each lot carries its place in its last digit, since a maximum is faster than its index.
        tickets = k * lots + rolls.new_tensor(range(k))
        return torch.where(tied, tickets, 0).amax(dim=-1).long() % k


def uniform(like: Tensor, generator: Generator | None) -> Tensor:
    """Draw a number in [0, 1) for each entry of a tensor, whatever the generator's device."""
    if isinstance(generator, Dice):
        return next(generator.rolls).view_as(like)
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
    # Most often nothing is tied, but compiled code cannot take a short cut.
    if not isinstance(generator, Dice):
        places = tied.nonzero()
        if len(places) == best.numel():
            winners = places.select(1, -1)
            return winners if values.ndim == 2 else winners.view(values.shape[:-1])
    if then is not None:
        return argmax(torch.where(tied, then, -torch.inf), generator)
    return generator.winner(tied) if isinstance(generator, Dice) else draw(tied, generator)


def pick(values: Tensor, index: Tensor) -> Tensor:
    """Return the `... x 1` entries of `... x k` values at `...` indices."""
    return values.gather(-1, index.unsqueeze(-1))
