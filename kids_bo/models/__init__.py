"""Gaussian processes that learn from linear functionals of the unknown function."""

from kids_bo.models.constructors import DuelingGP
from kids_bo.models.functionals import Difference, Value
from kids_bo.models.gp import FunctionalGP

__all__ = ["Difference", "DuelingGP", "FunctionalGP", "Value"]
