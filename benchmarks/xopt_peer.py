"""Xopt's UCB behind the Tuner's `run`, in its best set-up for each task."""

import warnings
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from gpytorch.kernels import AdditiveKernel, MaternKernel, ProductKernel, ScaleKernel
from gpytorch.priors import GammaPrior
from xopt import VOCS
from xopt.generators.bayesian import (
    TDUpperConfidenceBoundGenerator,
    UpperConfidenceBoundGenerator,
)
from xopt.generators.bayesian.models.time_dependent import TimeDependentModelConstructor

RANDOM_STEPS = 3


def matern(columns):
    prior = GammaPrior(3.0, 6.0)
    kernel = MaternKernel(ard_num_dims=len(columns), active_dims=columns, lengthscale_prior=prior)
    return ScaleKernel(kernel, outputscale_prior=GammaPrior(2.0, 0.15))


class Clock:
    """Stands in for the `time` module, so that Xopt sees the machine's time and never waits."""

    now = 0.0

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


class Stepped:
    """Gives a generator with `ask`, `tell` and `recommend` the Tuner's `run`."""

    def run(self, function, budget, progress=False):
        for _ in range(budget):
            setting = self.ask()
            self.tell(setting, function(setting))
        return self.recommend()


class XoptPeer(Stepped):
    """Under drift its kernel is the sum of one over the variables and one over time.

    For an optimum that moves it is their product, and readings are forgotten after some seconds.
    """

    def __init__(
        self,
        variables,
        *,
        maximize,
        start,
        max_step,
        seed,
        drift,
        constraints=None,
        forgetting=None,
    ):
        torch.manual_seed(seed)
        self.names, self.objective, self.start = list(variables), maximize, start
        self.limits = {name: limit for name, (_, limit) in (constraints or {}).items()}
        self.bounds = np.array(list(variables.values()), dtype=float).T
        self.steps = np.array([max_step[name] for name in variables])
        self.rng, self.rows, self.clock = np.random.default_rng(seed), [], Clock()
        options = {
            "vocs": VOCS(
                variables={name: list(span) for name, span in variables.items()},
                objectives={maximize: "MAXIMIZE"},
                constraints={name: ["LESS_THAN", limit] for name, limit in self.limits.items()},
            ),
            "max_travel_distances": list(self.steps / np.ptp(self.bounds, axis=0)),
        }
        self.drifts, d = drift != "none", len(variables)
        warnings.simplefilter("ignore")
        if self.drifts:
            join = ProductKernel if drift == "moving" else AdditiveKernel
            models = TimeDependentModelConstructor(
                use_spectral_mixture_kernel=False,
                use_low_noise_prior=False,
                covar_modules={maximize: join(matern(tuple(range(d))), matern((d,)))},
            )
            self.generator = TDUpperConfidenceBoundGenerator(
                gp_constructor=models, forgetting_time=forgetting, **options
            )
        else:
            self.generator = UpperConfidenceBoundGenerator(**options)

    def ask(self):
        if not self.rows:
            return self.start
        if len(self.rows) <= RANDOM_STEPS:
            last = np.array([self.rows[-1][name] for name in self.names])
            point = (last + self.steps * self.rng.uniform(-1, 1, len(last))).clip(*self.bounds)
            return dict(zip(self.names, point, strict=True))
        self.clock.now = 10.0 * (len(self.rows) + 1)
        with patch("xopt.generators.bayesian.time_dependent.time", self.clock):
            suggestion = self.generator.generate(1)[0]
        return {name: float(suggestion[name]) for name in self.names}

    def tell(self, setting, readings):
        self.rows.append({**setting, **readings, "time": 10.0 * (len(self.rows) + 1)})
        self.generator.add_data(pd.DataFrame(self.rows[-1:]))

    @torch.no_grad()
    def _means(self, model, X):
        if self.drifts:
            X = torch.cat([X, torch.full_like(X[:, :1], self.rows[-1]["time"])], dim=-1)
        means = model.posterior(X.unsqueeze(-2)).mean.squeeze(-2).T
        return dict(zip(self.generator.vocs.output_names, means, strict=True))

    def recommend(self):
        """Return the best posterior mean within the limits, near any setting that was read."""
        model = self.generator.train_model()
        X = torch.tensor([[row[name] for name in self.names] for row in self.rows]).double()
        visited = self._best(model, X)
        point, bounds = visited, torch.tensor(self.bounds)
        for radius in 1, 0.5, 0.2, 0.1, 0.05, 0.02:
            moves = radius * torch.tensor(self.steps) * torch.randn(500, len(point))
            point = self._best(model, torch.cat([point[None], point + moves]).clamp(*bounds))
        settings = [dict(zip(self.names, x.tolist(), strict=True)) for x in (point, visited)]
        return SimpleNamespace(setting=settings[0], visited=settings[1])

    def _best(self, model, X):
        means = self._means(model, X)
        excess = sum((means[name] - limit).clamp_min(0) for name, limit in self.limits.items())
        return X[(means[self.objective] - 1e6 * excess).argmax()]
