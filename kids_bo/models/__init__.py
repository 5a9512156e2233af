"""Gaussian processes that learn from linear functionals of the unknown function."""

from kids_bo.models.constructors import DuelingGP, GradientGP, QuadratureGP
from kids_bo.models.drift_gp import DriftGP
from kids_bo.models.functionals.base import Functional, stack
from kids_bo.models.functionals.elementary import (
    Difference,
    DirectionalDerivative,
    Gradient,
    Integral,
    Mean,
    Value,
    WeightedSum,
)
from kids_bo.models.functionals.one_point import one_point_gradient
from kids_bo.models.gp import FunctionalGP

__all__ = [
    "Difference",
    "DirectionalDerivative",
    "DriftGP",
    "DuelingGP",
    "Functional",
    "FunctionalGP",
    "Gradient",
    "GradientGP",
    "Integral",
    "Mean",
    "QuadratureGP",
    "Value",
    "WeightedSum",
    "one_point_gradient",
    "stack",
]
