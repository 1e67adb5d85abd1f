"""Mixtures of finite mixtures (Miller and Harrison 2018)."""

import math
from typing import Any

import attrs
import numpy as np
from numpy.random import Generator

from randmeasure._arguments import as_blocks, as_floats
from randmeasure._limits import LimitError
from randmeasure._numerics.labels import batches
from randmeasure._numerics.logspace import log, log_rising, log_sum
from randmeasure._numerics.variates import log_beta, log_dirichlet, multinomial
from randmeasure._parameters import parameter
from randmeasure._types import Floats, Ints
from randmeasure.measures import Base, CountLaw, base_field
from randmeasure.measures.atomic import Labels
from randmeasure.measures.base import unwrap
from randmeasure.measures.conversion import as_base
from randmeasure.measures.scipy_bases import ScipyBase
from randmeasure.processes.gibbs import GibbsTypeProcess
from randmeasure.processes.random_measure import RandomProbabilityMeasure

_MOST_TERMS = 2**22


def _as_component_law(components: Any) -> Base:
    law = as_base(components)
    if law.is_real and not law.is_diffuse and isinstance(law, Labels | ScipyBase):
        values = law.atoms if isinstance(law, Labels) else law.quantile([0, 0.25, 0.5, 0.75, 0.99])
        if (values >= 1).all() and (values % 1 == 0).all():
            return law
    raise ValueError(
        f"components must be a law on the whole numbers from 1, such as stats.poisson(3, loc=1), got {law!r}"
    )


@attrs.frozen
class _SpeciesSticks:
    shape: float
    species: Ints
    rng: Generator

    def take(self, rows: Ints, start: int, count: int) -> tuple[Floats, Floats]:
        left = np.maximum(self.species[rows, None] - np.arange(start + 1, start + count + 1), 0)
        return log_beta(1 + self.shape, self.shape * left, len(rows), self.rng)


@attrs.frozen
class MixtureOfFiniteMixtures(GibbsTypeProcess, RandomProbabilityMeasure):
    """A random number M of components, with weights Dirichlet(γ, ..., γ). It is of Gibbs type, with discount −γ.

    V(n, k) = Σ_m P(M = m) γ^k m! / ((m − k)! (γm)_n).

    Parameters
    ----------
    components : SciPy distribution, list or dict
        The law of M, on 1, 2, ....
    discount : float
        −γ < 0; the default gives uniform weights.
    base : SciPy distribution, labels or drawn measure, optional
        Where it has atoms, two clusters can share a value: see `new_clusters` and `sample_values`.

    Examples
    --------
    >>> mfm = rm.MixtureOfFiniteMixtures(stats.poisson(3, loc=1))
    >>> mfm.num_components([40, 35, 25]).pmf([2, 3, 4]).round(3)
    array([0.   , 0.889, 0.104])
    """

    components: Base = attrs.field(converter=_as_component_law)
    discount: float = parameter(below=0, default=-1.0)
    base: Base | None = base_field()
    size_biased = True

    @property
    def max_clusters(self) -> float:
        return float(self.components.quantile(1.0))

    def _log_prior(self, m: Ints) -> Floats:
        law = self.components
        if isinstance(law, Labels):
            order = np.argsort(law.atoms)
            nearest = order[np.minimum(np.searchsorted(law.atoms[order], m), len(order) - 1)]
            return log(law.weights[nearest] * (law.atoms[nearest] == m))
        with np.errstate(divide="ignore"):
            return np.asarray(law.distribution.logpmf(m))  # type: ignore[attr-defined]

    def _log_v_given(self, n: Any, k: Any, m: Any) -> Floats:
        """log V(n, k) for exactly m ≥ k components."""
        shape = -self.discount
        return np.asarray(k * math.log(shape) + log_rising(m - k + 1, k) - log_rising(shape * m, n))

    def _sum_series(self, n: Ints, k: Ints, power: int = 0) -> tuple[Floats, int]:
        """log Σ_m m^power P(M = m) V(n, k | m), and the most terms that any of the sums took."""
        totals, rows, start, stop = np.full(len(n), -np.inf), np.flatnonzero(k <= self.max_clusters), 0, 32
        while rows.size:
            for part in (rows[batch] for batch in batches(len(rows), stop - start)):
                m = k[part, None] + np.arange(start, stop)
                log_prior = self._log_prior(np.arange(m.min(), m.max() + 1))[m - m.min()]
                terms = log_prior + self._log_v_given(n[part, None], k[part, None], m) + power * np.log(m)
                totals[part] = np.logaddexp(totals[part], log_sum(terms))
            # Beyond the last m, V(n, k | m) is at most 1 / (γm + k)_(n−k); for k = n it also rises with m.
            items, blocks, last = n[rows], k[rows], k[rows] + stop - 1
            ends, inverse = np.unique(last, return_inverse=True)
            beyond = np.cumsum(self.components._cut(ends.astype(float))[::-1])[-2::-1][inverse]
            log_beyond = np.maximum(
                log(beyond), np.where(beyond > 0, -np.inf, self._log_prior(last + 1) + np.log(last))
            )
            upper = log_beyond + power * np.log(2.0 * last) - log_rising(-self.discount * last + blocks, items - blocks)
            shortfall = np.where(
                (items == blocks) & (power == 0), -np.expm1(self._log_v_given(items, blocks, last)), 1.0
            )
            shortfall = shortfall.clip(0, 1)
            done = upper + log(shortfall) <= totals[rows] + math.log(1e-14 if stop < _MOST_TERMS else 1e-8)
            if stop >= _MOST_TERMS and not done.all():
                raise LimitError(f"the series over components={self.components!r} has not settled after {stop} terms")
            totals[rows[done]] = np.logaddexp(totals[rows], upper + np.log1p(-shortfall / 2))[done]
            rows, start, stop = rows[~done], stop, 2 * stop
        return totals, start

    def log_v(self, n: Any, k: Any) -> Any:
        n, k = np.broadcast_arrays(n, k)
        return self._sum_series(n.ravel().astype(np.int64), k.ravel().astype(np.int64))[0].reshape(n.shape)[()]

    def _log_v(self, n: Any, k: Any) -> Floats:
        return np.asarray(self.log_v(n, k))

    def num_components(self, sizes: Any = ()) -> CountLaw:
        """The law of M given a partition with these block sizes, on which it depends only through n and k."""
        blocks = as_blocks(sizes)
        self._require_possible(blocks, self._log_eppf(blocks))
        return _ComponentLaw(self, max(int(blocks.sum()), 1), max(len(blocks), 1))

    def start_sticks(self, size: int, rng: Generator) -> _SpeciesSticks:
        """The sticks of `size` independent draws; for `StickBreaking`."""
        return _SpeciesSticks(-self.discount, self.components._draw(size, rng), rng)

    def sticks_needed(self, tolerances: Floats) -> Floats:
        """A typical number of components, whatever the tolerance."""
        return np.full(len(tolerances), self.components.quantile(0.5))

    def sample_log_cell_masses(self, probabilities: Floats, rng: Generator, tolerance: float) -> Floats:
        """The logs of the cells' masses, exactly; for `FinitePartition`."""
        species = self.components._draw(len(probabilities), rng).astype(np.int64)
        return log_dirichlet(-self.discount * multinomial(species, probabilities, rng).astype(float), rng)


@attrs.frozen(eq=False, repr=False)
class _ComponentLaw(CountLaw):
    process: MixtureOfFiniteMixtures
    n: int
    k: int

    def support(self) -> tuple[int, int]:
        return self.k, int(min(self.process.max_clusters, 2**53))

    def logpmf(self, k: Any) -> Any:
        m = as_floats(k, "k")
        possible = (m >= self.k) & (m <= self.support()[1]) & (m == np.floor(m))
        whole = np.where(possible, m, self.k).astype(np.int64)
        joint = self.process._log_prior(whole) + self.process._log_v_given(self.n, self.k, whole)
        return unwrap(np.where(possible, joint - self.process.log_v(self.n, self.k), -np.inf))

    def _table(self, low: int | None = None, high: int | None = None) -> tuple[int, Floats]:
        _, terms = self.process._sum_series(np.array([self.n]), np.array([self.k]), power=2)  # enough for a variance
        return self.k, self.logpmf(np.arange(self.k, min(max(self.k + terms, high or 0), self.support()[1]) + 1))
