"""What every decision starts from: the beliefs, where the machine is, and the best setting."""

import copy
from functools import cached_property

import numpy as np
import torch
from torch import Generator, Tensor

from kids_bo.models.peak.laplace import PeakBelief
from kids_bo.tuning.deciding import vouching
from kids_bo.tuning.model.beliefs import Beliefs
from kids_bo.tuning.model.objective import Objective
from kids_bo.tuning.model.places import SAME, same

# In standard deviations, of the lead itself or of the noise.
FAR_AHEAD = 5
# Readings show nothing if they look like noise, and the settings are this likely to do nothing.
NO_EFFECT = 0.3


class Situation:
    """A run in which some reading has succeeded. Points are `1 x d`.

    Attributes:
        here: Where the machine is.
        reference: The point against which improvements are measured.
        awaited: The `k x d` points that were asked for, and are not yet read.
    """

    def __init__(self, beliefs: Beliefs, model: Objective, here: Tensor, reference: Tensor) -> None:
        self.beliefs, self.model, self.here, self.reference = beliefs, model, here, reference
        self.evidence, self.task = beliefs.evidence, beliefs.evidence.task
        self.awaited = here[:0]

    def after(self, awaited: Tensor) -> "Situation":
        """Return the situation once the machine has been sent to `k x d` points, in turn."""
        result = copy.copy(self)
        result.vouched, result.awaited, result.here = self.vouched, awaited, awaited[-1:]
        return result

    def expecting(self, instruments: Tensor) -> "Situation":
        """Return it with a model that counts on the awaited readings. The limits do not."""
        result = copy.copy(self)
        result.model = self.model.awaiting(self.awaited, instruments)
        return result

    def is_new(self, X: Tensor) -> Tensor:
        """Return whether `k x d` points differ from all that are awaited."""
        return torch.from_numpy(~same(X.numpy(), self.awaited.numpy()).any(axis=1))

    @cached_property
    def vouched(self) -> Tensor:
        """The `k x d` settings that may be recommended as they were read, the best first."""
        vouched = vouching.safest(self.beliefs, self.ranked(self.beliefs.vouching))
        if self.beliefs.good.any() and not self.is_inside[self.beliefs.vouching].any():
            # Readings beyond the bounds vouch for nothing, but they are all that there is.
            X = self.task.space.snapped(self.model.series.X.clamp(*self.task.space.box()))
            X = X[self.model.means(X).argsort(descending=True, stable=True)]
            return X[vouching.is_clear(self.beliefs, X)]
        if not self.shows_nothing:
            return vouched
        elsewhere = ~same(vouched.numpy(), self.reference.numpy())[:, 0]
        return vouched[elsewhere.argsort(kind="stable")]

    @cached_property
    def shows_nothing(self) -> bool:
        """Whether the readings look like noise alone. Then the reference is as good as any."""
        return self.model.looks_like_noise() and self.beliefs.chance_of_no_effect() > NO_EFFECT

    @property
    def best(self) -> Tensor:
        """The best of them, or no row if there is none."""
        return self.vouched[:1]

    @property
    def is_in_doubt(self) -> bool:
        """Whether the readings' own model has given way to another."""
        return self.model is not self.beliefs.objective

    @property
    def peak(self) -> PeakBelief | None:
        """A peak that fits better than the model. One that was changed has no such rival."""
        return None if self.is_in_doubt else self.beliefs.peak()

    @cached_property
    def drift(self) -> np.ndarray:
        """The model's drift at each of its rows, in the objective's units."""
        return self.model.drift().numpy()

    @cached_property
    def noise_std(self) -> float:
        """Of a reading, in the objective's units."""
        return self.model.scatter(lambda part: part.recent_noise_var**0.5)

    @cached_property
    def is_inside(self) -> np.ndarray:
        """Marks the readings that were taken within the bounds and exact limits, on the grid."""
        X = torch.from_numpy(self.evidence.X)
        is_allowed = self.task.exact.allow(X, within=SAME)
        is_on_the_grid = ((self.task.space.snapped(X) - X).abs() <= SAME).all(dim=-1)
        return self.is_within_bounds & (is_allowed & is_on_the_grid).numpy()

    @cached_property
    def is_within_bounds(self) -> np.ndarray:
        X, (lower, upper) = self.evidence.X, self.task.space.box().numpy()
        return ((lower - SAME <= X) & (upper + SAME >= X)).all(axis=1)

    @cached_property
    def unvouched(self) -> Tensor:
        """The favourite, if only biased instruments have read it and it is far ahead, or no row."""
        if not len(self.best) or self.evidence.unbiased.all():
            return self.best[:0]
        favourite = vouching.safest(self.beliefs, self.ranked(self.beliefs.good))[:1]
        ahead = self.model.compare(favourite, self.best)
        lead, std = self.model.scale * ahead.lead, self.model.scale * ahead.variance.sqrt()
        return favourite[lead > FAR_AHEAD * std.clamp_min(self.noise_std)]

    def admitted(self, box: Tensor, X: Tensor) -> Tensor:
        """Move `k x d` points into a box and the exact limits, and drop those that are unsafe."""
        X = self.task.exact.projected(X, box)
        X = X.unique(dim=0) if self.task.space.clicks else X
        X = X[self.is_new(X)] if len(self.awaited) else X
        return X[self.beliefs.margin(X, self.task.caution) >= 0]

    def ranked(self, readings: np.ndarray, scores: Tensor | None = None) -> Tensor:
        """Return the settings of the marked readings that are within the bounds, the best first.

        Args:
            scores: For each row of the model. By default they are its means.
        """
        scores = self.model.fitted if scores is None else scores
        rows = self.model.series.source[scores.argsort(descending=True, stable=True)].numpy()
        rows = rows[(readings & self.is_inside)[rows]]
        settings = torch.from_numpy(self.evidence.X[rows])
        return self.task.exact.projected(settings, self.task.space.box())

    def visits(self, point: Tensor) -> np.ndarray:
        """Return the rows of the model that were read at a point."""
        return np.flatnonzero(same(point.numpy(), self.model.series.X.numpy())[0])

    def is_at(self, point: Tensor) -> bool:
        return bool(same(self.here.numpy(), point.numpy()).any())

    def lead(self, point: Tensor) -> float:
        """Return by how much the model prefers a point to the reference."""
        ahead, behind = self.model.means(torch.cat([point, self.reference]))
        return self.model.scale * float(ahead - behind)

    def generator(self) -> Generator:
        return seeded(self.task.seed, len(self.evidence.X) + len(self.awaited))


def seeded(seed: int, count: int) -> Generator:
    """Return the same random numbers whenever a run has the same number of readings."""
    (state,) = np.random.SeedSequence([seed, count]).generate_state(1)
    return torch.Generator().manual_seed(int(state))
