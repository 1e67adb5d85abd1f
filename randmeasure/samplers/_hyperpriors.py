"""Priors on the numbers within a process or a likelihood, and their update by slice sampling."""

import copy
import functools
import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import attrs
import numpy as np
from numpy.random import Generator
from scipy import special

from randmeasure._parameters import REAL
from randmeasure._types import Floats
from randmeasure.measures.scipy_bases import wrap_scipy

_TRIALS = 12  # after so many shrinks the value stays as it is


def _child(part: Any, step: str) -> Any:
    return part[int(step)] if isinstance(part, tuple) and step.isdigit() else getattr(part, step)


def replaced(part: Any, path: tuple[str, ...], value: Any) -> Any:
    """A copy of `part` with another value at the end of `path`."""
    if not path:
        return value
    child = replaced(_child(part, path[0]), path[1:], value)
    if isinstance(part, tuple):
        return tuple(child if str(place) == path[0] else each for place, each in enumerate(part))
    if attrs.has(type(part)):
        return attrs.evolve(part, **{path[0]: child})
    other = copy.copy(part)
    object.__setattr__(other, path[0], child)
    return other


@attrs.frozen
class _Line:
    """A map from the real line onto an interval, on which a parameter's conditional law is more nearly normal."""

    low: float
    high: float

    def position(self, value: Any) -> Any:
        above, below = (np.log(gap) if np.isfinite(gap).all() else 0.0 for gap in (value - self.low, self.high - value))
        return value if (self.low, self.high) == (-math.inf, math.inf) else above - below

    def value(self, z: Floats) -> tuple[Floats, Floats]:
        """The values at `z`, and the logs of the map's derivative."""
        if math.isfinite(self.high - self.low):
            return self.low + (self.high - self.low) * special.expit(z), special.log_expit(z) + special.log_expit(-z)
        if math.isfinite(self.low):
            return self.low + np.exp(z), z
        return (self.high - np.exp(-z), -z) if math.isfinite(self.high) else (z, 0 * z)


@attrs.frozen(eq=False)
class Hyperprior:
    """A SciPy distribution on a field of the process or the likelihood. A univariate one is for each entry."""

    name: str
    root: str  # "process" or "likelihood"
    path: tuple[str, ...]
    law: Any
    line: _Line
    widths: Floats  # of a slice, on the line, by entry

    @classmethod
    def of(cls, name: Any, distribution: Any, model: Any) -> Self:
        """For a dotted path in a model, or in anything else that has a `process` and a `likelihood`."""
        root, *path = (
            name.split(".")
            if str(name).split(".")[0] in ("process", "likelihood")
            else ("process", *str(name).split("."))
        )
        law = as_law(name, distribution)
        value, domain = _locate(name, getattr(model, root), path)
        if law.event_shape not in ((), np.shape(value)) and np.size(value) * math.prod(law.event_shape) != 1:
            raise ValueError(f"hyperpriors[{name!r}] must draw values of shape {np.shape(value)}, got {law!r}")
        if np.ndim(value) > 1 and np.size(value) > 1 and not law.event_shape:
            raise ValueError(f"hyperpriors[{name!r}] must be a law of matrices, such as stats.wishart, got {law!r}")
        if law.is_real:
            low, high = law.distribution.support()
            line = _Line(max(float(low), domain.low), min(float(high), domain.high))
            if not line.low < line.high:
                raise ValueError(f"hyperpriors[{name!r}] must have mass in {domain}, got {law!r}")
        line = line if law.is_real and law.is_diffuse else _Line(-math.inf, math.inf)
        draws = law.sample(200, rng=0).reshape(200, -1)
        with np.errstate(all="ignore"):
            positions = np.sort(line.position(draws.clip(line.low, line.high).astype(float)), axis=0)
            widths = np.nan_to_num(2 * (positions[180] - positions[20]), nan=np.inf) + 2 * (not law.is_diffuse)
        widths = widths if line == _Line(-math.inf, math.inf) else widths.clip(max=4.0)
        return cls(name, root, tuple(path), law, line, np.resize(widths, np.shape(value) or 1))

    @property
    def is_of_process(self) -> bool:
        """Whether it is not the likelihood's."""
        return self.root == "process"

    def value_in(self, model: Any) -> Any:
        """The current value in a chain or a model."""
        return functools.reduce(_child, self.path, getattr(model, self.root))

    def numbers_in(self, model: Any) -> Floats:
        """The same as floats, for a trace, whose type must not be that of a whole starting value."""
        return np.asarray(self.value_in(model), dtype=float)

    def put_in(self, part: Any, value: Any) -> Any:
        """A copy of the process or the likelihood with this value."""
        return replaced(part, self.path, np.asarray(value).tolist())

    def set_in(self, chain: Any, value: Any) -> None:
        """Give a chain this value."""
        setattr(chain, self.root, self.put_in(getattr(chain, self.root), value))

    def update(self, part: Any, log_target: Callable[[Any], float], rng: Generator) -> Any:
        """The part after one slice move of each entry. A symmetric matrix's entries move in pairs."""
        value = np.array(functools.reduce(_child, self.path, part), dtype=float)
        current = log_target(part)
        for entry in np.ndindex(value.shape):
            if entry == tuple(sorted(entry)):
                for trial, log_odds in self._trials(value, entry, rng):
                    try:
                        candidate = self.put_in(part, trial)
                    except ValueError:  # outside the domain that the fields have jointly
                        continue
                    if (proposed := log_target(candidate)) - current + log_odds > 0:
                        part, value, current = candidate, trial, proposed
                        break
        return part

    def _trials(self, value: Floats, entry: tuple[int, ...], rng: Generator) -> Iterator[tuple[Floats, float]]:
        """The points that a shrinking slice would try, each with its log prior odds and the slice's depth.

        They do not depend on the target, so SciPy, which is slow to call, is asked about them all at once.
        """
        uniforms, width = rng.random(_TRIALS + 3).tolist(), self.widths[entry or 0]
        with np.errstate(all="ignore"):
            start = float(self.line.position(value[entry])) + (0 if self.law.is_diffuse else uniforms.pop() - 0.5)
            low = start - width * uniforms.pop()
            high, positions = low + width, [start]
            for uniform in uniforms[:_TRIALS]:
                positions.append(low + (high - low) * uniform)
                low, high = (positions[-1], high) if positions[-1] < start else (low, positions[-1])
            entries, log_slopes = self.line.value(np.array(positions))
            entries = entries if self.law.is_diffuse else np.round(entries)
            trials = np.repeat(value[None], len(entries), axis=0)
            by_entry = np.moveaxis(trials, 0, -1)
            by_entry[entry] = by_entry[entry[::-1]] = entries
            log_priors = self._log_densities(entries if self.law.is_real else trials, log_slopes)
            floor = next(log_priors) + math.log1p(-uniforms[-1])
            for trial, log_prior in zip(trials[1:], log_priors, strict=True):
                if -math.inf < log_prior < math.inf:
                    yield trial, log_prior - floor

    def _log_densities(self, values: Floats, log_slopes: Floats) -> Iterator[float]:
        log_density = self.law.distribution.logpdf if self.law.is_diffuse else self.law.distribution.logpmf
        if self.law.is_real:
            yield from (log_density(values) + log_slopes).tolist()
        for value in () if self.law.is_real else values:
            try:
                yield float(np.squeeze(log_density(value)))
            except (ValueError, np.linalg.LinAlgError):  # how SciPy answers outside a multivariate support
                yield -math.inf

    def with_possible_start(self, part: Any) -> Any:
        """The part as it is, or with a typical value of the hyperprior if that gives its own no density."""
        value = np.array(functools.reduce(_child, self.path, part), dtype=float)
        entries = value.ravel() if self.law.is_real else value[None]
        with np.errstate(all="ignore"):
            log_densities = np.array(list(self._log_densities(entries, np.zeros(len(entries)))))
        if np.isfinite(log_densities).all() and ((self.line.low < value) & (value < self.line.high)).all():
            return part
        draws = self.law.sample(201, rng=0)
        if self.law.is_real:
            draws = np.sort(draws[(self.line.low < draws) & (draws < self.line.high)])
            draws = np.roll(draws, -len(draws) // 2)
        for draw in draws:
            try:
                return self.put_in(part, np.resize(draw, value.shape))
            except ValueError:
                continue
        raise ValueError(f"hyperpriors[{self.name!r}] gives no density to the starting value, {value}")


def as_law(name: str, distribution: Any) -> Any:
    """A SciPy distribution, wrapped so that it compares by family and parameters."""
    try:
        law = distribution if hasattr(distribution, "distribution") else wrap_scipy(distribution)
    except (TypeError, ValueError):
        law = None
    if law is None:
        raise TypeError(
            f"hyperpriors[{name!r}] must be one SciPy distribution, such as stats.gamma(2), got {distribution!r}"
        )
    return law


def _locate(name: str, part: Any, path: list[str]) -> tuple[Any, Any]:
    """The value at the end of a path, and its domain."""
    domain = REAL
    for step in path:
        if isinstance(part, tuple):
            fields: Mapping[str, Any] = dict.fromkeys(map(str, range(len(part))))
        else:
            declared = attrs.fields(type(part)) if attrs.has(type(part)) else ()
            fields = {field.name: field for field in declared if field.init} or dict.fromkeys(
                getattr(part, "__dict__", ())
            )
        if step not in fields:
            raise ValueError(f"hyperpriors names {name!r}, but {part!r} has only {[f for f in fields if f[0] != '_']}")
        part, domain = _child(part, step), getattr(fields[step], "metadata", {}).get("domain", REAL)
    if not path or not all(isinstance(entry, numbers.Real) for entry in np.ravel(part).tolist()):
        raise ValueError(f"hyperpriors must name numbers, but {name!r} is {part!r}")
    return part, domain


def update_hyperparameters(chain: Any) -> None:
    """Update each given the partition, and any parameters of the clusters that have rows."""
    prior, factors, sizes = chain.prior, chain.factors, chain.sizes

    def log_prior(process: Any) -> float:
        return float(
            (prior if process is prior.process else attrs.evolve(prior, process=process)).log_prob(sizes, chain.sticks)
        )

    def log_joint(likelihood: Any) -> float:
        return float(factors.with_likelihood(likelihood).log_joint(chain.labels, len(sizes), chain.parameters))

    for root, log_target in (("process", log_prior), ("likelihood", log_joint)):
        part = getattr(chain, root)
        for hyperprior in chain.hyperpriors:
            part = hyperprior.update(part, log_target, chain.rng) if hyperprior.root == root else part
        if part is not getattr(chain, root):
            setattr(chain, root, part)
