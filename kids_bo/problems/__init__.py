"""Simulated problems: what the learner is told, plus the truth and its regret.

They are played through `kids_bo.experiments.compare`, and export no names of their own.
"""

__all__: list[str] = []
