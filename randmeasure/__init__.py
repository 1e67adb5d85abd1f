"""Bayesian nonparametric priors through interchangeable representations."""

import importlib
from types import ModuleType

from randmeasure import covariances, datasets, likelihoods, samplers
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
    left_ordered,
)
from randmeasure.models import Mixture, MixtureFit
from randmeasure.processes import (
    BetaProcess,
    CompletelyRandomMeasure,
    DependentIndianBuffetProcess,
    DirichletProcess,
    FeatureProcess,
    GammaProcess,
    GeneralizedGammaProcess,
    GibbsTypeProcess,
    HierarchicalDirichletProcess,
    HierarchicalProcess,
    IndianBuffetProcess,
    InverseGaussianProcess,
    MixtureOfFiniteMixtures,
    NormalizedGeneralizedGamma,
    NormalizedInverseGaussian,
    NormalizedRandomMeasure,
    NormalizedStable,
    PartitionProcess,
    PitmanYorProcess,
    Process,
    RandomMeasure,
    RandomProbabilityMeasure,
    StableProcess,
    StickBreakingProcess,
)
from randmeasure.representations import FergusonKlass, FinitePartition, Representation, StickBreaking, Urn

__all__ = [
    "Base",
    "BetaProcess",
    "Box",
    "CompletelyRandomMeasure",
    "CountLaw",
    "DependentIndianBuffetProcess",
    "DirichletProcess",
    "DiscreteMeasure",
    "FeatureProcess",
    "FergusonKlass",
    "FiniteMeasure",
    "FinitePartition",
    "FiniteSet",
    "GammaProcess",
    "GeneralizedGammaProcess",
    "GibbsTypeProcess",
    "HierarchicalDirichletProcess",
    "HierarchicalProcess",
    "IndianBuffetProcess",
    "Interval",
    "InverseGaussianProcess",
    "Labels",
    "LimitError",
    "Mixture",
    "MixtureFit",
    "MixtureOfFiniteMixtures",
    "NormalizedGeneralizedGamma",
    "NormalizedInverseGaussian",
    "NormalizedRandomMeasure",
    "NormalizedStable",
    "PartitionProcess",
    "PitmanYorProcess",
    "Process",
    "RandomMeasure",
    "RandomProbabilityMeasure",
    "Representation",
    "Set",
    "StableProcess",
    "StickBreaking",
    "StickBreakingProcess",
    "Urn",
    "base_field",
    "compare",
    "covariances",
    "datasets",
    "left_ordered",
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
