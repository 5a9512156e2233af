"""Pushes independent Gaussian readings through a formula, by a fixed set of draws.

| Symbol | Shape | Meaning |
|---|---|---|
| `means`, `stds` | `k` by name | Of each reading, at `k` points |
| `z` | `DRAWS x 1` | Evenly spread standard normal numbers, the same at every point |
| `draws` | `DRAWS x k` | The formula's values, with readings at `mean + z * std` |
"""

from collections.abc import Callable, Mapping
from functools import cache

import torch
from torch import Tensor

DRAWS = 32
# So many draws at each end are held at the next one's value. A pole then has no say.
TAMED = 2
# The levels of each reading among which the formula's best is looked for.
LEVELS = 33

Named = Mapping[str, Tensor]


class Pushed:
    """A formula at `k` points, where its readings have `k` means and deviations each.

    Args:
        formula: Maps readings that broadcast to `... x k` to values, of which larger is better.
            Undefined is as bad as can be.
    """

    def __init__(
        self, formula: Callable[[Named], Tensor], k: int, means: Named, stds: Named
    ) -> None:
        self._formula, self._means, self._stds, self._k = formula, means, stds, k

    def at(self, readings: Named) -> Tensor:
        """Return the `... x k` values if some readings are not at their means."""
        values = self._formula({**self._means, **readings})
        shapes = (each.shape for each in readings.values())
        return values.expand(torch.broadcast_shapes((self._k,), *shapes))

    def moments(self) -> tuple[Tensor, Tensor]:
        """Return the `k` means and variances."""
        normals = zip(self._means, _normals(len(self._means)), strict=True)
        draws = self.at({name: self._shifted(name, z) for name, z in normals})
        draws = _tamed(draws.expand(DRAWS, self._k))
        mean = draws.mean(dim=0)
        left_by_taming = _tamed(_normals(1)[0]).square().mean()  # Of a variance of 1.
        return mean, (draws - mean).square().mean(dim=0) / left_by_taming

    def slopes(self) -> dict[str, Tensor]:
        """Return the `k` weights of the linear formula that each reading sways just as much."""
        return {name: self._slope(name) for name in self._stds}

    def ceiling(self, beta: float) -> Tensor:
        """Return the `k` best values if each reading may stray by `sqrt(beta)` deviations."""
        levels = beta**0.5 * torch.linspace(-1, 1, LEVELS, dtype=torch.float64)[:, None]
        best: dict[str, Tensor] = {}
        for name in self._means:
            trials = self._shifted(name, levels)
            values = self.at({**best, name: trials}).nan_to_num(-torch.inf, -torch.inf)
            best[name] = trials.gather(0, values.argmax(dim=0, keepdim=True))[0]
        return self.at(best).nan_to_num(torch.inf, torch.inf)

    def _slope(self, name: str) -> Tensor:
        z, std = _normals(1)[0], self._stds[name]
        draws = self.at({name: self._shifted(name, z)})
        draws = draws.where(draws.isfinite(), torch.nan)
        covariance = ((draws - draws.nanmean(dim=0)) * z.to(std)).nansum(dim=0)
        sway = _tamed(draws).std(dim=0) / _tamed(z).std()
        return (torch.where(covariance < 0, -sway, sway) / std).nan_to_num(0, 0, 0)

    def _shifted(self, name: str, z: Tensor) -> Tensor:
        return self._means[name].addcmul(self._stds[name], z.to(self._stds[name]))


@cache
@torch.inference_mode(False)
def _normals(count: int) -> Tensor:
    """Return `count x DRAWS x 1` evenly spread normal draws, in pairs of opposite sign."""
    generator, half = torch.Generator().manual_seed(0), DRAWS // 2
    quantiles = torch.special.ndtri((torch.arange(DRAWS, dtype=torch.float64) + 0.5) / DRAWS)
    orders = torch.rand(count, half, generator=generator, dtype=torch.float64).argsort(dim=-1)
    signs = 2 * torch.randint(2, (count, half), generator=generator) - 1
    first = signs * quantiles[orders] / quantiles.square().mean().sqrt()
    return torch.cat([first, -first], dim=-1).unsqueeze(-1)


def _tamed(draws: Tensor) -> Tensor:
    """Hold the extremes of `DRAWS x k` values. An undefined one counts as the worst of all."""
    if not (is_defined := draws.isfinite()).all():
        defined = draws[is_defined]
        worst = 2 * defined.min() - defined.max() if len(defined) else 0.0
        draws = draws.where(is_defined, worst)
    ordered = draws.sort(dim=0).values
    return draws.clamp(ordered[TAMED], ordered[-TAMED - 1])
