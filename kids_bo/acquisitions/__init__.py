"""Information-directed sampling as BoTorch acquisition functions."""

from kids_bo.acquisitions.named import DuelingIDS, KernelizedIDS
from kids_bo.acquisitions.optimize import optimize_ids

__all__ = ["DuelingIDS", "KernelizedIDS", "optimize_ids"]
