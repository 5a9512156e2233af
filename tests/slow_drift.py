"""The drift model as the manual states it, in dense algebra that autograd can follow."""

import math

import torch


class SlowDrift:
    """Takes a series and the scores of its hyperparameters, and works in standard units."""

    def __init__(self, series, scale, scores):
        self.X, y, known, stretch, _, t = series[:6]
        d = self.X.shape[-1]
        medians = torch.tensor([1, 0.05, 0.002, 2.5e-3, 0.1, 6, 0.04])
        spreads = torch.tensor([1.5, 1.5, 3, 0.5, 3, 1, 2])
        scalars = medians * (spreads * torch.cat([scores[:2], scores[-5:]])).exp()
        self.amplitude, self.core, self.walk, self.trend, self.wave, self.period, noise = scalars
        matrix = scores[2:-5].view(d, d)
        self.lengths = 0.2 * math.sqrt(d) * (0.6 * matrix.diag()).exp()
        self.mixing = torch.eye(d) + 0.5 * matrix * (1 - torch.eye(d))
        self.clocks = torch.column_stack([0 * y if t is None else t, stretch])
        self.next_clock = self.clocks[-1:] + torch.tensor([t is not None, 0])
        self.noise = torch.where(known.isnan(), noise, known / scale**2) + 1e-6
        self.gram = self.settings(self.X, self.X) + self.bias(self.clocks, self.clocks)
        self.gram = self.gram + self.noise.diag()
        self.targets = (y - torch.stack([y[stretch == each].median() for each in stretch])) / scale

    def settings(self, A, B):
        squares = (((A[:, None] - B) / self.lengths) @ self.mixing).square().sum(-1) + self.core
        return self.amplitude * (1 + 16 / squares).log() / 4

    def bias(self, left, right):
        s, t = left[:, :1], right[:, 0]
        smooth = (-((s - t) / self.period).square() / 2).exp()
        level = 100 * (left[:, 1:] == right[:, 1])
        return self.walk * s.minimum(t) + self.trend * s * t + self.wave * smooth + level

    def now(self, X):
        """Return the joint mean and covariance of what settings would read next."""
        cross = self.settings(X, self.X) + self.bias(self.next_clock, self.clocks)
        prior = self.settings(X, X) + self.bias(self.next_clock, self.next_clock)
        weights = cross @ self.gram.inverse()
        return weights @ self.targets, prior - weights @ cross.T
