"""Define a game, classify it, and play it with a gain of your own.

Run it with `python tutorials/own_game.py`. It takes about ten seconds.
"""

import os
from functools import partial

import torch

from kids_bo.experiments import compare
from kids_bo.games import LinearGame, classify, lower_bound, neighbourhood_graph, optimal_allocation
from kids_bo.policies import IDS, UCB, AsymptoticIDS

ROUNDS, RUNS = (1000, 50) if os.environ.get("SMOKE_TEST") else (3000, 50)

# Three furnace recipes, each with an unknown yield. Only the first can be assayed while it runs.
features = torch.eye(3)
feedback = torch.zeros(3, 1, 3)
feedback[0, 0, 0] = 1
print("Without a laboratory the game is", classify(LinearGame(features, feedback)))

# A day in the laboratory yields nothing, and measures how the other two differ from the first.
features = torch.cat([features, torch.zeros(1, 3)])
feedback = torch.zeros(4, 2, 3)  # Rows of zeros read nothing.
feedback[0, 0, 0] = 1
feedback[3] = torch.tensor([[-1, 1, 0], [-1, 0, 1]])
game = LinearGame(features, feedback, noise_var=0.1)
print("With one it is", classify(game))
print("Between recipes 1 and 2, only these are optimal:", neighbourhood_graph(game)[1][2])

# Given the truth, the lower bound says what the best policy must pay in the long run.
theta = torch.tensor([0.5, 0.8, 0.6])
print(f"Regret grows at least like {lower_bound(game, theta):.1f} log n,")
print(f"from {optimal_allocation(game, theta)[3]:.1f} log n days in the laboratory.")


def about_the_runner_up(now):
    """A gain maps the present belief to `runs x k` values."""
    second = now.argmax(now.without_greedy(now.rewards))
    return now.information_between(second, now.greedy)


policies = {
    "UCB": UCB,
    "IDS": IDS,
    "IDS with our gain": partial(IDS, gain=about_the_runner_up),
    "Asymptotic IDS": AsymptoticIDS,
}
results = compare(game, policies, theta=theta, rounds=ROUNDS, runs=RUNS)
print(results)
