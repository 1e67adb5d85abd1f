"""What a chain keeps of its process: one class for each way of reaching the law of the partition."""

import abc
import functools
import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from numpy.random import Generator
from scipy import special

from randmeasure._types import Floats, Ints
from randmeasure.processes import (
    NormalizedRandomMeasure,
    PartitionProcess,
    StickBreakingProcess,
)

_SWEEPS_A_LATENT = 5  # a new U makes every rate new, and each is a quadrature
_MOST_PROFILES = 2**18


@attrs.define(eq=False)
class Prior(abc.ABC):
    """A process, for n items, with any latent variable that makes it tractable."""

    process: Any
    n: int
    log_u: float = math.nan

    @abc.abstractmethod
    def weights(self, capacity: int) -> tuple[float, Floats | float]:
        """The discount, and the log weight of a new block beside 1, ..., `capacity` others, for `Seating`."""

    def correction(self, sizes: Ints) -> Callable[..., float] | None:
        """The log of the factor by which `weights` are wrong about a change to `sizes`, if they are."""
        return None

    def start(self, sizes: Ints, rng: Generator) -> None:  # noqa: B027
        """Set what `refresh` goes on to update."""

    def refresh(self, sizes: Callable[[], Ints], sweep: int, is_warmup: bool, rng: Generator) -> bool:
        """Make any move of its own, between sweeps. Returns whether `weights` have changed."""
        return False

    def log_prob(self, sizes: Ints) -> float:
        """The log probability of the partition, with the latent variable, as far as it depends on the process."""
        return float(self.process._log_eppf(sizes))

    def log_predictive(self, sizes: Ints) -> Floats:
        """The log probability that one more item joins each block or opens one, on average over the latent variable."""
        return np.asarray(self.process._log_predictive(sizes))

    def with_process(self, process: PartitionProcess) -> "Prior":
        """The same latent variable under other parameters."""
        return attrs.evolve(self, process=process)


@attrs.define(eq=False)
class GibbsPrior(Prior):
    """A Gibbs-type process, whose weights are exact."""

    _log_next: dict[int, float] = attrs.field(factory=dict, init=False)

    def weights(self, capacity: int) -> tuple[float, Floats]:
        gibbs, log_new = self.process.gibbs_form, np.full(capacity, -math.inf)
        others = np.arange(1, min(capacity + 1, self.n))
        log_new[: len(others)] = gibbs.log_v_step(self.n, others) if len(others) else 0.0
        return gibbs.discount, log_new

    def log_prob(self, sizes: Ints) -> float:
        return float(self.process.gibbs_form._log_eppf(sizes))

    def log_predictive(self, sizes: Ints) -> Floats:
        count = len(sizes)
        if count not in self._log_next:
            self._log_next[count] = float(self.process.gibbs_form.log_v_step(self.n + 1, count))
        discount, log_new = self.process.gibbs_form.discount, self._log_next[count]
        log_total = np.logaddexp(math.log(self.n - count * discount), log_new)
        return np.asarray(np.append(np.log(sizes - discount), log_new) - log_total)


def _log_block(size: int, discount: float) -> float:
    return math.lgamma(size - discount) - math.lgamma(1 - discount)


@attrs.define(eq=False)
class LatentPrior(Prior):
    """A normalized random measure given U. With y = log U, the joint law is exp(−ψ(U)) Π_j rate(n_j, y) / Γ(n)."""

    _excess: dict[int, float] = attrs.field(factory=dict, init=False)
    _nearby: tuple[float, float, float] = attrs.field(default=(0.0, 0.0, 0.0), init=False)

    @functools.cached_property
    def _is_closed(self) -> bool:
        return self.process.gibbs_form is not None

    def _log_rates(self, orders: Any) -> Floats:
        return np.asarray(self.process.crm._log_rates(np.asarray(orders), np.asarray(self.log_u)))

    def weights(self, capacity: int) -> tuple[float, float]:
        """Those of the generalized gamma process that has the same first three rates."""
        first, second, third = self._log_rates([1, 2, 3]).tolist()
        growth = max(math.expm1(third - 2 * second + first), 1e-3)  # 1 / (1 − discount)
        discount = self.process.crm.discount if self._is_closed else 1 - 1 / growth
        log_scale = second - first - math.log(1 - discount)
        self._nearby, self._excess = (discount, first - log_scale, log_scale), {0: 0.0}
        return discount, first - log_scale

    def correction(self, sizes: Ints) -> Callable[..., float] | None:
        def excess(size: int) -> float:
            if size not in self._excess:
                discount, log_new, log_scale = self._nearby
                nearby = log_new + _log_block(size, discount) + size * log_scale
                self._excess[size] = float(self._log_rates(size)) - nearby
            return self._excess[size]

        return None if self._is_closed else lambda a, b, c, d: excess(c) + excess(d) - excess(a) - excess(b)

    def start(self, sizes: Ints, rng: Generator) -> None:
        self.log_u = float(self.process._given(np.arange(len(sizes)), sizes).sample_log_latent(rng=rng))

    def refresh(self, sizes: Callable[[], Ints], sweep: int, is_warmup: bool, rng: Generator) -> bool:
        if sweep % _SWEEPS_A_LATENT and not self._is_closed:
            return False
        density = self._density(sizes())
        self.log_u = _lattice_move(lambda y: density(y, np.empty(0, dtype=np.int64)), self.log_u, rng)
        return True

    def _density(self, sizes: Ints) -> Any:
        crm = self.process.crm
        return lambda y, _: crm._log_rates(sizes[:, None], y).sum(axis=0) - np.exp(crm._log_laplace(y))

    def log_prob(self, sizes: Ints) -> float:
        return float(self._density(sizes)(np.array([self.log_u]), None)[0])

    def log_predictive(self, sizes: Ints) -> Floats:
        rates = self._log_rates(np.concatenate([sizes + 1, [1], sizes]))
        return np.asarray(rates[: len(sizes) + 1] - np.append(rates[len(sizes) + 1 :], 0.0) - math.log(self.n))


def _lattice_move(log_density: Callable[[Floats], Floats], current: float, rng: Generator) -> float:
    """A Gibbs draw among evenly spaced points, of which `current` is one at random. It needs one call."""
    count, spacing = 8, math.exp(rng.uniform(-2.5, 1.0))
    points = current + spacing * (np.arange(count) - rng.integers(count))
    with np.errstate(over="ignore"):
        return float(points[np.argmax(log_density(points) + rng.gumbel(size=count))])


@attrs.define(eq=False)
class EppfPrior(Prior):
    """Any EPPF, remembered by size profile, as a correction to weights that are matched to it during warmup."""

    nearby: tuple[float, float] = (0.0, 0.0)
    _remembered: dict[tuple[int, ...], float] = attrs.field(factory=dict, init=False)

    def _log_eppf(self, sizes: list[int]) -> float:
        profile = tuple(sorted(filter(None, sizes), reverse=True))
        if profile not in self._remembered:
            if len(self._remembered) > _MOST_PROFILES:
                self._remembered.clear()
            self._remembered[profile] = self.process._log_eppf(profile)
        return self._remembered[profile]

    def weights(self, capacity: int) -> tuple[float, float]:
        return self.nearby

    def correction(self, sizes: Ints) -> Callable[..., float]:
        def log_nearby(size: int) -> float:
            return self.nearby[1] + _log_block(size, self.nearby[0]) if size else 0.0

        def log_ratio(a: int, b: int, c: int, d: int) -> float:
            before = sizes.tolist()
            after = [*before, 0, c, d]
            after.remove(a)
            after.remove(b)
            nearby = log_nearby(c) + log_nearby(d) - log_nearby(a) - log_nearby(b)
            return self._log_eppf(after) - self._log_eppf(before) - nearby

        return log_ratio

    def start(self, sizes: Ints, rng: Generator) -> None:
        """Match c (size − discount) to the predictive weights of the largest and the smallest block."""
        weights = np.exp(self.log_predictive(sizes))
        large, small = sizes.argmax(), sizes.argmin()
        slope, discount = weights[:-1].sum() / self.n, 0.0
        if sizes[large] > sizes[small] and weights[large] > weights[small]:
            slope = (weights[large] - weights[small]) / (sizes[large] - sizes[small])
            discount = sizes[small] - weights[small] / slope
        new = weights[-1] / slope if weights[-1] > 0 and slope > 0 else 1.0
        self.nearby = float(np.clip(discount, -10, 0.9)), math.log(new)

    def refresh(self, sizes: Callable[[], Ints], sweep: int, is_warmup: bool, rng: Generator) -> bool:
        if is_warmup and sweep % 50 == 0:
            self.start(sizes(), rng)
        return is_warmup and sweep % 50 == 0

    def log_predictive(self, sizes: Ints) -> Floats:
        listed = sizes.tolist()
        grown = [[*listed[:j], size + 1, *listed[j + 1 :]] for j, size in enumerate([*listed, 0])]
        current = self._log_eppf(listed)
        log_weights = np.array([self._log_eppf(each) for each in grown]) - current
        return np.asarray(self.process._require_total(log_weights, sizes, current, "log_eppf"))


@attrs.define(eq=False)
class StickPrior(Prior):
    """Beta sticks with no closed EPPF. The state includes the stick of each cluster."""

    sticks: Ints = attrs.field(factory=lambda: np.empty(0, dtype=np.int64))

    def weights(self, capacity: int) -> tuple[float, float]:
        raise TypeError(
            f"{type(self.process).__name__} has no closed EPPF, so its weights cannot be integrated out. "
            "Use rm.samplers.Slice(), or define log_eppf."
        )

    def start(self, sizes: Ints, rng: Generator) -> None:
        self.sticks = np.argsort(np.argsort(-sizes, kind="stable"))

    def _shapes(self, sizes: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        """The Beta parameters of the sticks up to the last in use, before and after seeing the clusters."""
        counts = np.bincount(self.sticks, weights=sizes)
        a, b = self.process._stick_parameters(np.arange(1, len(counts) + 1))
        return a, b, a + counts, b + (self.n - np.cumsum(counts))

    def log_prob(self, sizes: Ints) -> float:
        a, b, later_a, later_b = self._shapes(sizes)
        if (b[:-1] == 0).any():
            return -math.inf
        return float((special.betaln(later_a[b > 0], later_b[b > 0]) - special.betaln(a[b > 0], b[b > 0])).sum())

    def log_predictive(self, sizes: Ints) -> Floats:
        _, _, a, b = self._shapes(sizes)
        with np.errstate(divide="ignore"):
            log_weights = np.append(np.log(a / (a + b)), 0.0) + np.append(0.0, np.cumsum(np.log(b / (a + b))))
        return np.append(log_weights[self.sticks], np.logaddexp.reduce(np.delete(log_weights, self.sticks)))


def prior_for(process: PartitionProcess, n: int, varies: bool = False) -> Prior:
    """The way into this process. If its parameters vary, a closed form given U beats integrating U out."""
    if isinstance(process, NormalizedRandomMeasure) and (varies or process.gibbs_form is None):
        return LatentPrior(process, n)
    if process.gibbs_form is not None:
        return GibbsPrior(process, n)
    if isinstance(process, StickBreakingProcess) and "urn" not in process.representations:
        return StickPrior(process, n)
    return EppfPrior(process, n)
