"""Find the best price, when you only see whether each customer buys.

Run it with `python tutorials/dynamic_pricing.py`. It takes about ten seconds, and writes
`results/cells.png`.
"""

from pathlib import Path

import torch

from kids_bo.games import FiniteGame, explain, plot_cells
from kids_bo.policies import IDS, ExploreThenCommit, Greedy

ROUNDS, RUNS = 2000, 200

# A row is our price, and a column is the most that the customer would pay. A sale loses the
# difference, and a customer who leaves costs 2.
rewards = torch.tensor([[0.0, -1, -2], [-2, 0, -1], [-2, -2, 0]])
sold = torch.tensor([[1, 1, 1], [0, 1, 1], [0, 0, 1]])
prices = ["$1", "$2", "$3"]
game = FiniteGame(rewards, sold, actions=prices, outcomes=prices)

# To choose between $1 and $3 we must know how many would pay $2, and only that price shows it.
print(explain(game))
Path("results").mkdir(exist_ok=True)
plot_cells(game).savefig("results/cells.png")

# The truth, which the policies never see.
customers = torch.tensor([0.25, 0.45, 0.3])
gaps = (rewards @ customers).max() - rewards @ customers

policies = {
    # $1 always sells, and so teaches nothing. A greedy seller who gets there never leaves.
    "Greedy": Greedy(game, RUNS, seed=0),
    "Explore, then commit": ExploreThenCommit(game, RUNS, seed=0, explore=round(ROUNDS ** (2 / 3))),
    "IDS": IDS(game, RUNS, seed=0),
}
for name, policy in policies.items():
    generator = torch.Generator().manual_seed(0)
    regret = torch.zeros(RUNS)
    for _ in range(ROUNDS):
        offers = policy.ask()
        willing = customers.multinomial(RUNS, replacement=True, generator=generator)
        policy.tell(offers, sold[offers, willing])
        regret += gaps[offers]
    print(f"{name}: regret {regret.mean():.0f} ± {regret.std() / RUNS**0.5:.0f}")
