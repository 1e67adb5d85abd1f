"""Models that are fitted to data, and their results."""

from randmeasure.models.mixture import Mixture
from randmeasure.models.mixture_fit import MixtureFit

__all__ = ["Mixture", "MixtureFit"]
