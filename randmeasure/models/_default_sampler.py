"""The sampler that a fit uses if it is given none."""

from randmeasure.likelihoods._factors import Factorization
from randmeasure.samplers import AuxiliaryGibbs, CollapsedGibbs, Sampler, Slice, SplitMerge
from randmeasure.samplers._priors import Prior


def default_sampler(prior: Prior, factors: Factorization) -> Sampler:
    """A composition that suits the model and the number of rows."""
    if not prior.has_eppf:
        return Slice()
    if not factors.likelihood.is_conjugate:
        return AuxiliaryGibbs()
    return CollapsedGibbs() + SplitMerge()
