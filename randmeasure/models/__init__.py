"""Models that are fitted to data, and their results."""

from randmeasure.models._driver import Interrupted, replicate
from randmeasure.models.fit import ConvergenceWarning, Fit, load
from randmeasure.models.mixture import Mixture
from randmeasure.models.mixture_fit import MixtureFit

__all__ = ["ConvergenceWarning", "Fit", "Interrupted", "Mixture", "MixtureFit", "load", "replicate"]
