"""The classic finite games."""

import itertools

import torch
from torch import Tensor

from kids_bo import checks
from kids_bo.games.finite import MAX_OUTCOMES, FiniteGame


def apple_tasting() -> FiniteGame:
    """Selling a rotten apple costs 1, and so does tasting a good one. Only tasting shows which."""
    rewards = torch.tensor([[-1, 0], [0, -1]])
    signals = torch.tensor([[0, 0], [0, 1]])
    return FiniteGame(rewards, signals, actions=["sell", "taste"], outcomes=["rotten", "good"])


def label_efficient(cost: float = 1.0) -> FiniteGame:
    """A wrong guess of a label costs 1, and shows nothing. Buying the label has a `cost`."""
    cost = checks.number("cost", cost)
    rewards = torch.tensor([[-cost, -cost], [0, -1], [-1, 0]], dtype=torch.float64)
    signals = torch.tensor([[0, 1], [0, 0], [0, 0]])
    return FiniteGame(rewards, signals, actions=["buy", "guess 0", "guess 1"])


def dynamic_pricing(prices: int = 3, cost: float = 2.0) -> FiniteGame:
    """A sale loses what more the customer would have paid, and no sale loses `cost` (Example 7.4).

    The signal is 1 for a sale.
    """
    levels = torch.arange(checks.integer("prices", prices, 1, MAX_OUTCOMES), dtype=torch.float64)
    sold = levels[:, None] <= levels
    names = [f"${price + 1}" for price in range(prices)]
    rewards = torch.where(sold, levels[:, None] - levels, -checks.number("cost", cost))
    return FiniteGame(rewards, sold, actions=names, outcomes=names)


def bernoulli_bandit(arms: int = 2) -> FiniteGame:
    """An outcome is one bit for each arm, which the arm earns and shows (Example 7.3)."""
    bits = all_bits("arms", arms)
    return FiniteGame(bits, bits)


def finite_dueling(items: int = 2) -> FiniteGame:
    """An outcome is one bit an item. A pair `i <= j` earns their mean and shows their lead."""
    bits = all_bits("items", items)
    first, second = torch.triu_indices(items, items)
    names = [f"{i}:{j}" for i, j in zip(first.tolist(), second.tolist(), strict=True)]
    return FiniteGame((bits[first] + bits[second]) / 2, bits[first] - bits[second], actions=names)


def blind_choice() -> FiniteGame:
    """Example 7.5: nothing is shown, but the first action is always the better."""
    return FiniteGame(torch.tensor([[1, 1], [0, 0]]), torch.zeros(2, 2))


def all_bits(name: str, count: int) -> Tensor:
    """Return the `count x 2 ** count` outcomes, in lexicographic order."""
    count = checks.integer(name, count, 1, MAX_OUTCOMES.bit_length() - 1)
    return torch.tensor(list(itertools.product([0, 1], repeat=count)), dtype=torch.float64).T
