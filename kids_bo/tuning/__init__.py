"""Tune a drifting machine: named variables, limits, a journal, logs and reports."""

from kids_bo.tuning.advice import Recommendation
from kids_bo.tuning.logs import read_log
from kids_bo.tuning.tuner import Tuner

__all__ = ["Recommendation", "Tuner", "read_log"]
