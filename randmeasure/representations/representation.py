"""The strategy interface: one construction of a process, and the queries that it answers."""

import copy
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from randmeasure._numerics.labels import BATCH_ENTRIES, batches, block_sizes, drop_in_cells
from randmeasure._numerics.variates import multinomial
from randmeasure._types import Floats, Ints
from randmeasure.measures import DiscreteMeasure
from randmeasure.representations._columns import flip_coins, held_columns

_FOLLOWS_FROM = {"counts": ("partition", "masses"), "features": ("prevalences",)}


class Representation:
    """A construction of a process. Swapping one for another changes the route to a draw, and not its law.

    A subclass defines the queries that its construction answers directly; counts follow from partitions or from
    masses. The process checks the arguments first, and gives the result its shape.

    A posterior has k fixed atoms, ``len(process.observed_sizes)``, where a prior has none. Labels below k stand for
    those atoms, and counts and masses have k leading columns for them.

    Examples
    --------
    >>> class DirichletByGammas(rm.Representation):
    ...     def sample_masses(self, process, probabilities, rng):
    ...         gammas = rng.gamma(process.concentration * probabilities)
    ...         return gammas / gammas.sum(axis=1, keepdims=True)
    >>> dp = rm.DirichletProcess(5.0)
    >>> dp.sample_counts([0.5], 10, size=3, representation=DirichletByGammas(), rng=0).sum(axis=1)
    array([10, 10, 10])
    """

    name: ClassVar[str]
    numbers_by_appearance: ClassVar[bool] = False
    """Whether the labels of a prior's partitions need no renumbering."""

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    @property
    def label(self) -> str:
        """The name, and any setting that is not the default."""
        fields = getattr(self, "__attrs_attrs__", ())
        changed = [f"{f.name}={getattr(self, f.name)!r}" for f in fields if getattr(self, f.name) != f.default]
        return f"{self.name}({', '.join(changed)})" if changed else self.name

    def for_process(self, process: Any) -> "Representation":
        """The construction that runs for `process` under this one's name."""
        return self

    def affordable(self, process: Any, atoms: float) -> "Representation":
        """A copy with its tolerance loosened if it would take more than `atoms` a draw."""
        return self

    def with_tolerance(self, tolerance: float) -> "Representation":
        """A copy with another `tolerance`, if it has one."""
        changed = copy.copy(self)
        if hasattr(self, "tolerance"):
            object.__setattr__(changed, "tolerance", tolerance)
        return changed

    def for_seating(self, n: int) -> "Representation":
        """A copy whose masses are close enough for the counts of n items to be within this one's tolerance."""
        return self

    def supports(self, process: Any) -> bool:
        """Whether `process` has what this construction needs."""
        return True

    def answers(self, query: str) -> bool:
        """Whether this construction gives the "partition", "counts", "masses", "measure" or "features"."""
        return any(self._defines(f"sample_{route}") for route in (query, *_FOLLOWS_FROM.get(query, ())))

    def _defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Representation, method)

    def error(self, process: Any, query: str) -> float:
        """A bound on the error of a query, which is 0 for an exact route.

        For partitions, counts and features it bounds the total variation distance; for masses and measures, the root
        mean square error of the mass of any set. By default it is the attribute ``tolerance``, if there is one.
        """
        return getattr(self, "tolerance", 0.0)

    def sample_partition(self, process: Any, n: int, size: int, rng: Generator) -> Ints:
        """Non-negative labels of shape (size, n), equal for items in the same cluster."""
        raise self._missing("sample_partition")

    def sample_masses(self, process: Any, probabilities: Floats, rng: Generator) -> Floats:
        """The masses of cells, for each row of the cells' base probabilities."""
        raise self._missing("sample_masses")

    def sample_measure(self, process: Any, rng: Generator) -> DiscreteMeasure:
        """One draw of the measure."""
        raise self._missing("sample_measure")

    def sample_counts(self, process: Any, probabilities: Floats, n: int, rng: Generator) -> Ints:
        """How many of n observations fall in each cell, for each row of the cells' base probabilities."""
        if not self._defines("sample_partition"):
            return multinomial(n, self.sample_masses(process, probabilities, rng), rng)
        fixed, (size, cells) = len(process.observed_sizes), probabilities.shape
        counts = np.empty((size, fixed + cells), dtype=np.int64)
        for rows in batches(size, n + fixed):
            sizes = block_sizes(self.sample_partition(process, n, rows.stop - rows.start, rng), fixed)
            counts[rows] = np.hstack([sizes[:, :fixed], drop_in_cells(sizes[:, fixed:], probabilities[rows], rng)])
        return counts

    def sample_prevalences(self, process: Any, n: int, size: int, rng: Generator) -> Floats:
        """The probabilities of a feature process's features, a row a draw, padded with zeros.

        There must be enough of them for n items, or for n pairs of an item and a time.
        """
        raise self._missing("sample_prevalences")

    def checked_prevalences(self, process: Any, n: int, size: int, rng: Generator) -> Floats:
        """`sample_prevalences`, or an error that names it."""
        drawn = np.asarray(self.sample_prevalences(process, n, size, rng), dtype=float) if size else np.empty((0, 0))
        if drawn.ndim != 2 or len(drawn) != size or not 0 <= drawn.min(initial=0) <= drawn.max(initial=0) <= 1:
            raise ValueError(f"{type(self).__name__}.sample_prevalences must return {size} rows of probabilities")
        return drawn

    def sample_features(self, process: Any, n: int, size: int, rng: Generator) -> Any:
        """`size` binary matrices of n rows, with their columns in any order; empty ones are left out later."""
        parts, done, count = [], 0, 1
        while done < size:
            prevalences = self.checked_prevalences(process, n, count, rng)
            draws, first, held = held_columns(prevalences, n, rng)
            parts.append((done + draws, first, held))
            done, count = done + count, min(size - done - count, 1 + BATCH_ENTRIES // (1 + prevalences.shape[1]))
        return flip_coins(n, size, parts, rng)

    def _missing(self, method: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not define {method}")
