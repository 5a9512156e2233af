"""The machine of `ares.toml`: five magnets and a screen, simulated with a noise of 5 µm."""

import torch

from kids_bo.problems.ares import READINGS, Ares

ARES = Ares(runs=1, seed=0, noise_std=5e-6)


def measure(setting):
    """Yours sets the magnets, waits for them, and reads the screen. Kicks are in mrad."""
    magnets = setting | {"cv": setting["cv"] / 1e3, "ch": setting["ch"] / 1e3}
    point = torch.tensor([[magnets[name] for name in ARES.variables]], dtype=torch.float64)
    return dict(zip(READINGS, (1e3 * ARES.observe(point)[0]).tolist(), strict=True))
