"""Information-directed sampling as BoTorch acquisition functions."""

from kids_bo.acquisitions import inputs as _registered  # noqa: F401
from kids_bo.acquisitions.general import FunctionalIDS
from kids_bo.acquisitions.measurement import Measurement
from kids_bo.acquisitions.named import DuelingIDS, GradientIDS, KernelizedIDS, QuadratureIDS
from kids_bo.acquisitions.optimize import optimize_ids

__all__ = [
    "DuelingIDS",
    "FunctionalIDS",
    "GradientIDS",
    "KernelizedIDS",
    "Measurement",
    "QuadratureIDS",
    "optimize_ids",
]
