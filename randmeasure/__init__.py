"""Bayesian nonparametric priors through interchangeable representations."""

import importlib
from types import ModuleType

from randmeasure import datasets, likelihoods, samplers
from randmeasure._limits import LimitError, limits
from randmeasure._parameters import parameter
from randmeasure.comparison import compare
from randmeasure.measures import (
    Base,
    Box,
    CountLaw,
    DiscreteMeasure,
    FiniteMeasure,
    FiniteSet,
    Interval,
    Labels,
    Set,
    base_field,
)
from randmeasure.models import Mixture, MixtureFit
from randmeasure.processes import (
    DirichletProcess,
    GibbsTypeProcess,
    PartitionProcess,
    PitmanYorProcess,
    Process,
    RandomMeasure,
    RandomProbabilityMeasure,
    StickBreakingProcess,
)
from randmeasure.representations import FinitePartition, Representation, StickBreaking, Urn

__all__ = [
    "Base",
    "Box",
    "CountLaw",
    "DirichletProcess",
    "DiscreteMeasure",
    "FiniteMeasure",
    "FinitePartition",
    "FiniteSet",
    "GibbsTypeProcess",
    "Interval",
    "Labels",
    "LimitError",
    "Mixture",
    "MixtureFit",
    "PartitionProcess",
    "PitmanYorProcess",
    "Process",
    "RandomMeasure",
    "RandomProbabilityMeasure",
    "Representation",
    "Set",
    "StickBreaking",
    "StickBreakingProcess",
    "Urn",
    "base_field",
    "compare",
    "datasets",
    "likelihoods",
    "limits",
    "parameter",
    "samplers",
]


def __getattr__(name: str) -> ModuleType:
    # These need optional extras, so they are imported on first use.
    if name in ("plot", "testing"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
