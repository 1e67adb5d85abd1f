"""Models that are fitted to data, and their results."""

from randmeasure.models._driver import Interrupted, replicate
from randmeasure.models._partition_answers import Clusters
from randmeasure.models.dependent_fit import DependentFeatureFit
from randmeasure.models.fit import ConvergenceWarning, Fit, load
from randmeasure.models.latent import LatentFeatureModel
from randmeasure.models.latent_fit import FeatureEstimate, LatentFeatureFit
from randmeasure.models.mixture import Mixture
from randmeasure.models.mixture_fit import MixtureFit

__all__ = [
    "Clusters",
    "ConvergenceWarning",
    "DependentFeatureFit",
    "FeatureEstimate",
    "Fit",
    "Interrupted",
    "LatentFeatureFit",
    "LatentFeatureModel",
    "Mixture",
    "MixtureFit",
    "load",
    "replicate",
]
