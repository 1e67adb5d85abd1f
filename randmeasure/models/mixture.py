"""A mixture whose clusters follow any partition process."""

from typing import Any

import attrs
import numpy as np

from randmeasure._types import Floats, Seed
from randmeasure.likelihoods import ConjugateLikelihood, Likelihood
from randmeasure.likelihoods._data import as_observations
from randmeasure.models._driver import run_chains
from randmeasure.models._start import starting_labels
from randmeasure.models.mixture_fit import MixtureFit
from randmeasure.processes import PartitionProcess
from randmeasure.samplers import Chain, CollapsedGibbs, Sampler, Sequence


def _require_instance(value: Any, kind: type, name: str, example: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, such as {example}, got {value!r}")


@attrs.frozen
class Mixture:
    """Observations are partitioned by `process`, and each cluster draws its own parameters of `likelihood`.

    Parameters
    ----------
    process : PartitionProcess
        The prior on the partition. It must have no `base`.
    likelihood : Likelihood
        The kernel, with the prior on its parameters. That prior is the mixture's base measure.

    Examples
    --------
    >>> model = rm.Mixture(rm.DirichletProcess(1.0), rm.likelihoods.Normal())
    >>> fit = model.fit(rm.datasets.galaxies(), rng=0)
    >>> round(fit.num_clusters.mean())
    7
    """

    process: PartitionProcess
    likelihood: Likelihood

    def __attrs_post_init__(self) -> None:
        _require_instance(self.process, PartitionProcess, "process", "rm.DirichletProcess(1.0)")
        _require_instance(self.likelihood, Likelihood, "likelihood", "rm.likelihoods.Normal()")
        if getattr(self.process, "base", None) is not None:
            raise ValueError(
                f"process must have base=None, as the likelihood's prior is the mixture's base measure, "
                f"got {self.process!r}"
            )

    def fit(
        self,
        x: Any,
        draws: int = 1000,
        warmup: int = 500,
        chains: int = 4,
        sampler: Sampler | None = None,
        init: Any = None,
        rng: Seed = None,
    ) -> MixtureFit:
        """Draw partitions from the posterior.

        Parameters
        ----------
        x : array_like of shape (n,) or (n, d)
            Finite numbers, one row an observation.
        draws, warmup : int
            Sweeps that each chain keeps, and that it discards before them.
        chains : int
            Independent chains, each with a random stream and a start of its own.
        sampler : Sampler, optional
            By default ``rm.samplers.CollapsedGibbs()``.
        init : int or array_like of shape (n,), optional
            A number of clusters, formed around rows chosen at random, or labels. By default √n clusters, or
            20 or as many as the process allows if that is fewer.
        rng : int or numpy.random.Generator, optional
            The source of randomness.

        Returns
        -------
        MixtureFit
        """
        likelihood, x = self._read(x)
        chosen = CollapsedGibbs() if sampler is None else Sequence(sampler)

        def start(stream: np.random.Generator) -> Any:
            return Chain(self.process, likelihood, x, starting_labels(self.process, x, init, stream), stream)

        traces = run_chains(chosen, start, len(x), draws=draws, warmup=warmup, chains=chains, rng=rng)
        for array in (x, *traces):
            array.flags.writeable = False
        return MixtureFit(self.process, likelihood, x, *traces)

    def _read(self, x: Any) -> tuple[Likelihood, Floats]:
        x = as_observations(x)
        if len(x) == 0:
            raise ValueError("x must have at least one observation, got none")
        likelihood = self.likelihood.for_data(x)
        if not isinstance(likelihood, ConjugateLikelihood):
            raise TypeError(f"a mixture needs a ConjugateLikelihood, got {likelihood!r}")
        outside = ~np.isfinite(likelihood._points(x)).all(axis=1)
        if outside.any():
            row = outside.argmax()
            raise ValueError(f"row {row} of x, {x[row]}, is outside the support of {likelihood!r}")
        return likelihood, x
