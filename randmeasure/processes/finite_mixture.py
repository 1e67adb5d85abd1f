"""Mixtures of finite mixtures (Miller and Harrison 2018)."""

import functools
import math
from typing import Any

import attrs
import numpy as np
from numpy.random import Generator

from randmeasure._arguments import as_blocks, as_floats
from randmeasure._compile import compiled
from randmeasure._limits import LimitError, require_memory
from randmeasure._numerics.logspace import log, log_rising
from randmeasure._numerics.piecewise import approximate
from randmeasure._numerics.quadrature import log_integrals
from randmeasure._numerics.variates import log_beta, log_dirichlet, multinomial
from randmeasure._parameters import parameter
from randmeasure._types import Bools, Floats, Ints, Values
from randmeasure.measures import Base, CountLaw, base_field
from randmeasure.measures.atomic import Labels
from randmeasure.measures.base import as_levels, unwrap
from randmeasure.measures.conversion import as_base
from randmeasure.measures.scipy_bases import ScipyBase
from randmeasure.processes.gibbs import GibbsTypeProcess
from randmeasure.processes.posterior import Posterior
from randmeasure.processes.process import NO_BLOCKS
from randmeasure.processes.random_measure import RandomProbabilityMeasure
from randmeasure.representations.stick_breaking import AfterFixed

_MOST_TERMS, _SMOOTH_FROM, _FAR = 2**22, 2**15, 2**26


def _as_component_law(components: Any) -> Base:
    law = None if np.isscalar(components) else as_base(components)
    if isinstance(law, Labels | ScipyBase) and law.is_real and not law.is_diffuse:
        values = law.atoms if isinstance(law, Labels) else law.quantile([0, 0.25, 0.5, 0.75, 0.99])
        if (values >= 1).all() and (values % 1 == 0).all():
            return law
    wanted = "a law on the whole numbers from 1, such as stats.poisson(3, loc=1)"
    raise ValueError(f"components must be {wanted}, got {law or components!r}")


@compiled
def _sum_for_each(log_terms: Floats, log_factors: Floats, k: Ints) -> Floats:
    """log Σ_m at each of k, from the terms at the first: V(n, k + 1 | m) = γ (m − k) V(n, k | m)."""
    totals, blocks = np.empty(k.size), k[0]
    for i in range(k.size):
        while blocks < k[i]:
            for j in range(log_terms.size):
                log_terms[j] += log_factors[j + k[-1] - blocks]
            blocks += 1
        peak, total = log_terms.max(), 0.0
        for log_term in log_terms:
            if log_term > peak - 45:
                total += math.exp(log_term - peak)
        totals[i] = peak + math.log(total)
    return totals


@compiled
def _open_given_species(shape: float, species: Ints, seated: int, blocks: int, rng: Generator, opens: Bools) -> None:
    for row in range(opens.shape[0]):
        unseen, total = species[row] - blocks, shape * species[row] + seated
        for i in range(opens.shape[1]):
            opens[row, i] = rng.random() * (total + i) < shape * unseen
            unseen -= opens[row, i]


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

    def _sum_series(self, n: int, k: Ints, power: int = 0) -> tuple[Floats, int]:
        """log Σ_m m^power P(M = m) V(n, k | m) for increasing k, and the last m that any of the sums took."""
        totals, rows = np.full(len(k), -np.inf), np.flatnonzero(k <= self.max_clusters)
        last, length = int(k[0]) - 1, 32
        while rows.size:
            m, blocks = last + 1 + np.arange(length), k[rows]
            terms = self._log_prior(m) + power * np.log(m) + self._log_v_given(n, blocks[0], np.maximum(m, blocks[0]))
            terms[m < blocks[0]] = -np.inf
            factors = log(-self.discount * np.arange(m[0] - blocks[-1], m[-1] + 1 - blocks[0]).clip(0))
            totals[rows] = np.logaddexp(totals[rows], _sum_for_each(terms, factors, blocks))
            last, length = int(m[-1]), 2 * length
            if last >= _SMOOTH_FROM + 8 * n and self._tail_slope is not None:
                totals[rows] = np.logaddexp(totals[rows], self._log_power_tail(n, blocks, last, power))
                break
            log_rest, log_doubt = self._log_rest(n, blocks, last, power)
            done = (blocks < last) & (log_doubt <= totals[rows] + math.log(max(1e-14, 5e-22 * length**2)))
            if length >= _MOST_TERMS and not done.all():
                raise LimitError(f"the series over components={self.components!r} has not settled by {last}")
            totals[rows[done]] = np.logaddexp(totals[rows], log_rest)[done]
            rows = rows[~done]
        return totals, last

    @functools.cached_property
    def _tail_slope(self) -> float | None:
        """The exponent of P(M = m), if far out it is a power of m."""
        logs = self._log_prior(_SMOOTH_FROM * 2 ** np.arange(12))
        slopes = np.diff(logs) / math.log(2) if np.isfinite(logs).all() else np.zeros(1)
        return float(slopes[-1]) if slopes[-1] < -1 and np.ptp(slopes) < 0.01 else None

    def _log_power_tail(self, n: int, k: Ints, last: int, power: int) -> Floats:
        """The terms beyond `last` as an integral, which they are to within (n / m)² / 24 each."""
        slope = self._tail_slope or 0.0
        log_prior = approximate(self._log_prior_between, np.log([_SMOOTH_FROM, _FAR]), 1e-10, repr(self.components))

        def integrand(y: Floats, rows: Ints) -> Floats:
            log_m, blocks = np.logaddexp(y, math.log(last + 0.5)), k[rows, None]
            near, far = np.minimum(log_m, 200.0), np.maximum(log_m - 200.0, 0.0)
            log_v = self._log_v_given(n, blocks, np.exp(near)) - (n - blocks) * far
            return np.asarray(
                y + log_prior(log_m) + slope * np.maximum(log_m - math.log(_FAR), 0) + power * log_m + log_v
            )

        result, converges = np.full(len(k), np.inf), slope + power - (n - k) < -1 - 1e-6
        k = k[converges]
        result[converges] = log_integrals(integrand, np.full(len(k), math.log(last)))
        return result

    def _log_prior_between(self, log_m: Floats) -> Floats:
        below = np.exp(log_m).astype(np.int64)
        low, high = self._log_prior(below), self._log_prior(below + 1)
        return np.asarray(low + (high - low) * (log_m - np.log(below)) / np.log1p(1 / below))

    def _log_rest(self, n: int, k: Ints, last: int, power: int) -> tuple[Floats, Floats]:
        """The logs of an estimate of the terms beyond `last`, and of its error."""
        beyond = self.components._cut(np.array([float(last)]))[1]
        log_beyond = math.log(beyond) if beyond > 0 else self._log_prior(np.array([last + 1]))[0] + math.log(last)
        log_beyond += power * math.log(2 * last)
        # V(n, k | m) has one peak in m, and is at most 1 / (γm + k)_(n−k). For k = n it rises to 1.
        before, now = self._log_v_given(n, np.minimum(k, last - 1), np.array([[last - 1], [last]]))
        log_upper = log_beyond + np.where(now < before, now, -log_rising(k - self.discount * last, n - k))
        shortfall = np.where((k == n) & (power == 0), -np.expm1(now), 1.0).clip(0, 1)
        return log_upper + np.log1p(-shortfall / 2), log_upper + log(shortfall)

    def log_v(self, n: Any, k: Any) -> Any:
        n, k = np.broadcast_arrays(n, k)
        result = np.empty(n.shape)
        for items in np.unique(n):
            blocks, inverse = np.unique(k[n == items].astype(np.int64), return_inverse=True)
            result[n == items] = self._sum_series(int(items), blocks)[0][inverse]
        return result[()]

    def _log_v(self, n: Any, k: Any) -> Floats:
        return np.asarray(self.log_v(n, k))

    def num_components(self, sizes: Any = ()) -> CountLaw:
        """The law of M given a partition with these block sizes, on which it depends only through n and k."""
        blocks = as_blocks(sizes)
        self._require_possible(blocks, self._log_eppf(blocks))
        return _ComponentLaw(self, max(int(blocks.sum()), 1), max(len(blocks), 1))

    def _draw_components(self, given: Ints, size: int, rng: Generator) -> Ints:
        """M, given blocks of these sizes."""
        if given.sum() <= 1:
            return self.components._draw(size, rng).astype(np.int64)
        return np.asarray(self.num_components(given).ppf(rng.random(size)))

    def sample_openings(self, given: Ints, n: int, size: int, rng: Generator) -> Bools:
        opens, species = np.ones((size, n), dtype=bool), self._draw_components(given, size, rng)
        _open_given_species(-self.discount, species, int(given.sum()), len(given), rng, opens)
        return opens

    def _given(self, atoms: Values, sizes: Ints) -> "FiniteMixturePosterior":
        return FiniteMixturePosterior(self, atoms, sizes)

    def start_sticks(self, size: int, rng: Generator) -> _SpeciesSticks:
        """The sticks of `size` independent draws; for `StickBreaking`."""
        return _SpeciesSticks(-self.discount, self._draw_components(NO_BLOCKS, size, rng), rng)

    def sticks_needed(self, tolerances: Floats) -> Floats:
        """A typical number of components, whatever the tolerance."""
        return np.full(len(tolerances), self.components.quantile(0.5))

    def sample_log_cell_masses(self, probabilities: Floats, rng: Generator, tolerance: float) -> Floats:
        """The logs of the cells' masses, exactly; for `FinitePartition`."""
        return self._draw_log_masses(NO_BLOCKS, probabilities, rng)

    def _draw_log_masses(self, given: Ints, probabilities: Floats, rng: Generator) -> Floats:
        """The unseen components fall in cells, and the weights of all are Dirichlet."""
        unseen = multinomial(self._draw_components(given, len(probabilities), rng) - len(given), probabilities, rng)
        seen = np.tile(given - self.discount, (len(unseen), 1))
        return log_dirichlet(np.hstack([seen, -self.discount * unseen]), rng)


class FiniteMixturePosterior(Posterior):
    """Given M, the weights are Dirichlet(n_1 + γ, ..., n_k + γ, γ, ..., γ), with M − k of them on new atoms."""

    prior: MixtureOfFiniteMixtures
    size_biased = True

    def start_sticks(self, size: int, rng: Generator) -> AfterFixed:
        shape, sizes = -self.prior.discount, self.observed_sizes
        species = self.prior._draw_components(sizes, size, rng)
        shapes = np.column_stack([np.tile(sizes + shape, (size, 1)), shape * (species - len(sizes))])
        return AfterFixed(log_dirichlet(shapes, rng), _SpeciesSticks(shape, species, rng))

    def sticks_needed(self, tolerances: Floats) -> Floats:
        return len(self.observed_sizes) + self.prior.sticks_needed(tolerances)

    def sample_log_cell_masses(self, probabilities: Floats, rng: Generator, tolerance: float) -> Floats:
        return self.prior._draw_log_masses(self.observed_sizes, probabilities, rng)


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

    def _moment(self, power: int) -> float:
        log_sum, _ = self.process._sum_series(self.n, np.array([self.k]), power)
        return math.exp(log_sum[0] - self.process.log_v(self.n, self.k))

    def mean(self) -> float:
        return self._moment(1)

    def var(self) -> float:
        return math.inf if (square := self._moment(2)) == math.inf else max(0.0, square - self.mean() ** 2)

    def _table(self, low: int | None = None, high: int | None = None) -> tuple[int, Floats]:
        last = min(max(self.process._sum_series(self.n, np.array([self.k]))[1], high or 0), self.support()[1])
        require_memory(256.0 * last, f"the law of the number of components up to {last}")
        return self.k, self.logpmf(np.arange(self.k, last + 1))

    # No table holds all of a heavy tail, so these two do not scale theirs to sum to 1.

    def _tail(self, k: Any, upper: bool) -> Any:
        k = np.floor(as_floats(k, "k")).clip(self.k - 1, self.support()[1])
        if self.process._tail_slope is None:
            return super()._tail(k, upper)
        sums = np.append(0.0, np.cumsum(np.exp(self._table(high=int(k.max(initial=0, where=k < 2**53)))[1])))
        below = np.where(k < 2**53, np.take(sums, k.astype(np.int64) + 1 - self.k, mode="clip"), 1.0)
        return unwrap(1 - below if upper else below)

    def ppf(self, q: Any) -> Any:
        q, sums = as_levels(q), np.zeros(1)
        while sums[-1] < min(q.max(initial=0, where=q < 1), 1 - 1e-10):  # the probabilities are rounded too
            require_memory(1024.0 * len(sums), "a quantile of the number of components")
            sums = np.cumsum(self.pmf(self.k + np.arange(max(64, 4 * len(sums)))))
        return unwrap(
            np.where(q < 1, self.k + np.searchsorted(sums, np.minimum(q * (1 - 1e-14), sums[-1])), self.support()[1])
        )
