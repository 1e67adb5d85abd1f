"""A built-in process seen through one defining method, so that all else takes the derived routes."""

import attrs

import randmeasure as rm


@attrs.frozen
class FromEppf(rm.RandomProbabilityMeasure):
    source: rm.PartitionProcess

    def log_eppf(self, sizes):
        return self.source.log_eppf(sizes)


@attrs.frozen
class FromV(rm.GibbsTypeProcess):
    source: rm.GibbsTypeProcess

    @property
    def discount(self):
        return self.source.discount

    def log_v(self, n, k):
        return self.source.log_v(n, k)


@attrs.frozen
class FromSticks(rm.StickBreakingProcess):
    source: rm.StickBreakingProcess

    def stick_parameters(self, k):
        return self.source.stick_parameters(k)


@attrs.frozen(slots=False)
class FromDensity(rm.CompletelyRandomMeasure):
    source: rm.CompletelyRandomMeasure

    def log_levy_density(self, s):
        return self.source.log_levy_density(s)


@attrs.frozen
class MatchedDirichlet(rm.Representation):
    """The Dirichlet law with the process's variance, which is right only for a Dirichlet process."""

    scale: float = 1.0

    def sample_masses(self, process, probabilities, rng):
        concentration = self.scale * (1 / process.tie_probability() - 1)
        return rng.dirichlet(concentration * probabilities[0], len(probabilities))
