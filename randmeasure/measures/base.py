"""The interface of a fixed probability measure."""

import abc
import reprlib
from typing import Any

import attrs
import numpy as np
from numpy.random import Generator

from randmeasure._arguments import as_floats, as_generator, as_shape
from randmeasure._limits import require_memory
from randmeasure._types import Floats, Seed, Size, Values
from randmeasure.measures.sets import Set, as_set


class Base(abc.ABC):
    """A probability measure: what ``base=`` becomes, and what a random measure draws.

    Call it on a set for the set's probability.

    Examples
    --------
    >>> base = rm.DirichletProcess(1.0, stats.uniform(0, 4)).base
    >>> base(rm.Interval(1, 2)), base.quantile(0.5)
    (0.25, 2.0)
    """

    @property
    @abc.abstractmethod
    def event_shape(self) -> tuple[int, ...]:
        """The shape of one point: () for numbers and labels."""

    @property
    def is_real(self) -> bool:
        """Whether the points are single numbers."""
        return self.event_shape == ()

    @property
    @abc.abstractmethod
    def is_diffuse(self) -> bool:
        """Whether every single point has probability 0."""

    @abc.abstractmethod
    def _prob(self, region: Set) -> float: ...

    @abc.abstractmethod
    def _draw(self, count: int, rng: Generator) -> Values: ...

    @abc.abstractmethod
    def _cut(self, cuts: Floats) -> Floats:
        """The probabilities of the intervals between increasing cut points."""

    @abc.abstractmethod
    def _cdf(self, x: Floats) -> Floats: ...

    @abc.abstractmethod
    def _quantile(self, q: Floats) -> Floats: ...

    @abc.abstractmethod
    def _density(self, x: Floats) -> Floats:
        """The density of the part that has no atoms."""

    def __call__(self, region: Any) -> float:
        return min(self._prob(as_set(region)), 1.0)

    def sample(self, n: Size = None, *, rng: Seed = None) -> Any:
        """Independent points: one if `n` is None, else an array with leading shape `n`."""
        shape = as_shape(n, "n")
        count = np.prod(shape, dtype=float)
        require_memory(8 * count * np.prod(self.event_shape), f"a sample of {count:.3g} points")
        points = self._draw(int(count), as_generator(rng))
        return points.reshape(shape + self.event_shape) if shape else points[0]

    def cdf(self, x: Any) -> Any:
        """The probability of (−∞, x], for a number or an array."""
        self._require_real("cdf")
        return unwrap(np.minimum(self._cdf(as_floats(x, "x")), 1.0))

    def quantile(self, q: Any) -> Any:
        """The least x with ``cdf(x) >= q``, for a number or an array."""
        self._require_real("quantile")
        return unwrap(self._quantile(as_levels(q)))

    def _require_real(self, purpose: str) -> None:
        if not self.is_real:
            raise ValueError(f"{purpose} needs a measure on the real line, got {self!r}")

    def _as_observations(self, observations: Any) -> Values:
        """Observations as an array of this measure's kind of point."""
        points, shape = as_floats(observations, "observations"), self.event_shape
        if points.shape not in ((0,), shape) and points.shape[1:] not in (shape, shape or (1,)):
            raise ValueError(f"observations must each have shape {shape}, got an array of shape {points.shape}")
        if np.isinf(points).any():
            raise ValueError(f"observations must be finite, got {reprlib.repr(observations)}")
        points = points.reshape(-1, *shape)
        whole = self._draw(1, np.random.default_rng(0)).dtype.kind == "i" and (points % 1 == 0).all()
        return points.astype(np.int64) if whole else points


def as_levels(q: Any) -> Floats:
    """Probabilities at which to take quantiles."""
    levels = as_floats(q, "q")
    if ((levels < 0) | (levels > 1)).any():
        raise ValueError(f"q must be in [0, 1], got {reprlib.repr(q)}")
    return levels


def unwrap(array: Any) -> Any:
    """A Python scalar in place of an array with no axes."""
    return np.asarray(array).item() if np.ndim(array) == 0 else array


def short_repr(self: Any) -> str:
    """An attrs repr in which long arrays are abbreviated."""
    with np.printoptions(threshold=8, edgeitems=2, precision=4):
        fields = (field for field in attrs.fields(type(self)) if field.repr)
        return f"{type(self).__name__}({', '.join(f'{f.alias}={getattr(self, f.name)!r}' for f in fields)})"
