"""Compare policies on simulated problems."""

from kids_bo.experiments.catalogue.index import list_problems
from kids_bo.experiments.catalogue.outside import from_acquisition
from kids_bo.experiments.comparison import compare
from kids_bo.experiments.figures.reproduction import reproduce
from kids_bo.experiments.results import Results

__all__ = ["Results", "compare", "from_acquisition", "list_problems", "reproduce"]
