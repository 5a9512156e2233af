"""Makes few rows of many readings: by merging repeats and, if that is not enough, by thinning."""

import sys
from typing import NamedTuple

import torch
from torch import Tensor

from kids_bo.models.data.repeats import Repeats
from kids_bo.models.data.series import Series, joined, medians, ticks, typical_interval

# A series is long beyond so many rows. Its older rows then change only once in a block of readings.
LONG, BLOCK = 300, 50
# Under drift, repeats are merged within each of so many spans of time, but not the newest readings.
TIME_BINS, NEWEST_UNMERGED = 16, 50
# Without drift, merging is tried beyond so many rows. It must save so many to be worth it.
MERGE_ABOVE, LEAST_SAVING = 100, 50
# A repeat is wild if it is this many times as far from its fellows as nine in ten are.
WILD_DEVIATION = 6


class _Merged(NamedTuple):
    series: Series
    noise_var: float  # Of one reading, as the repeats show it. NaN if they do not.


def steadily_condensed(series: Series, most: int) -> Series:
    """Return at most `most` rows. Within a block of readings, each only adds a row at the end."""
    n = len(series.y)
    return (
        condensed(series, most - BLOCK, spared=n % BLOCK) if n > LONG else condensed(series, most)
    )


def condensed(series: Series, most: int, spared: int = 0) -> Series:
    """Return at most `most` rows, and then the `spared` last ones, which have no say in the rest.

    Their times count from the first, in units of the typical interval.
    """
    count = len(series.y) - spared
    if series.t is not None:
        series = series._replace(t=ticks(series.t, typical_interval(series.t[:count])))
    if count <= (min(MERGE_ABOVE, most) if series.t is None else most):
        return series
    older, newest = series.select(slice(count)), series.select(slice(count, None))
    merged = [_merged(part) for part in older.by_instrument()]
    for part in merged:
        newest = _with_noise_of(part, newest)
    return joined([_shared_out([part.series for part in merged], most), newest])


def _with_noise_of(merged: _Merged, series: Series) -> Series:
    """Give an instrument's rows the noise that its repeats showed, unless they state their own."""
    lacks = series.noise_var.isnan()
    if series.instrument is not None and merged.series.instrument is not None:
        lacks &= series.instrument == merged.series.instrument[0]
    return series._replace(noise_var=series.noise_var.masked_fill(lacks, merged.noise_var))


def _shared_out(parts: list[Series], most: int) -> Series:
    """Thin each instrument's rows to an equal share. One that is seldom used keeps them all."""
    kept: list[Series] = []
    for part in sorted(parts, key=lambda part: len(part.y)):
        share = most // (len(parts) - len(kept))
        kept.append(part if len(part.y) <= share else _thinned(part, share))
        most -= len(kept[-1].y)
    if len(kept) == 1:
        return kept[0]
    series = joined(kept)
    return series.select((series.source if series.t is None else series.t).argsort(stable=True))


def _thinned(series: Series, most: int) -> Series:
    """Keep the newest third, the best sixth, the remotest quarter, and an even sample of the rest.

    Once a run has settled, only its few remote settings show that the knobs matter at all.
    """
    remoteness = (series.X - series.X.median(dim=0).values).norm(dim=-1)
    kept = torch.zeros(len(series.y), dtype=torch.bool)
    kept[-most // 3 :] = True
    kept[series.y.argsort(stable=True)[-most // 6 :]] = True
    kept[remoteness.argsort(stable=True)[-most // 4 :]] = True
    others = (~kept).nonzero().flatten()
    wanted = most - int(kept.sum())
    kept[others[torch.arange(wanted) * len(others) // wanted]] = True
    return series.select(kept)


def _merged(series: Series) -> _Merged:
    """Average the readings of one setting that are close in time, without the wild ones."""
    keys = series.X, series.contexts, series.stretch, _periods(series)
    repeats = Repeats.among(torch.column_stack(keys))
    if len(series.y) - len(repeats.last) < LEAST_SAVING:
        return _Merged(series, torch.nan)
    centres = medians(series.y, repeats.group)
    is_tame = _are_tame(repeats, series.y - centres)
    deviations = (series.y - centres).where(is_tame, 0)
    pooled = _pooled_variance(repeats, deviations, is_tame)
    # An infinite variance leaves a reading out of its group's mean.
    noise_var = series.noise_var.nan_to_num(pooled).where(is_tame, torch.inf)
    mean_deviations, merged_var = repeats.merged(deviations, noise_var)
    if series.t is not None:
        # The repeats differ by the drift too. That blurs their means, but no single reading.
        is_single = repeats.group.bincount() == 1
        merged_var = series.noise_var[repeats.last].where(is_single, merged_var)
        pooled = torch.nan
    merged = series.select(repeats.last)._replace(
        y=centres[repeats.last] + mean_deviations,
        noise_var=merged_var,
        t=None if series.t is None else repeats.merged(series.t, noise_var)[0],
    )
    in_time = (repeats.last if merged.t is None else merged.t).argsort(stable=True)
    return _Merged(merged.select(in_time), pooled)


def _are_tame(repeats: Repeats, deviations: Tensor) -> Tensor:
    """Mark the readings whose deviations from their groups' medians are not wild."""
    is_repeated = repeats.group.bincount()[repeats.group] > 1
    return deviations.abs() <= WILD_DEVIATION * deviations[is_repeated].abs().quantile(0.9)


def _periods(series: Series) -> Tensor:
    """Number the spans of time within which repeats are merged. Each new reading has its own."""
    n = len(series.y)
    rows = torch.arange(n)
    if series.t is None:
        return 0 * rows
    return torch.where(rows < n - NEWEST_UNMERGED, rows * TIME_BINS // n, rows)


def _pooled_variance(repeats: Repeats, y: Tensor, counted: Tensor) -> float:
    """Return the variance of the counted readings about their groups' means."""
    means, _ = repeats.merged(y, torch.ones_like(y).where(counted, torch.inf))
    scatter = (y - means[repeats.group])[counted].square().sum()
    return min(float(scatter) / max(int(counted.sum()) - len(means), 1), sys.float_info.max)
