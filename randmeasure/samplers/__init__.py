"""Markov chain samplers for mixtures, each written once for all processes and likelihoods."""

from randmeasure.samplers.base import Sampler, Sequence
from randmeasure.samplers.chain import Chain
from randmeasure.samplers.collapsed_gibbs import CollapsedGibbs

__all__ = ["Chain", "CollapsedGibbs", "Sampler", "Sequence"]
