"""Optimize through a drifting sensor.

Run it with `python tutorials/camelback_drift.py`. It takes about half a minute, and writes
`results/camelback_drift.png`.
"""

import math
import os
from pathlib import Path

import matplotlib.pyplot as plt
import torch
from botorch.test_functions import SixHumpCamel

from kids_bo.experiments import compare
from kids_bo.games import LinearGame, kernel_features
from kids_bo.policies import IDS, UCB, TwoPointIDS

ROUNDS = 150 if os.environ.get("SMOKE_TEST") else 500

# The truth, which the learner never sees: a camel's back with two best points, on a grid.
ticks = torch.linspace(0, 1, 30, dtype=torch.float64)
unit = torch.cartesian_prod(ticks, ticks)
points = (2 * unit - 1) * torch.tensor([2, 1])
reward = -SixHumpCamel()(points).clamp_max(2.5)


def read(action, t):
    """Within 40 rounds the drift outgrows the whole range of the reward."""
    return reward[action] + math.sin(0.2 * t) - 0.1 * t + math.sqrt(0.1) * torch.randn(1)


# What the learner is told: a smooth prior, and the noise. On a grid, a GP is a linear game.
covariance = 1.5**2 * torch.exp(-0.5 * (torch.cdist(unit, unit) / 0.15) ** 2)
game = LinearGame(kernel_features(covariance), noise_var=0.1)

policies = {
    # It takes the falling readings at face value, and so is always looking for a better place.
    "UCB": UCB(game, seed=0),
    # It reads two points in a row and learns from their difference, in which the drift cancels.
    "Two-point IDS": TwoPointIDS(game, seed=0),
    # It models the drift as a random walk, and seeks information about differences of rewards.
    "IDS with a modelled bias": IDS(game.with_drift(), seed=0),
}

regrets = {}
figure, panels = plt.subplots(1, 3, figsize=(12, 3), sharey=True, layout="constrained")
for axes, (name, policy) in zip(panels, policies.items(), strict=True):
    torch.manual_seed(0)
    counts = torch.zeros_like(reward)
    for t in range(1, ROUNDS + 1):
        action = policy.ask()
        policy.tell(action, read(action, t))
        counts[action] += 1
    regrets[name] = counts @ (reward.max() - reward)
    axes.contourf(*points.T.reshape(2, 30, 30), reward.reshape(30, 30), cmap="Blues")
    axes.scatter(*points.T, s=10 * counts.sqrt(), color="#D55E00", linewidths=0)
    axes.set(title=f"{name}: regret {regrets[name]:.0f}", xlabel="$x_1$")
panels[0].set_ylabel("$x_2$")
figure.suptitle("Where each policy measured (darker blue is better; larger dots are repeats)")
Path("results").mkdir(exist_ok=True)
figure.savefig("results/camelback_drift.png", dpi=100)

# The same over many runs. `ucb-bias-model` shows how much of the gain is due to the model.
results = compare("camelback-drift", "ids,ids-two-point,ucb,ucb-bias-model", rounds=ROUNDS, runs=10)
print(results)
