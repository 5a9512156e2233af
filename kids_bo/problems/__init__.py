"""Simulated problems: what the learner is told, plus the truth and its regret."""

from kids_bo.problems.base import Problem
from kids_bo.problems.drifting import with_drift
from kids_bo.problems.named import get
from kids_bo.problems.synthetic import AresMiss, BeamRadius, Camelback, LaserPower

__all__ = ["AresMiss", "BeamRadius", "Camelback", "LaserPower", "Problem", "get", "with_drift"]
