"""Representations set beside the exact laws."""

from randmeasure.comparison import structured  # noqa: F401  # registers its experiments
from randmeasure.comparison.report import Comparison, Row
from randmeasure.comparison.run import compare

__all__ = ["Comparison", "Row", "compare"]
