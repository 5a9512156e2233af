"""Tune two knobs when a shot only shows whether it was captured.

Run it with `python tutorials/pass_or_fail.py`. It takes about ten seconds.
"""

import os

import torch

from kids_bo.games import GLBGame
from kids_bo.policies import IDS, OFUGLB

SHOTS, RUNS = (150, 6) if os.environ.get("SMOKE_TEST") else (300, 10)

# Scale each knob to [-1, 1]. Near a peak the log-odds of a capture are about quadratic in the
# knobs, and so linear in these six features.
ticks = torch.linspace(-1, 1, 7)
settings = torch.cartesian_prod(ticks, ticks)
x, y = settings.T
features = torch.stack([torch.ones_like(x), x, y, x * x, x * y, y * y], dim=-1)
game = GLBGame(features, link="logistic", norm_bound=6.0)

# The truth, which the policies never see.
chances = torch.sigmoid(2 - 3 * (x - 0.35) ** 2 - 2 * (y + 0.3) ** 2)
print(f"At best {chances.max():.0%} of the shots are captured, and at random {chances.mean():.0%}.")

for kind in IDS, OFUGLB:
    policy = kind(game, RUNS, seed=0)
    generator = torch.Generator().manual_seed(0)
    captured = 0
    for _ in range(SHOTS):
        chosen = policy.ask()  # On a machine, leave `runs` at 1 and apply `settings[chosen]`.
        passed = torch.rand(RUNS, generator=generator) < chances[chosen]
        policy.tell(chosen, passed)  # For one run, that is `[True]` or `[False]`.
        captured += int(passed.sum())
    best = policy.estimated_rewards.argmax(dim=-1)
    print(
        f"{kind.__name__} captured {captured / (SHOTS * RUNS):.0%} while it tuned, and "
        f"recommends settings that capture {chances[best].mean():.0%}."
    )
