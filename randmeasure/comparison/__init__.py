"""Representations set beside the exact laws."""

from randmeasure.comparison import structured  # noqa: F401  # registers its experiments
from randmeasure.comparison.report import Comparison, Row
from randmeasure.comparison.run import compare
from randmeasure.comparison.samplers import SamplerComparison, SamplerRow

__all__ = ["Comparison", "Row", "SamplerComparison", "SamplerRow", "compare"]
