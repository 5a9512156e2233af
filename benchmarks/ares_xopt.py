"""Xopt's EI and Nelder-Mead on ARES, within the same step limits. They are told one number."""

import math
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import torch
from xopt import VOCS
from xopt.generators.bayesian import ExpectedImprovementGenerator
from xopt.generators.sequential.neldermead import NelderMeadGenerator

from kids_bo.problems.ares import READINGS

RANDOM_STEPS = 4
# The first simplex has sides of so many steps.
SIMPLEX = 1.0


class Peer:
    """Works in units of a step, and on the log of the miss, as the study's own BO does."""

    def __init__(self, problem, seed):
        warnings.simplefilter("ignore")
        torch.manual_seed(seed)
        self.names, self.target = list(problem.variables), problem.targets[0].numpy()
        self.steps = np.array([problem.max_step[name] for name in self.names])
        self.bounds = np.array(list(problem.variables.values())).T / self.steps
        self.here = np.array([problem.start[name] for name in self.names]) / self.steps
        self.goal, self.rows, self.rng = self.here, [], np.random.default_rng(seed)
        variables = dict(zip(self.names, self.bounds.T.tolist(), strict=True))
        self.generator = self.build(VOCS(variables=variables, objectives={"log": "MINIMIZE"}))

    def ask(self):
        if self.goal is None:
            self.goal = self.next_goal().clip(*self.bounds)
        self.here = self.goal.clip(self.here - 1, self.here + 1)
        return self.setting(self.here)

    def tell(self, setting, readings):
        """Readings on the way to a goal count for the answer, but the simplex cannot use them."""
        miss = abs(np.array([readings[name] for name in READINGS]) - self.target).mean()
        self.rows.append((miss, setting))
        if np.allclose(self.here, self.goal):
            row = dict(zip(self.names, self.goal, strict=True)) | {"log": math.log(miss)}
            self.generator.add_data(pd.DataFrame([row], index=[len(self.rows)]))
            self.goal = None

    def recommend(self):
        return SimpleNamespace(setting=min(self.rows, key=lambda row: row[0])[1], warnings=())

    def next_goal(self):
        suggestion = self.generator.generate(1)[0]
        return np.array([suggestion[name] for name in self.names], dtype=float)

    def setting(self, point):
        return dict(zip(self.names, (point * self.steps).tolist(), strict=True))


class XoptEI(Peer):
    def build(self, vocs):
        travel = (1 / np.ptp(self.bounds, axis=0)).tolist()
        return ExpectedImprovementGenerator(vocs=vocs, max_travel_distances=travel)

    def next_goal(self):
        if len(self.rows) <= RANDOM_STEPS:
            return self.here + self.rng.uniform(-1, 1, len(self.here))
        return super().next_goal()


class XoptNelderMead(Peer):
    def build(self, vocs):
        self.corners = list(self.here + SIMPLEX * np.diag(np.sign(self.here + 0.5)))
        return NelderMeadGenerator(vocs=vocs)

    def next_goal(self):
        return self.corners.pop() if self.corners else super().next_goal()
