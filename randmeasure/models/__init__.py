"""Models that are fitted to data, and their results."""

from randmeasure.models._driver import Interrupted, replicate
from randmeasure.models._partition_answers import Clusters
from randmeasure.models.fit import ConvergenceWarning, Fit, load
from randmeasure.models.mixture import Mixture
from randmeasure.models.mixture_fit import MixtureFit

__all__ = ["Clusters", "ConvergenceWarning", "Fit", "Interrupted", "Mixture", "MixtureFit", "load", "replicate"]
