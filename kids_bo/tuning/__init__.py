"""Tune a drifting machine: named variables, limits, a journal, logs and reports."""

from kids_bo.tuning.deciding.advice import Recommendation
from kids_bo.tuning.records.logs import read_log
from kids_bo.tuning.task.simulator import Simulator
from kids_bo.tuning.tuner import Tuner

__all__ = ["Recommendation", "Simulator", "Tuner", "read_log"]
