"""Bayesian nonparametric priors through interchangeable representations."""

import importlib
from types import ModuleType

from randmeasure import covariances, datasets, likelihoods, samplers, summaries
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
from randmeasure.models import (
    ConvergenceWarning,
    DependentFeatureFit,
    Fit,
    Interrupted,
    LatentFeatureFit,
    LatentFeatureModel,
    Mixture,
    MixtureFit,
    load,
    replicate,
)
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
from randmeasure.summaries import coclustering, credible_ball, expected_loss, point_estimate

__all__ = [
    "Base",
    "BetaProcess",
    "Box",
    "CompletelyRandomMeasure",
    "ConvergenceWarning",
    "CountLaw",
    "DependentFeatureFit",
    "DependentIndianBuffetProcess",
    "DirichletProcess",
    "DiscreteMeasure",
    "FeatureProcess",
    "FergusonKlass",
    "FiniteMeasure",
    "FinitePartition",
    "FiniteSet",
    "Fit",
    "GammaProcess",
    "GeneralizedGammaProcess",
    "GibbsTypeProcess",
    "HierarchicalDirichletProcess",
    "HierarchicalProcess",
    "IndianBuffetProcess",
    "Interrupted",
    "Interval",
    "InverseGaussianProcess",
    "Labels",
    "LatentFeatureFit",
    "LatentFeatureModel",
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
    "coclustering",
    "compare",
    "covariances",
    "credible_ball",
    "datasets",
    "expected_loss",
    "left_ordered",
    "likelihoods",
    "limits",
    "load",
    "parameter",
    "point_estimate",
    "replicate",
    "samplers",
    "summaries",
]


def __getattr__(name: str) -> ModuleType:
    # These need optional extras, so they are imported on first use.
    if name in ("estimators", "plot", "testing"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
