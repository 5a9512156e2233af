"""Which points are the same setting, and which are neighbours."""

import numpy as np
from scipy.spatial.distance import cdist

from kids_bo.tuning.task.axes import STEP

# Points this close in every knob count as one setting, which allows for rounding in a log.
SAME = STEP / 50


def same(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return whether each of `a x d` points is the same setting as each of `b x d`."""
    return cdist(A, B, "chebyshev") <= SAME


def neighbours(A: np.ndarray, B: np.ndarray, count: int) -> np.ndarray:
    """Return the `a x count` rows of `B` that are nearest to each of `A`, the nearest first."""
    return cdist(A, B).argsort(axis=1, kind="stable")[:, :count]
